"""Labels: cleaning and checking them, whether they come from a file or a Python list, and numbering them."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain
from numbers import Integral, Real
from typing import Any

import numpy as np

from maxent import limits
from maxent._util.types import Array
from maxent._util.unicode import normal_form
from maxent.errors import MaxentError, SettingError, listed, suggestion, warn

Label = str | int
_WHOLE = re.compile(r"\+?(-?(?:0|[1-9][0-9]*))(?:\.0+)?")
LEARN_FROM_THEM = " To learn from such rows too, train with --unlabelled, or the setting unlabelled: true."
_INFINITE = re.compile(r"[+-]?inf(inity)?", re.IGNORECASE)


def clean_label(value: object) -> Label | None:
    """Return the label without outer spaces and composed (NFC), or None if it is blank.

    Whole numbers come back as integers, since a data frame holds integers as floats once one is missing.
    """
    if isinstance(value, str):
        return normal_form(str.strip(value)) or None
    if isinstance(value, bool):
        return str(value)
    if isinstance(value, Integral) or (isinstance(value, Real) and float(value).is_integer()):
        return int(value)  # type: ignore[call-overload, no-any-return]
    if is_missing(value) or value != value:
        return None
    return str(value)


def clean_label_set(values: Iterable[object]) -> tuple[Label, ...]:
    """Return the labels of one row that can have several: cleaned, in order, without blanks or repeats."""
    return tuple(dict.fromkeys(label for label in map(clean_label, values) if label is not None))


def distinct_labels(values: list[Any]) -> list[Any]:
    """Return the labels in rows that all have one, or all a tuple of them, or all a dict of shares, as first met."""
    return list(
        dict.fromkeys(chain.from_iterable(values) if values and isinstance(values[0], tuple | dict) else values)
    )


def likeliest(values: list[Any]) -> list[Any]:
    """Return the labels, with each dict of shares replaced by its likeliest label."""
    if not (values and isinstance(values[0], dict)):
        return values
    return [max(sorted(shares, key=str), key=shares.__getitem__) for shares in values]


def relabelled(values: list[Any], new_names: Mapping[Any, Any] | None) -> list[Any]:
    """Return labels, sets of labels or dicts of shares under the setting `relabel`. Doing it twice changes no more."""
    if not new_names:
        return values
    names = {
        str(clean_label(old)): new if isinstance(new, bool) else clean_label(new) for old, new in new_names.items()
    }
    for old, new in names.items():
        if new is None or _is_set(new_names.get(old)):
            raise SettingError(f"relabel needs one new name for '{old}'.", ("relabel", old))
        if str(names.get(str(new), new)) != str(new):
            message = f"relabel turns '{old}' into '{new}', and also '{new}' into '{names[str(new)]}'."
            raise SettingError(f"{message} Give each label its final name, which is no old one.", ("relabel", old))

    def renamed(value: Any) -> Any:
        if isinstance(value, Mapping):
            shares = defaultdict[Any, Any](int)
            for label, share in value.items():
                shares[renamed(label)] += share
            return dict(shares)
        return (
            tuple(dict.fromkeys(map(renamed, value))) if _is_set(value) else names.get(str(clean_label(value)), value)
        )

    return list(map(renamed, values))


def as_cell(answer: Any) -> str:
    """Return a label, or a row's several labels, as text."""
    return ", ".join(map(str, answer)) if isinstance(answer, list | tuple) else str(answer)


def _whole(label: object) -> str | None:
    """Return the whole number that a label spells as programs do: 1, for 1, +1 and 1.0 but not for 01."""
    found = _WHOLE.fullmatch(str(label).strip())
    return found and found[1]


def _lowered(label: object) -> str:
    return str(label).strip().lower()


def respelt(values: list[Any], known: Collection[object]) -> list[Any]:
    """Return the labels, or sets of labels, with the known labels' spelling where programs differ in it.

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
    """Return each label's plain spelling, if all are whole numbers and some are spelt in two ways, as 1 and 1.0.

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


def loose_spelling(label: str) -> str:
    """Return a label without what parts look-alikes: case, width, a final full stop and a whole number's spelling."""
    return _whole(label) or normal_form(label, "NFKC").strip().casefold().rstrip(".。")


def look_alikes(distinct: Iterable[Label]) -> list[list[str]]:
    """Find the groups of labels that differ only in ways that are likely to be slips."""
    groups = defaultdict(set)
    for label in map(str, distinct):
        groups[loose_spelling(label)].add(label)
    return sorted(sorted(group) for group in groups.values() if len(group) > 1)


def warn_of_look_alikes(distinct: Iterable[Label], source: str) -> None:
    """Warn of labels that differ only in ways that are likely to be slips."""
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


