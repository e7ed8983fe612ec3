"""What a label cell can hold besides one label: a list, a flag for each label, or labels joined by a character."""

import ast
import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

from maxent.corpus.tables.arrow import NUMBER, QUOTED
from maxent.corpus.tables.json_cells import as_typed, decoded
from maxent.errors import MaxentError, clipped, listed
from maxent.labels import clean_label

_NUMBER = re.compile(NUMBER)
_FLAGS = {1.0: True, "true": True, 0.0: False, "false": False, "": False}
# As JSON, Python, NumPy, R and PostgreSQL write a list.
_BRACKETED = re.compile(r"\[(.*)\]|\{(.*)\}|c?\((.*)\)", re.DOTALL)
_ITEM = re.compile(rf"""\s*+(?:(?:np\.str_\(|u)?({QUOTED})\)?|([^\[\]{{}}()'",]++))\s*+,?""")
_JOINING, _ALSO_IN_NAMES = "#|;,\n｜；，、", "/+& "
# Parts that are longer on average are the clauses of sentences.
_NAME_WORDS = 3
# Shares that were rounded to two places add up to the same total within this much of it.
_ROUNDING = 0.05
IF_SHARES = "If the numbers are votes for a row's one label, whose totals differ, add --set loss=soft."


def flag_value(cell: object) -> bool | None:
    """Return whether a cell says that a label applies, or None if it is not 0, 1, true, false or blank."""
    text = "" if cell is None else str(cell).strip().lower()
    return _FLAGS.get(float(text) if _NUMBER.fullmatch(text) else text)


def _share(cell: object) -> float | None:
    """Return the number from 0 up that a cell spells, which is 0 for a blank and may be a percentage; or None."""
    if (flag := flag_value(cell)) is not None:
        return float(flag)
    text = as_typed(cell).strip()
    number = text.removesuffix("%").strip().replace(",", ".") if text.endswith("%") or text[:2] == "0," else text
    if not _NUMBER.fullmatch(number) or not 0 <= float(number) < math.inf:
        return None
    return float(number) / (100 if text.endswith("%") else 1)


def distributions_in(cells: Sequence[Any], are_shares: bool) -> list[dict[str, float] | None] | None:
    """Return cells that give each label a number as soft labels, with None for a blank; or None if they are not such.

    Unless `are_shares` says so, they must be more than flags and have the same total in every row. Otherwise they could
    as well be the separate probabilities of a row's several labels.
    """
    if not all(cell is None or cell == "" or isinstance(cell, dict) for cell in cells):
        return None
    rows: list[Any] = [{clean_label(key): _share(value) for key, value in (cell or {}).items()} for cell in cells]
    values, labels = {value for row in rows for value in row.values()}, {label for row in rows for label in row}
    if None in values or None in labels or len(labels) < 2 or not any(values):
        return None
    totals = [total for row in rows if (total := sum(row.values()))]
    if not are_shares and (values <= {0, 1} or min(totals) < (1 - _ROUNDING) * max(totals)):
        return None
    return [row if any(row.values()) else None for row in rows]


def _unquoted(text: str) -> Any:
    with suppress(ValueError):
        if text.startswith('"'):
            return decoded(text)
    return ast.literal_eval(text)


def _spelt_collection(cell: str) -> Any:
    """Return the list or dict that a cell spells, or None."""
    if not (found := _BRACKETED.fullmatch(cell := cell.strip())):
        return None
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        inside, items, end = found[found.lastindex or 1].strip(), list[Any](), 0
        while item := _ITEM.match(inside, end):
            quoted, bare = item.groups()
            numbers = bare and re.fullmatch(r"[-\d.\s]+", bare)
            items += [_unquoted(quoted)] if quoted else bare.split() if numbers else [bare]
            end = item.end()
        if end == len(inside) and not re.match(rf"\{{\s*{QUOTED}\s*:", cell):
            return items
        with suppress(ValueError):
            return decoded(cell) if cell[0] in "[{" else None
        return value if isinstance(value := ast.literal_eval(cell), list | dict) else None
    return None


def with_spelt_lists(cells: Sequence[Any]) -> Sequence[Any]:
    """Return the cells, with text such as ['a', 'b'] as the list that it spells.

    Without quotes, brackets may be part of a label, as in [spam] or (0, 10]. They are a list's only if every cell has
    them, and some cell holds a number, several items or none.
    """
    found = {cell: _spelt_collection(cell) for cell in cells if isinstance(cell, str) and cell.strip()}
    lists = {cell: value for cell, value in found.items() if value is not None}
    quoted = any("'" in cell or '"' in cell for cell in lists)
    telling = any(len(value) != 1 or re.fullmatch(r"\s*\[-?\d+\]\s*", cell) for cell, value in lists.items())
    if not quoted and not (telling and len(lists) == len(found)):
        return cells
    return [lists.get(cell, cell) if isinstance(cell, str) else cell for cell in cells]


