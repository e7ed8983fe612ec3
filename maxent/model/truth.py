"""The labels that come with documents."""

import math
from collections.abc import Collection, Mapping
from numbers import Real
from typing import Any

import numpy as np

from maxent.data.documents import Documents, as_list, is_blank
from maxent.errors import MaxentError, counted, listed, warn
from maxent.labels import clean_label, clean_label_set, refuse_infinite


def _is_set(value: object) -> bool:
    return isinstance(value, Collection) and not isinstance(value, str | bytes)


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _refuse_scores(values: list[Any]) -> None:
    """Refuse dicts, whose keys would otherwise pass for a set of labels, and sets that hold an infinite number."""
    for row, value in enumerate(values, 1):
        if isinstance(value, Mapping):
            raise MaxentError(
                f"The label of row {row} is a dict, {value!r:.60}, but training on probabilities is not supported. "
                "Give each row's label, such as max(scores, key=scores.get), or a list of the labels that apply."
            )
    members = (each for value in values for each in (value if _is_set(value) else [value]))
    refuse_infinite({each for each in members if isinstance(each, float | np.floating)}, "The labels")


def cleaned(values: list[Any]) -> list[Any]:
    """Each label without outer spaces and composed, a tuple for each set of labels, and None for a blank.

    Labels that are all booleans, or all numbers, keep their type, so that predictions compare equal to them.
    """
    try:
        distinct = set(values)
    except TypeError:
        distinct = {()}
    if any(map(_is_set, distinct)):
        _refuse_scores(values)
        return [
            clean_label_set(value if _is_set(value) else [value]) if not is_blank(value) else None for value in values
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


def given_labels(source: Any, labels: Any) -> list[Any]:
    """`labels`, or else those of the corpus `source`."""
    if labels is None:
        if not hasattr(source, "multilabel"):
            raise MaxentError(
                "The labels are missing. Give them after the documents, or give what read_corpus returns."
            )
        labels = source.labels
    return as_list(labels, "labels")


def labelled_documents(documents: Documents, source: Any, labels: Any) -> tuple[Documents, list[Any]]:
    """The documents that have a label, and their labels. `source` is the documents as the user gave them."""
    truth = cleaned(given_labels(source, labels))
    if len(truth) != len(documents):
        raise MaxentError(f"There are {len(documents):,} documents but {len(truth):,} labels. Give one for each.")
    if None not in truth:
        return documents, truth
    kept = np.array([label is not None for label in truth])
    warn(
        f"Left out {counted(int((~kept).sum()), 'row')} with no label: {listed(documents.row_numbers[~kept].tolist())}."
    )
    return documents[np.flatnonzero(kept)], [label for label in truth if label is not None]