def _is_set(value: object) -> bool:
    return isinstance(value, Collection) and not isinstance(value, str | bytes)


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def clean_labels(values: list[Any]) -> list[Any]:
    """Clean each row's label, giving a tuple for a set of labels, a dict for a distribution, and None for a blank.

    Labels that are all booleans, or all numbers, keep their type, so that predictions compare equal to them.
    """
    try:
        distinct = set(values)
    except TypeError:
        distinct = {()}
    if any(map(_is_set, distinct)):
        if any(isinstance(value, Mapping) for value in values):
            return _clean_distributions(values)
        if set(map(type, values)) <= {list, tuple} and set(map(type, chain.from_iterable(values))) <= {str}:
            names = set(chain.from_iterable(values))
            if all(clean_label(name) == name for name in names):  # Each distinct label is looked at only once.
                return list(map(tuple, map(dict.fromkeys, values)))
        members = (each for value in values for each in (value if _is_set(value) else [value]))
        refuse_infinite({each for each in members if isinstance(each, float | np.floating)}, "The labels")
        return [
            clean_label_set(value if _is_set(value) else [value]) if not is_missing(value) else None for value in values
        ]
    clean: dict[Any, Any] = {value: clean_label(value) for value in distinct}
    given = [value for value in distinct if clean[value] is not None]
    refuse_infinite([value for value in given if not isinstance(value, str)], "The labels")
    if all(isinstance(value, bool | np.bool_) for value in given):
        clean |= {value: bool(value) for value in given}
    elif len({type(clean[value]) for value in given}) > 1 or not all(isinstance(value, str) for value in given):
        kind = float if all(map(_is_number, given)) else str
        if not all(isinstance(clean[value], int) for value in given):
            clean |= {value: kind(clean[value]) for value in given}
    unchanged = all(type(old) is type(new) and old == new for old, new in clean.items())
    return values if unchanged else [clean.get(value) for value in values]


def _clean_distributions(values: list[Any]) -> list[Any]:
    """Clean the keys of dicts from labels to their shares. A plain label among them has all of its row."""
    rows = [row if isinstance(row, Mapping) else {} if is_missing(row) else {_single(row): 1} for row in values]
    given = list({label: None for row in rows for label in row})
    clean = dict(zip(given, clean_labels([_single(label) for label in given]), strict=True))
    found = [{clean[label]: share for label, share in row.items()} for row in rows]
    for number, (row, cleaned) in enumerate(zip(rows, found, strict=True), 1):
        if len(cleaned) < len(row) or (None in cleaned and len(row) > 1):
            raise MaxentError(f"The label of row {number}, {row!r:.60}, has a blank key or one label twice. Mend it.")
    return [row if row and None not in row else None for row in found]


def _single(label: object) -> object:
    if _is_set(label):
        raise MaxentError(f"{label!r:.60} is a set of labels, but other rows have dicts of shares. Use one form.")
    return label


class LabelEncoder(tuple[Any, ...]):
    """The labels of a model in their order, and the way from each to its number.

    A label is found by its text too, because a file gives "1" for the label that a model knows as the integer 1.
    """

    @staticmethod
    def fit(found: set[Any], declared: Sequence[Any] | None, rows: int, source: str) -> "LabelEncoder":
        """Number the labels that were `found` and any others that were `declared`, in sorted order.

        `rows` is how many rows have one label each, from which a column of ids is recognised. It may be 0.
        """
        if declared is not None:
            names = {str(label): label for label in clean_labels(list(declared)) if label is not None}
            if stray := sorted(str(label) for label in found if str(label) not in names):
                message = f"the data has the label '{stray[0]}', which labels does not list. Add it."
                raise SettingError(message, ("labels",))
            found = found | set(map(LabelEncoder(found).spelling, names.values()))
        check_label_count(found, rows if declared is None else 0, source)
        if len(found) < 2:
            raise MaxentError(f"{source}: there is only one label, {list(found)}. Training needs at least two.")
        return LabelEncoder(sorted(found, key=None if len(set(map(type, found))) == 1 else str))

    @cached_property
    def _codes(self) -> dict[Any, int]:
        spellings = (map(str, map(clean_label, self)), self, map(str, self))
        return {key: code for keys in spellings for code, key in enumerate(keys)}

    @cached_property
    def _types(self) -> set[type]:
        return set(map(type, self))

    def required(self, label: Any, key: str) -> int:
        """Return the number of a label that the setting `key` names, and refuse one that there is not."""
        if (code := self.code(label)) is None:
            raise SettingError(f"there is no label '{label}'. {suggestion(label, map(str, self))}", (key, label))
        return code

    def code(self, label: Any) -> int | None:
        """Return a label's number, or None if it is not one of these."""
        return self._codes.get(str(label), self._codes.get(label) if isinstance(label, Hashable) else None)

    def spelling(self, label: Any) -> Any:
        """Return a label as it is known here. A new one gets the type of the others, if it can have that."""
        if (code := self.code(label)) is not None:
            return self[code]
        if self._types == {int} and str(label).removeprefix("-").isdecimal() and str(int(label)) == str(label):
            return int(label)
        return str(label) if self._types == {str} else label

    def extended(self, labels: Iterable[Any]) -> "LabelEncoder":
        """Return these labels, followed by any of `labels` that are new, in the order in which they are met."""
        new = {str(label): label for label in dict.fromkeys(labels) if self.code(label) is None}
        return LabelEncoder([*self, *new.values()]) if new else self

    def encode(self, labels: Collection[Any]) -> Array:
        """Return the number of each label, all of which must be known."""
        codes = {label: self.code(label) for label in set(labels)}
        return np.fromiter(map(codes.__getitem__, labels), np.int64, len(labels))

    def decode(self, codes: Array) -> list[Any]:
        """Return the labels that have these numbers, or that this mask marks."""
        return list(self._array[codes].tolist())

    @cached_property
    def _array(self) -> Array:
        return np.array(self, object)


def is_missing(value: object) -> bool:
    """Return whether a cell is None, NaN, or one of pandas's missing values."""
    if isinstance(value, float | np.floating):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")
