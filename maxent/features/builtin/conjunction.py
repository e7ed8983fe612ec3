"""Products of other features: the classic templates, such as verb & preposition."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, ClassVar, Self

import numpy as np

from maxent import limits
from maxent._util.types import Array
from maxent.data.documents import Documents
from maxent.errors import MaxentError, SettingError, under_key
from maxent.features.builtin.columns import Category
from maxent.features.custom import JointFeature
from maxent.features.function import FUNCTIONS, Batch, Function, Kind
from maxent.features.terms import Terms, copy_bytes, nowhere
from maxent.features.text.tokeniser import PADDING
from maxent.kernels.intrinsics import write_word
from maxent.kernels.jit import kernel
from maxent.linear.sparse import offsets, ranges_of

_AND = int.from_bytes(b" & ", "little")


@kernel
def _join(
    left: Array, left_starts: Array, left_ends: Array, right: Array, right_starts: Array, right_ends: Array,
    joined: Array,
) -> None:  # fmt: skip
    at = 0
    for t in range(len(left_starts)):
        at = copy_bytes(left, left_starts[t], left_ends[t], joined, at)
        write_word(joined, at, _AND)
        at = copy_bytes(right, right_starts[t], right_ends[t], joined, at + 3)


def _crossed(left: Terms, right: Terms) -> Terms:
    left_sizes, right_sizes = np.diff(left.indptr), np.diff(right.indptr)
    indptr = offsets(left_sizes * right_sizes)
    if indptr[-1] > limits.CONJUNCTION_TERMS:
        raise MaxentError(
            f"A conjunction gives {indptr[-1]:,} features for {len(left_sizes):,} of the documents, and the limit is "
            f"{limits.CONJUNCTION_TERMS:,} at a time. Join smaller functions."
        )
    if not ((left_sizes == 1).all() and (right_sizes == 1).all()):
        partners = np.repeat(right_sizes, left_sizes)
        right = right.take(ranges_of(np.repeat(right.indptr[:-1], left_sizes), partners), indptr)
        left = left.take(np.repeat(np.arange(len(left)), partners), indptr)
    edges = offsets(left.ends - left.starts + (right.ends - right.starts) + 3)
    if edges[-1] >= 2**31:
        raise MaxentError("A conjunction gives over 2 GB of feature names at a time. Join smaller functions.")
    joined, edges = np.empty(edges[-1] + 2 * PADDING, np.uint8), edges.astype(np.uint32)
    _join(left.data, left.starts, left.ends, right.data, right.starts, right.ends, joined)
    values = max(left.values, right.values, key=len)
    if len(left.values) and len(right.values):
        values = np.clip(left.values * right.values, -limits.FEATURE_VALUE, limits.FEATURE_VALUE)
    return Terms(joined, edges[:-1], edges[1:], indptr, values, lambda t: np.vstack([left.locate(t), right.locate(t)]))


def _merged(blocks: Sequence[Terms]) -> Terms:
    """Return a plug-in's bare names and its names with values, as one block."""
    if len(blocks) == 1 or not len(blocks[1]):
        return blocks[0]
    first, second = blocks
    order = np.argsort(
        np.concatenate([np.repeat(np.arange(len(each.indptr) - 1), np.diff(each.indptr)) for each in blocks]),
        kind="stable",
    )
    starts = np.concatenate([first.starts, second.starts + len(first.data)])
    ends = np.concatenate([first.ends, second.ends + len(first.data)])
    values = np.concatenate([np.ones(len(first), np.float32), second.values])
    indptr = first.indptr + second.indptr
    return Terms(np.concatenate([first.data, second.data]), starts, ends, indptr, values).take(order, indptr)


def _terms_of(part: Function, batch: Batch, placed: bool) -> Terms:
    terms = _merged(part.terms(batch))
    return terms if placed else replace(terms, locate=nowhere)


@FUNCTIONS.register
@dataclass(frozen=True, kw_only=True)
class Conjunction(Function):
    """Every combination of the values of some columns and the predicates of some functions. Values multiply."""

    name = "conjunction"
    nested_options: ClassVar = ("features",)

    columns: tuple[str, ...] = ()
    features: tuple[Any, ...] = ()
    lowercase: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 2 <= len(self.parts) <= 8:
            raise SettingError("a conjunction joins from 2 to 8 columns or features, as in {columns: [verb, prep]}.")
        if any(isinstance(part, JointFeature) or part.min_count for part in self.features):
            raise SettingError(
                "a part of a conjunction cannot be a joint feature, or have its own min_count.", ("features",)
            )
        if any(isinstance(part, Conjunction) for part in self.features):
            raise SettingError("a conjunction cannot hold another. List all the parts in one.", ("features",))
        if self.lowercase and not self.columns:
            raise SettingError("lowercase applies to columns, and there are none.", ("lowercase",))

    @classmethod
    def linked(cls, options: dict[str, Any], resolver: Any) -> dict[str, Any]:
        with under_key("features"):
            return options | {"features": resolver.functions(options.get("features", ()))}

    @property
    def parts(self) -> list[Function]:
        """The functions whose predicates it combines."""
        category = partial(Category, lowercase=self.lowercase, tokeniser_version=self.tokeniser_version)
        return [*(category(column=column) for column in self.columns), *self.features]

    @property
    def kinds(self) -> tuple[Kind, ...]:  # type: ignore[override]
        """It is text if a part is, unless another part brings values of its own."""
        kinds = {kind for part in self.features if not isinstance(part, Category) for kind in part.kinds}
        return (Kind.TEXT if kinds and kinds <= {Kind.TEXT, Kind.FRAGMENTS} else Kind.MEASURED,)

    @property
    def quotes_text(self) -> bool:  # type: ignore[override]
        return any(part.quotes_text for part in self.features)

    @property
    def reads(self) -> tuple[str | None, ...]:
        """The text comes first if it is read, since an explanation shows places in the first."""
        return tuple(
            sorted((column for part in self.parts for column in part.reads), key=lambda each: each is not None)
        )

    @property
    def title(self) -> str:
        return " & ".join([*self.columns, *(part.title for part in self.features)])

    def fitted(self, documents: Documents, rows: Array) -> Self:
        return replace(self, features=tuple(part.fitted(documents, rows) for part in self.features))

    def terms(self, batch: Batch) -> Sequence[Terms]:
        shown = self.reads[:1]
        return [reduce(_crossed, (_terms_of(part, batch, placed=part.reads == shown) for part in self.parts))]
