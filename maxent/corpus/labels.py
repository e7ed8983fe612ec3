"""Cleaning and checking labels, whether they come from a file or from a Python list."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from numbers import Integral, Real
from typing import Any

from maxent import limits
from maxent.corpus.messages import listed, warn
from maxent.errors import MaxentError
from maxent.unicode import normal_form

Label = str | int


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


def respelt(values: list[Any], known: Collection[object]) -> list[Any]:
    """Where the known labels are just true and false, their spelling of each: programs save True, true or TRUE."""
    spellings = {str(label).lower(): label for label in known}
    if len(known) != 2 or spellings.keys() != {"true", "false"}:
        return values
    return [spellings.get(str(value).strip().lower(), value) for value in values]


def look_alikes(distinct: Iterable[Label]) -> list[list[str]]:
    """Groups of labels that differ only by case, width or a final full stop."""
    groups = defaultdict(set)
    for label in map(str, distinct):
        groups[normal_form(label, "NFKC").casefold().rstrip(".。")].add(label)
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
