"""Features fitted on some rows of a dataset, and any of its rows as numbers."""

from dataclasses import dataclass, replace

import numpy as np

from maxent.corpus.messages import listed
from maxent.errors import MaxentError
from maxent.features.custom import Candidates, JointFeature
from maxent.features.fitting import FittedFeatures, Memberships, Selection, frequent_features, selected, weighted
from maxent.features.function import Function
from maxent.kernels.jit import Array
from maxent.kernels.pairs import Pairs
from maxent.kernels.sparse import offsets
from maxent.model.scorer import Inputs, Scorer
from maxent.settings import Settings
from maxent.training.dataset import Dataset
from maxent.training.defaults import default_features


class NothingToLearn(MaxentError):
    pass


@dataclass(frozen=True, eq=False)
class Design:
    dataset: Dataset
    features: FittedFeatures
    joint: FittedFeatures | None
    candidates: Candidates | None

    def inputs(self, rows: Array, threads: int) -> Inputs:
        matrix, evidence = self.features.matrix(rows, threads)
        joint = None
        if self.joint:
            joint, joint_evidence = self.joint.matrix(rows, threads)
            evidence |= joint_evidence.reshape(len(rows), -1).any(axis=1)
        return Inputs(
            matrix, evidence, joint, self.dataset.candidate_mask(self.candidates)[rows] if self.candidates else None
        )

    def scorer(self, pairs: Pairs, weights: Array) -> Scorer:
        joint = self.joint.vectoriser if self.joint else None
        return Scorer(self.features.vectoriser, pairs, weights.astype(np.float32), joint, self.candidates)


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
    features = frequent_features(dataset.extraction, crossed, rows, settings.weighting, settings.bias)
    members = memberships(dataset, rows)
    if settings.select:
        features = selected(features, members, Selection(settings.select.by, settings.select.keep))
    joint = frequent_features(dataset.joint_extraction, shared, rows, "count", False) if shared else None
    if not len(features.numbers) and not (joint and len(joint.numbers)):
        raise NothingToLearn(
            "No feature is left to learn from: the documents are empty, the functions give nothing for them, or "
            "min_count is too high. Check the text column and the features."
        )
    return Design(dataset, weighted(features, members, len(rows)), joint, candidates)