def _true_keys(flags: dict[Any, Any], where: str, name: str) -> list[Any] | None:
    """Return the labels that a dict such as spaCy's cats marks as true. With none true, a gap makes it say nothing."""
    for key, value in flags.items():
        if flag_value(value) is None:
            advice = (
                f"Give each label 0 or 1. {IF_SHARES}"
                if all(each is None or _NUMBER.fullmatch(as_typed(each)) for each in flags.values())
                else f"Name the part that is the label with --label: {listed(f'{name}.{key}' for key in flags)}."
            )
            raise MaxentError(f"{where} holds objects in which '{key}' is {clipped(as_typed(value))}. {advice}")
    known = flags and None not in flags.values()
    return [key for key, value in flags.items() if flag_value(value)] or ([] if known else None)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def choices_in(answer: dict[str, Any]) -> list[str] | None:
    """Return the labels in one of Label Studio's answers, if it has any. A path in a taxonomy is joined by ' > '."""
    chosen = next((answer[key] for key in ("choices", "taxonomy", "rating") if answer.get(key) is not None), None)
    return None if chosen is None else [" > ".join(map(as_typed, _listed(path))) for path in _listed(chosen)]


def is_named_flag(value: Any) -> bool:
    """Return whether a value is a label with its flag, as spaCy 2 lists them."""
    return isinstance(value, dict) and value.keys() == {"label", "value"}


def _unwrapped(cell: Any) -> Any:
    """Return what a cell holds inside a wrapper such as {"team": "billing"}, and spaCy 2's list of flags as a dict."""
    if isinstance(cell, list) and cell and all(map(is_named_flag, cell)):
        return {as_typed(each["label"]): each["value"] for each in cell}
    only = cell[0] if isinstance(cell, list) and len(cell) == 1 else cell
    if isinstance(only, dict) and len(only) == 1:
        (inner,) = only.values()
        if (choices := choices_in(only)) is not None:
            return choices
        if only is cell and (isinstance(inner, list) or (type(inner) is str and flag_value(inner) is None)):
            return inner
    return cell


def as_labels(cells: Sequence[Any], source: str, name: str) -> tuple[list[Any], bool]:
    """Return each cell as a label or a list of them, and whether some row's flags say that no label applies."""
    where, cells = f"{source}: column '{name}'", list(map(_unwrapped, cells))
    keys = {key for cell in cells if isinstance(cell, dict) for key in cell}
    labels = [_true_keys(cell, where, name) if isinstance(cell, dict) else cell for cell in cells]
    if len(keys) == 1:
        return [[f"not {min(keys)}"] if cell == [] else cell for cell in labels], False
    lists = [cell for cell in labels if isinstance(cell, list)]
    if nested := next((item for cell in lists for item in cell if isinstance(item, list | dict)), None):
        fields = nested if isinstance(nested, dict) and not marks_a_span(nested) else ()
        advice = f"Name one part with --label: {listed(f'{name}.{key}' for key in fields)}."
        raise MaxentError(
            f"{where} holds items such as {clipped(as_typed(nested))}, which are not labels. "
            + (advice if fields else "If they mark spans of the text: maxent labels whole texts only.")
        )
    sizes = set(map(len, lists))
    if len(sizes) == 1 and min(sizes) > 1 and all(re.fullmatch(r"[01]|[01]?\.\d*", str(x)) for c in lists for x in c):
        raise MaxentError(
            f"{where} holds vectors such as {clipped(as_typed(lists[0]))}, which do not name their labels. "
            "Save the names of the labels that apply, or a column of 0 and 1 for each label."
        )
    return labels, bool(keys) and [] in lists


def marks_a_span(value: dict[str, Any]) -> bool:
    """Return whether an object annotates a stretch of the text, as an entity does, and not the whole."""
    return any(key in value for key in ("start", "start_offset", "startPos", "begin"))


def _is_joining(mark: str, labels: Collection[str], joined: Sequence[list[str]]) -> bool:
    """Return whether the parts of the labels that hold a mark are labels themselves: they stand alone, or in any
    position.

    A mark that ordinary names hold too, such as a space, needs more to show for it.
    """
    counts = Counter(part for parts in joined for part in parts)
    movable = {parts[0] for parts in joined} & {part for parts in joined for part in parts[1:]}
    if mark in _JOINING:
        texts_are_names = sum(len(part.split()) for part in counts) <= _NAME_WORDS * len(counts)
        return texts_are_names and (bool(movable) or any(part in labels for part in counts))
    if sum(all(part in labels for part in parts) for parts in joined) > len(joined) / 2:
        return True
    if len(counts) < len(joined) and len(movable) > 1 and any(part in labels for part in movable):
        return True
    return bool(movable) and min(counts.values()) > 1


def joined_labels(labels: Collection[str]) -> tuple[str, str] | None:
    """Return a character that seems to join several labels in a cell, and one such cell."""
    for mark in _JOINING + _ALSO_IN_NAMES:
        split = {
            label: [part.strip() for part in label.split(mark) if part.strip()] for label in labels if mark in label
        }
        joined = {label: parts for label, parts in split.items() if len(set(parts)) > 1}
        alone = {*labels, *(parts[0] for parts in split.values() if len(parts) == 1)}
        if joined and _is_joining(mark, alone, list(joined.values())):
            return mark, max(joined, key=lambda label: all(part in alone for part in joined[label]))
    return None


def refuse_joined_labels(labels: Collection[str], source: str) -> None:
    """Refuse labels that may each be one or several, since the two readings give different models."""
    if found := joined_labels(labels):
        mark, label = found
        raise MaxentError(
            f"{source}: {clipped(label)!r} may be several labels, or one. If several, give --label-separator "
            f"{mark!r}. If one, give --label-separator none."
        )
