"""Features fitted on some rows of a dataset, and any of its rows as numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from maxent.corpus.messages import listed
from maxent.errors import MaxentError
from maxent.features.custom import Candidates, JointFeature
from maxent.features.fitting import (
    Features,
    FittedFeatures,
    Memberships,
    Selection,
    frequent_features,
    selected,
    weighted,
    without_lone_phrases,
)
from maxent.features.function import Function
from maxent.features.vectoriser import Weighting
from maxent.kernels.jit import Array
from maxent.kernels.pairs import Pairs
from maxent.kernels.sparse import offsets
from maxent.model.scorer import Inputs, Scorer
from maxent.settings import Settings
from maxent.solvers.blocks import Block, Rows
from maxent.training.dataset import Dataset
from maxent.training.defaults import default_features
from maxent.training.inputs import inputs_of
from maxent.training.placement import store_for

if TYPE_CHECKING:
    from maxent.training.large.shard import Recipe
    from maxent.training.large.store import Store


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

    def inputs(self, rows: Array, threads: int) -> Inputs:
        if self.store:
            return self.store.inputs(self._recipe(), rows)
        assert isinstance(self.features, FittedFeatures) and isinstance(self.joint, FittedFeatures | None)
        mask = self.dataset.candidate_mask(self.candidates)[rows] if self.candidates else None
        return inputs_of(self.features, self.joint, mask, rows, threads)

    def blocks(self, rows: Array, truth: Array, row_weights: Array, threads: int) -> Rows:
        """Training rows, as solvers take them."""
        if self.store:
            return self.store.blocks(self._recipe(), rows, truth, row_weights)
        found = self.inputs(rows, threads)
        if self.candidates and found.candidates is not None:
            self.candidates.require_among(found.candidates, truth, self.dataset.documents.row_numbers[rows])
        return Block(found.matrix, truth, row_weights, found.joint, found.candidates, threads)

    def text_keys(self) -> Array:
        """For every row of the dataset: equal for copies of a document."""
        return text_keys_of(self.dataset, self.store)

    def _recipe(self) -> "Recipe":
        from maxent.training.large.shard import Recipe

        return Recipe(self.features.vectoriser, self.joint.vectoriser if self.joint else None, self.candidates)

    def scorer(self, pairs: Pairs, weights: Array) -> Scorer:
        joint = self.joint.vectoriser if self.joint else None
        return Scorer(self.features.vectoriser, pairs, weights.astype(np.float32, copy=False), joint, self.candidates)


def text_keys_of(dataset: Dataset, store: "Store | None" = None) -> Array:
    return dataset.kept("copies", store.text_keys if store else dataset.extraction.text_keys)


def functions_of(dataset: Dataset, settings: Settings) -> list[Function]:
    """`settings` have been resolved."""
    functions: list[Function] = settings.features or default_features(dataset.documents, settings.row_weights)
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


def design_for(dataset: Dataset, settings: Settings, rows: Array) -> Design:
    """Vocabulary, selection and weighting from `rows` alone."""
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

    def frequent(chosen: Sequence[Function], weighting: Weighting, bias: bool, rows_each: int) -> Features:
        if store:
            return store.frequent(chosen, rows, weighting, bias, rows_each)
        extraction = dataset.extraction if rows_each == 1 else dataset.joint_extraction
        return frequent_features(extraction, chosen, rows, weighting, bias)

    features, members = frequent(crossed, settings.weighting, settings.bias, 1), memberships(dataset, rows)
    features = without_lone_phrases(features, rows, lambda: text_keys_of(dataset, store))
    if settings.select:
        features = selected(features, members, Selection(settings.select.by, settings.select.keep))
    joint = frequent(shared, "count", False, len(labels)) if shared else None
    if not len(features.frequencies) and not (joint and len(joint.frequencies)):
        raise NothingToLearn(
            "No feature is left to learn from: the documents are empty, the functions give nothing for them, or "
            "min_count is too high. Check the text column and the features."
        )
    return Design(dataset, weighted(features, members, len(rows)), joint, candidates, store)
