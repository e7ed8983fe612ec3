"""Cleaning and checking labels, whether they come from a file or from a Python list."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from numbers import Integral, Real
from typing import Any

from maxent import limits
from maxent._util.unicode import normal_form
from maxent.errors import MaxentError, listed, warn

Label = str | int
_WHOLE = re.compile(r"\+?(-?(?:0|[1-9][0-9]*))(?:\.0+)?")
_INFINITE = re.compile(r"[+-]?inf(inity)?", re.IGNORECASE)


def clean_label(value: object) -> Label | None:
    """The label without outer spaces and composed (NFC), or None if it is blank.

    Whole numbers come back as integers, since a data frame holds integers as floats once one is missing.
    """
    if isinstance(value, str):
        return normal_form(str.strip(value)) or None
    if isinstance(value, bool):
        return str(value)
    if isinstance(value, Integral) or (isinstance(value, Real) and float(value).is_integer()):
        return int(value)  # type: ignore[call-overload, no-any-return]
    if value is None or type(value).__name__ == "NAType" or value != value:
        return None
    return str(value)


def clean_label_set(values: Iterable[object]) -> tuple[Label, ...]:
    """The labels of one row that can have several: cleaned, in order, without blanks or repeats."""
    return tuple(dict.fromkeys(label for label in map(clean_label, values) if label is not None))


def _whole(label: object) -> str | None:
    """The whole number that a label spells as programs do: 1, for 1, +1 and 1.0 but not for 01."""
    found = _WHOLE.fullmatch(str(label).strip())
    return found and found[1]


def _lowered(label: object) -> str:
    return str(label).strip().lower()


def respelt(values: list[Any], known: Collection[object]) -> list[Any]:
    """The labels, or sets of labels, with the known labels' spelling where programs differ in it.

    They save 1 as 1.0 or +1, and true as True or TRUE. The latter counts only if the known labels are true and false.
    """
    key: Callable[[object], str | None] = _whole
    if len(known) == 2 and {str(label).lower() for label in known} == {"true", "false"}:
        key = _lowered
    counts, typed = Counter(map(key, known)), set(map(str, known))
    spellings = {key(label): label for label in known if key(label) is not None and counts[key(label)] == 1}

    def spelt(value: Any) -> Any:
        if isinstance(value, list | tuple | set | frozenset):
            return tuple(map(spelt, value))
        return value if key is _whole and str(value) in typed else spellings.get(key(value), value)

    return list(map(spelt, values)) if spellings else values


def whole_number_spellings(distinct: Collection[Label]) -> dict[Label, Label]:
    """Where every label is a whole number and some are spelt in two ways, such as 1 and 1.0, each one's plain spelling.

    A data frame turns a column of integers into floats once a cell is missing, so parts of one corpus can differ.
    """
    plain: dict[Label, Label] = {label: whole for label in distinct if (whole := _whole(label))}
    signs = any(str(label).startswith("+") for label in distinct)
    return plain if len(set(plain.values())) < len(plain) == len(distinct) and not signs else {}


def refuse_infinite(distinct: Collection[object], source: str) -> None:
    """Refuse an infinite number as a label. As text, inf is one only among numbers: it may be short for a word."""
    infinite = [label for label in distinct if _INFINITE.fullmatch(str(label))]
    words = (label for label in distinct if label not in infinite and re.search(r"[^\d.eE+-]|^\D*$", str(label)))
    if infinite and (not all(isinstance(label, str) for label in infinite) or next(words, None) is None):
        raise MaxentError(f"{source}: a label is {infinite[0]}, which is no class. Mend it, or leave it blank.")


def loosely(label: str) -> str:
    """A label without what tells look-alikes apart: case, width, a final full stop and a whole number's spelling."""
    return _whole(label) or normal_form(label, "NFKC").strip().casefold().rstrip(".。")


def look_alikes(distinct: Iterable[Label]) -> list[list[str]]:
    """Groups of labels that differ only in ways that are likely to be slips."""
    groups = defaultdict(set)
    for label in map(str, distinct):
        groups[loosely(label)].add(label)
    return sorted(sorted(group) for group in groups.values() if len(group) > 1)


def warn_of_look_alikes(distinct: Iterable[Label], source: str) -> None:
    if groups := look_alikes(distinct):
        shown = "; ".join(" and ".join(map(repr, group)) for group in groups)
        warn(f"{source}: these labels look alike but count as different: {shown}. If they are one, spell them alike.")


def check_label_count(distinct: Collection[Label], rows: int, source: str, *, least_rows: int = 20) -> None:
    """Refuse more labels than the limit, and labels that are really ids: nearly one a row, in `least_rows` or more."""
    if rows >= least_rows and len(distinct) > 0.9 * rows:
        raise MaxentError(
            f"{source}: {len(distinct):,} different labels in {rows:,} rows ({listed(list(distinct)[:3])}, …). "
            "This looks like an id column or free text, not labels. Name the label column with --label."
        )
    if len(distinct) > limits.LABELS:
        raise MaxentError(
            f"{source}: {len(distinct):,} different labels, and the limit is {limits.LABELS:,}. "
            "If this is an id column, name the label column with --label; otherwise merge rare labels."
        )
