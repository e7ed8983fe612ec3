"""Features fitted on some rows of a dataset, and any of its rows as numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from maxent._util.types import Array
from maxent.config.settings import Settings
from maxent.data.splits import group_count
from maxent.errors import MaxentError, listed
from maxent.features.duplicates import Shingles, group_copies, sampled_share, shingles_of
from maxent.features.fitting import (
    Features,
    FittedFeatures,
    Memberships,
    Selection,
    frequent_features,
    selected,
    weighted,
)
from maxent.features.function import Function
from maxent.features.plugins.functions import Candidates, JointFeature
from maxent.features.privacy import without_lone_text
from maxent.features.space import Weighting
from maxent.features.specs import are_names, default_features
from maxent.linear.sparse import offsets
from maxent.linear.weights import Pairs
from maxent.model.scorer import Inputs, Scorer
from maxent.solvers.examples import Examples, TrainingSet
from maxent.training.dataset import Dataset
from maxent.training.inputs import inputs_of
from maxent.training.placement import store_for

if TYPE_CHECKING:
    from maxent.training.large.shard import Recipe
    from maxent.training.large.store import Store

# Below this many groups of near-copies, much of what a corpus can teach lies in words that it has once. It was chosen
# on samples of 50 to 2,000 training rows of fourteen corpora.
_SMALL_CORPUS = 1000


class NothingToLearn(MaxentError):
    pass


@dataclass(frozen=True, eq=False)
class Design:
    dataset: Dataset
    features: Features
    joint: Features | None
    candidates: Candidates | None
    store: "Store | None" = None
    """None when the features are in memory."""
    small: bool = False
    """Whether the corpus is so small that words which occur once are kept."""

    def inputs(self, rows: Array, threads: int) -> Inputs:
        if self.store:
            return self.store.inputs(self._recipe(), rows)
        assert isinstance(self.features, FittedFeatures) and isinstance(self.joint, FittedFeatures | None)
        mask = self.dataset.candidate_mask(self.candidates)[rows] if self.candidates else None
        return inputs_of(self.features, self.joint, mask, rows, threads)

    def blocks(self, rows: Array, truth: Array, row_weights: Array, threads: int) -> TrainingSet:
        """Training rows, as solvers take them."""
        if self.store:
            return self.store.blocks(self._recipe(), rows, truth, row_weights)
        found = self.inputs(rows, threads)
        if self.candidates and found.candidates is not None:
            self.candidates.require_among(found.candidates, truth, self.dataset.documents.row_numbers[rows])
        return Examples(found.matrix, truth, row_weights, found.joint, found.candidates, threads)

    def copies(self) -> Array:
        """A number for every row of the dataset, shared by near-copies."""
        return near_copies(self.dataset, self.store)

    def _recipe(self) -> "Recipe":
        from maxent.training.large.shard import Recipe

        return Recipe(self.features.vectoriser, self.joint.vectoriser if self.joint else None, self.candidates)

    def scorer(self, pairs: Pairs, weights: Array) -> Scorer:
        joint = self.joint.vectoriser if self.joint else None
        return Scorer(self.features.vectoriser, pairs, weights.astype(np.float32, copy=False), joint, self.candidates)


def near_copies(dataset: Dataset, store: "Store | None" = None, functions: Sequence[Function] = ()) -> Array:
    """A number for every row of a dataset, shared by near-copies. They are looked for once.

    Where no column is named as the text, those that `functions` quote stand in for it.
    """
    if dataset.copies is not None:
        return dataset.copies
    documents = dataset.documents
    quoted = dict.fromkeys(column for each in functions if each.guards_text for column in each.reads if column)

    def shingles() -> Shingles:
        if documents.text or documents.are_strings or not quoted:
            return (store or dataset.extraction).shingles()
        columns = replace(documents[:], text=tuple(map(documents.require, quoted)))
        return shingles_of(columns, sampled_share(len(columns), int(columns.sizes.sum())), dataset.threads)

    return dataset.kept("copies", lambda: group_copies(shingles()))


def frequent_and_private(
    dataset: Dataset, store: "Store | None", functions: Sequence[Function], rows: Array,
    weighting: Weighting, bias: bool, small: bool | None, earlier_rows: int = 0,
) -> tuple[Features, bool]:  # fmt: skip
    """The predicates that are in enough of `rows` and give no one message away; and whether the corpus is small.

    Unless `small` says so, that depends on the groups of near-copies in `rows`, and the rows of earlier training.
    """
    if not any(function.guards_text for function in functions):
        return _frequent(dataset, store, functions, rows, weighting, bias, False, 1), False
    if store is None:
        dataset.extraction.blocks_of(functions)  # It takes the shingles on the way.
    groups = near_copies(dataset, store, functions)[rows]
    if small is None:
        small = group_count(groups) + earlier_rows < _SMALL_CORPUS
    features = _frequent(dataset, store, functions, rows, weighting, bias, small, 1)
    return without_lone_text(features, dataset.documents, rows, groups, small), small


def _frequent(
    dataset: Dataset, store: "Store | None", functions: Sequence[Function], rows: Array,
    weighting: Weighting, bias: bool, small: bool, rows_each: int,
) -> Features:  # fmt: skip
    if store:
        return store.frequent(functions, rows, weighting, bias, small, rows_each)
    extraction = dataset.extraction if rows_each == 1 else dataset.joint_extraction
    return frequent_features(extraction, functions, rows, weighting, bias, small)


def functions_of(dataset: Dataset, settings: Settings) -> list[Function]:
    """`settings` have been resolved."""
    functions: list[Function] = settings.features or default_features(
        dataset.documents, len(dataset.targets.labels), settings.reserved_columns
    )
    documents = dataset.documents
    if not (documents.text or documents.are_strings) and any(None in function.reads for function in functions):
        raise MaxentError(
            f"The features read the text, but no column is named as text. There are: {listed(documents.columns)}."
        )
    return functions


def memberships(dataset: Dataset, rows: Array) -> Memberships:
    targets = dataset.targets
    if not targets.multilabel:
        return Memberships.of(rows, targets.truth[rows], len(targets.labels))
    mask = targets.truth[rows]
    return Memberships(rows[np.nonzero(mask.T)[1]], offsets(mask.sum(axis=0)))


def design_for(dataset: Dataset, settings: Settings, rows: Array, small: bool | None = None) -> Design:
    """Vocabulary, selection and weighting from `rows` alone. A fold is told whether the whole corpus is `small`."""
    labels, functions = dataset.targets.labels, functions_of(dataset, settings)
    if settings.min_count:
        # The functions carry it into the model, so that an update honours it too.
        functions = [replace(each, min_count=each.min_count or settings.min_count) for each in functions]
    candidates = Candidates(settings.candidates, labels) if settings.candidates else None
    crossed = [each.fitted(dataset.documents, rows) for each in functions if not isinstance(each, JointFeature)]
    shared = [
        replace(each, labels=labels, candidates=candidates) for each in functions if isinstance(each, JointFeature)
    ]
    if dataset.targets.multilabel and (shared or candidates):
        raise MaxentError("Joint features and candidates compare labels with each other, so they need one label a row.")
    store = store_for(dataset, settings, functions)
    features, small = frequent_and_private(dataset, store, crossed, rows, settings.weighting, settings.bias, small)
    if are_names(dataset.documents, rows, crossed):
        features = replace(features, vectoriser=replace(features.vectoriser, fragments_suffice=True))
    members = memberships(dataset, rows)
    if settings.select:
        features = selected(features, members, Selection(settings.select.by, settings.select.keep))
    joint = _frequent(dataset, store, shared, rows, "count", False, False, len(labels)) if shared else None
    if not len(features.frequencies) and not (joint and len(joint.frequencies)):
        raise NothingToLearn(
            "No feature is left to learn from: the documents are empty, the functions give nothing for them, or "
            "min_count is too high. Check the text column and the features."
        )
    return Design(dataset, weighted(features, members, len(rows)), joint, candidates, store, small)
