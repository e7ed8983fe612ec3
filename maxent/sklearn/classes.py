"""scikit-learn's `y` and `class_weight`, as training takes them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import column_or_1d

from maxent.errors import BadValue, suggestion

_WANTED = "Give a class for each document, all strings or all integers and none missing, or a 0/1 matrix of classes."


def holds_classes(y: Any) -> bool:
    """False for no `y`, and for a regression's. A damaged `y` is refused, so that it cannot pass for one of those."""
    if y is None:
        return False
    try:
        kind = type_of_target(y)
    except (TypeError, ValueError):
        kind = "unknown"
    if kind == "unknown":
        raise BadValue(f"y cannot be read as classes. {_WANTED}")
    return kind in ("binary", "multiclass", "multilabel-indicator")


def require_classes(y: Any) -> None:
    if not holds_classes(y):
        raise BadValue(f"y holds no classes. {_WANTED}")


def labels_in(y: Any) -> list[Any]:
    if type_of_target(y) != "multilabel-indicator":
        return list(column_or_1d(y, warn=True).tolist())
    marks = csr_array(y if hasattr(y, "tocsr") else np.asarray(y), copy=True)
    marks.eliminate_zeros()
    return [row.tolist() for row in np.split(marks.indices, marks.indptr[1:-1])]


def class_weights_for(class_weight: Any, classes: Sequence[Any], labels: Sequence[Any]) -> Any:
    """The weights of `classes`, under the `labels` by which training knows them."""
    if not isinstance(class_weight, dict):
        return class_weight
    # A fold may lack a class. But a stray key beside a class that has none is most likely that class, misspelt.
    if (stray := class_weight.keys() - classes) and set(classes) - class_weight.keys():
        key = stray.pop()
        raise BadValue(f"class_weight has {key!r}, which is no class of y. {suggestion(key, map(str, classes))}")
    return {label: class_weight.get(each, 1) for each, label in zip(classes, labels, strict=True)}
