"""Between scikit-learn's conventions and ours."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from maxent.errors import BadValue, MaxentError


def keywords_of(estimator: Any, **more: Any) -> dict[str, Any]:
    """The parameters that are set, under our names."""
    given = estimator.get_params(deep=False) | more
    given["class_weights"] = given.pop("class_weight", None)
    return {name: value for name, value in given.items() if value is not None}


@contextmanager
def as_value_errors() -> Iterator[None]:
    try:
        yield
    except MaxentError as error:
        raise BadValue(str(error)) from error


def reading_text(tags: Any) -> Any:
    """An estimator's tags, for input that is documents and not a matrix."""
    tags.input_tags.two_d_array, tags.input_tags.string, tags.input_tags.dict = False, True, True
    return tags
