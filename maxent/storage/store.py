"""What a feature store is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from maxent._util.registry import Registry
from maxent._util.types import Array
from maxent.data.documents import Documents
from maxent.errors import MaxentError
from maxent.features.custom import Candidates
from maxent.features.duplicates import Shingles
from maxent.features.function import Function
from maxent.features.key_tables import MISSING
from maxent.features.space import Vectoriser
from maxent.features.terms import Names
from maxent.features.weighting import LabelCounts
from maxent.linear.losses import LogLoss
from maxent.linear.sparse import FeatureMatrix, SparseRows
from maxent.solvers.examples import Examples, TrainingSet, first_barred
from maxent.targets.base import Memberships


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The predicates of some feature functions, while training rows select and scale them."""

    vectoriser: Vectoriser
    frequencies: Array = field(default_factory=lambda: np.empty(0, np.uint32))
    """How many training documents have each named column. It is empty for a vectoriser that was fitted elsewhere."""
    columns: Array | None = None
    """If the store has numbered the predicates itself, the column of each number or MISSING, which spares look-ups."""

    @staticmethod
    def of(functions: Sequence[Function], names: Names, edges: Array, frequencies: Array) -> "Vocabulary":
        """Make a vocabulary of plain counts from names that are grouped by block, with no scales or bias as yet."""
        scales = np.ones(len(names), np.float32)
        return Vocabulary(Vectoriser(tuple(functions), "count", names, edges, scales, bias=False), frequencies)

    def keeping(self, kept: Array) -> "Vocabulary":
        """Return the vocabulary with only these columns, which must still be grouped by block."""
        size = len(self.frequencies)
        columns = None if self.columns is None else columns_for(kept, size + 1)[np.minimum(self.columns, size)]
        return Vocabulary(self.vectoriser.take(kept), self.frequencies[kept], columns)


def columns_for(numbers: Array, size: int) -> Array:
    """Return, for each number below `size`, its position among `numbers` or MISSING."""
    columns = np.full(size, MISSING, np.uint32)
    columns[numbers] = np.arange(len(numbers), dtype=np.uint32)
    return columns


class FeatureStore(ABC):
    """A keeper of the features of some documents, which runs the functions and answers for any choice of rows.

    Nothing in a store is fitted, so all folds and variants share one, from several threads. `rows` are positions among
    the documents. A list of functions holds joint features alone or none at all.
    """

    name: ClassVar[str]
    """The value of the setting `storage` that chooses it."""

    def __init__(self, documents: Documents, threads: int) -> None:
        self.documents, self.threads = documents, threads

    @abstractmethod
    def vocabulary(self, functions: Sequence[Function], rows: Array, least_counts: Sequence[int]) -> Vocabulary:
        """Find the predicates that enough of `rows` have. `least_counts` has a number for each block of terms."""

    @abstractmethod
    def label_counts(self, vocabulary: Vocabulary, members: Memberships) -> LabelCounts:
        """Count the documents of each label that have each predicate."""

    @abstractmethod
    def holders(self, vocabulary: Vocabulary, rows: Array, groups: Array) -> Array:
        """Return 3 × predicates: how many of `rows` have each, and the lowest and the highest of those rows' groups."""

    @abstractmethod
    def matrix(self, vocabulary: Vocabulary, rows: Array, threads: int) -> tuple[SparseRows, Array]:
        """Return the weighted feature values of `rows`, in the order given, and each one's evidence."""

    @abstractmethod
    def candidate_mask(self, candidates: Candidates, rows: Array) -> Array:
        """Return a mask of `rows` × labels: those that each may take."""

    @abstractmethod
    def shingles(self) -> Shingles:
        """Return every document's shingles, from which near-copies are found."""

    def extract(self, functions: Sequence[Function]) -> None:  # noqa: B027
        """Run functions ahead of their use, if running them together saves this store any work."""

    def release(self) -> None:  # noqa: B027
        """Free whatever memory the store can, once no more matrices will be asked of it."""

    def features(
        self, crossed: Vocabulary, joint: Vocabulary | None, candidates: Candidates | None, rows: Array, threads: int
    ) -> FeatureMatrix:
        """Return `rows` as numbers."""
        mask = self.candidate_mask(candidates, rows) if candidates else None
        return FeatureMatrix.of(
            self.matrix(crossed, rows, threads), self.matrix(joint, rows, threads) if joint else None, mask
        )

    def training_set(
        self, crossed: Vocabulary, joint: Vocabulary | None, candidates: Candidates | None,
        rows: Array, y: Array, row_weights: Array, loss: LogLoss, threads: int,
    ) -> TrainingSet:  # fmt: skip
        """Return `rows`, which are in rising order, as solvers take them. By default they are all in memory."""
        features = self.features(crossed, joint, candidates, rows, threads)
        if candidates and features.candidates is not None and (row := first_barred(features.candidates, y)):
            raise MaxentError(
                f"Row {self.documents.row_numbers[rows[row[0]]]} has the label '{candidates.labels[row[1]]}', which "
                f"'{candidates.plugin.mark.name}' does not give as one of its candidates."
            )
        return Examples.labelled(features, y, row_weights, loss, threads)


STORES = Registry[type[FeatureStore]](str(__package__))
