"""The feature space of a model: all that it takes to turn new documents into a feature matrix."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Literal, TypeAlias

import numpy as np

from maxent._util.types import Array
from maxent.features.custom import Candidates
from maxent.features.function import Batch, Function, Kind
from maxent.features.key_tables import KeyTable
from maxent.features.keys import keys_of
from maxent.features.plugins import Plugin
from maxent.features.rows import RowWriter
from maxent.features.terms import Names
from maxent.features.weighting import BINARY, LOGGED, PARTIAL_EVIDENCE, RAW, UNIT, UNIT_BY_WORD, WHOLE_EVIDENCE
from maxent.linear.sparse import FeatureMatrix, SparseRows

Weighting: TypeAlias = Literal["binary", "count", "tfidf", "informative"]
BIAS = "<bias>"


def rule_for(kind: Kind, weighting: Weighting) -> int:
    """Return how a weighting treats the counts of one kind of block, as a rule of `weigh`."""
    if kind is Kind.MEASURED or weighting == "count":
        return RAW
    if weighting == "binary":
        return BINARY
    return LOGGED if kind is Kind.HITS else UNIT_BY_WORD if kind is Kind.FRAGMENTS_BY_WORD else UNIT


@dataclass(frozen=True, eq=False)
class Vectoriser:
    """Some feature functions with their vocabulary and scales. Columns are grouped by block, and the bias is last."""

    functions: tuple[Function, ...]
    weighting: Weighting
    names: Names
    edges: Array  # int64: block b has the columns from edges[b] to edges[b + 1]
    scales: Array  # float32, for each name
    bias: bool
    fragments_suffice: bool = False
    """Whether any known part of a word is evidence, as it must be where the texts are names."""

    @property
    def n_columns(self) -> int:
        return len(self.names) + self.bias

    @cached_property
    def owners(self) -> list[Function]:
        """The function of each block."""
        return [function for function in self.functions for _ in function.kinds]

    @property
    def kinds(self) -> list[Kind]:
        """The kind of each block."""
        return [kind for function in self.functions for kind in function.kinds]

    @cached_property
    def rules(self) -> Array:
        """Each block's treatment and kind of evidence, as `weigh` takes them."""
        of_fragments = WHOLE_EVIDENCE if self.fragments_suffice else PARTIAL_EVIDENCE
        rules = [
            (rule_for(kind, self.weighting), of_fragments if kind.is_fragments else WHOLE_EVIDENCE)
            for kind in self.kinds
        ]
        return np.array(rules, np.int64).ravel()

    @property
    def gives_entries(self) -> Array:
        """Whether each named column is written in rows, which a silenced character n-gram is not."""
        return np.asarray((self.scales != 0) | np.repeat(self.rules[::2] != UNIT_BY_WORD, np.diff(self.edges)))

    def spans(self) -> Iterator[tuple[int, int]]:
        """Yield each block's first column, and the one after its last."""
        return pairwise(self.edges.tolist())

    def keys(self) -> Array:
        """Return the key of each named column."""
        data, ends = self.names.data, self.names.ends
        parts = [keys_of(data, ends[a:b], ends[a + 1 : b + 1], block) for block, (a, b) in enumerate(self.spans())]
        return np.concatenate([np.empty(0, np.uint64), *parts])

    @cached_property
    def table(self) -> KeyTable:
        """The table from a predicate's key to its column."""
        return KeyTable(self.keys())

    @cached_property
    def writer(self) -> RowWriter:
        """The functions and the table, as the kernel that writes rows takes them."""
        return RowWriter.of(self.owners, self.rules, self.names, self.edges, self.keys(), self.scales, self.bias)

    def __getstate__(self) -> dict[str, object]:
        """Leave out the table, which is larger than the names, and quicker to build than to send."""
        return {key: value for key, value in vars(self).items() if key not in ("table", "writer")}

    @cached_property
    def _titles(self) -> tuple[list[int], list[str]]:
        return self.edges.tolist(), [owner.title for owner in self.owners]

    def name(self, column: int) -> str:
        """Return a column's name as users see it, such as "words=card declined"."""
        if column == len(self.names):
            return BIAS
        edges, titles = self._titles
        return f"{titles[bisect_right(edges, column) - 1]}={self.names[column]}"

    def transform(self, batch: Batch) -> tuple[SparseRows, Array]:
        """Return a batch's weighted rows, and each one's evidence, as `weigh` defines it."""
        return self.writer.transform(batch)

    def with_bias(self, columns: Array) -> Array:
        """Return some named columns, followed by that of the bias if there is one."""
        return np.append(columns, np.arange(len(self.names), self.n_columns))

    def take(self, columns: Array) -> "Vectoriser":
        """Return the vectoriser with only these named columns, which must still be grouped by block."""
        blocks = np.searchsorted(self.edges, columns, "right") - 1
        edges = np.searchsorted(blocks, np.arange(len(self.edges)))
        return replace(self, names=self.names.take(columns), edges=edges, scales=self.scales[columns])

    def joined(self, other: "Vectoriser") -> "Vectoriser":
        """Add the columns of `other`, which has the same blocks and other names, after its own in each block."""
        blocks = [np.repeat(np.arange(len(self.owners)), np.diff(each.edges)) for each in (self, other)]
        order = np.argsort(np.concatenate(blocks), kind="stable")
        names, scales = Names.joined([self.names, other.names]), np.append(self.scales, other.scales)
        return replace(self, names=names.take(order), edges=self.edges + other.edges, scales=scales[order])

    def sorted_columns(self) -> Array:
        """Return the named columns by block and name. In first-seen order, bigrams would spell out the training
        text."""
        return np.concatenate([np.empty(0, np.int64), *(self.names.sorted_order(*span) for span in self.spans())])


@dataclass(frozen=True, eq=False)
class FeatureSpace:
    """A model's features: the predicates that are crossed with every label, any joint features, and any candidates."""

    vectoriser: Vectoriser
    joint: Vectoriser | None = None
    candidates: Candidates | None = None

    @property
    def functions(self) -> list[Function]:
        """Every feature function, the joint ones last."""
        return [*self.vectoriser.functions, *(self.joint.functions if self.joint else ())]

    @cached_property
    def plugins(self) -> list[Plugin]:
        """The users' code that it runs."""
        plugins = [plugin for function in self.functions for plugin in function.plugins()]
        return [*plugins, self.candidates.plugin] if self.candidates else plugins

    def transform(self, batch: Batch, writer: RowWriter | None = None) -> FeatureMatrix:
        """Turn a batch of documents into numbers. A `writer` stands in for the vectoriser's own."""
        crossed, joint = (
            (writer or self.vectoriser.writer).transform(batch),
            self.joint.transform(batch) if self.joint else None,
        )
        return FeatureMatrix.of(crossed, joint, self.candidates.mask(batch) if self.candidates else None)
