"""From scikit-learn's conventions for parameters, `y`, `class_weight` and errors to ours."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from numbers import Real
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import column_or_1d

from maxent.errors import BadValue, MaxentError, suggestion

_WANTED = "Give a class for each document, all strings or all integers and none missing, or a 0/1 matrix of classes."


def keywords_of(estimator: Any, **more: Any) -> dict[str, Any]:
    """Return the parameters that are set, under our names."""
    given = estimator.get_params(deep=False) | more
    given["class_weights"] = given.pop("class_weight", None)
    return {name: value for name, value in given.items() if value is not None}


@contextmanager
def as_value_errors() -> Iterator[None]:
    """Make any MaxentError that the block raises a ValueError too, as scikit-learn expects."""
    try:
        yield
    except MaxentError as error:
        raise BadValue(str(error)) from error


def with_text_input(tags: Any) -> Any:
    """Return an estimator's tags, for input that is documents and not a matrix."""
    tags.input_tags.two_d_array, tags.input_tags.string, tags.input_tags.dict = False, True, True
    return tags


def plain_classes(y: Any) -> Any:
    """Return `y` in NumPy's types: pandas's nullable booleans as booleans, and its intervals and periods as text."""
    if not hasattr(y, "isna"):
        return y
    kinds = y.dtypes if y.ndim == 2 else [y.dtype]
    if all(isinstance(kind, np.dtype) for kind in kinds) or np.asarray(y.isna()).any():
        return y
    cells = np.asarray(y.astype(object))
    if cells.size and type(cells.flat[0]).__name__ in ("Interval", "Period"):
        return cells.astype(str)
    return np.array(cells.tolist()) if cells.size and isinstance(cells.flat[0], bool | np.bool_ | Real) else y


class ScoredClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier that can be scored on any `y` that it can be fitted on."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        return float(super().score(X, plain_classes(y), sample_weight))


def holds_classes(y: Any) -> bool:
    """Return whether `y` holds classes, and is not absent or a regression's. A damaged `y` is refused."""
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
    """Refuse a `y` that holds no classes."""
    if not holds_classes(y):
        raise BadValue(f"y holds no classes. {_WANTED}")


def labels_in(y: Any) -> list[Any]:
    """Return each row's class, or from a 0/1 matrix each row's list of columns."""
    if type_of_target(y) != "multilabel-indicator":
        return list(column_or_1d(y, warn=True).tolist())
    marks = csr_array(y if hasattr(y, "tocsr") else np.asarray(y), copy=True)
    marks.eliminate_zeros()
    return [row.tolist() for row in np.split(marks.indices, marks.indptr[1:-1])]


def class_weights_for(class_weight: Any, classes: Sequence[Any], labels: Sequence[Any]) -> Any:
    """Return the weights of `classes`, under the `labels` by which training knows them."""
    if not isinstance(class_weight, dict):
        return class_weight
    # A fold may lack a class. But a stray key beside a class that has none is most likely that class, misspelt.
    if (stray := class_weight.keys() - classes) and set(classes) - class_weight.keys():
        key = stray.pop()
        raise BadValue(f"class_weight has {key!r}, which is no class of y. {suggestion(key, map(str, classes))}")
    return {label: class_weight.get(each, 1) for each, label in zip(classes, labels, strict=True)}
