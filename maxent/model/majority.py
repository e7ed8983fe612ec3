"""The majority baseline of a trained model."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from maxent.data.documents import Documents
from maxent.evaluation.metrics import majority_answers

if TYPE_CHECKING:
    from maxent.model.model import Model


def with_majority(scores: Any, model: "Model", documents: Documents) -> Any:
    """Add the majority baseline to `scores`, which are those of `model` on `documents`, if the model can tell it."""
    if model.multilabel or not (counts := _label_counts(model)):
        return scores
    candidates = model.scorer.candidates
    mask = candidates.mask_of(documents) if candidates else None
    return scores.with_majority(majority_answers(counts, len(documents), mask))


def _label_counts(model: "Model") -> Sequence[float]:
    """A version 1 file has only totals with class weights in them. They serve if they look like plain counts of rows,
    and are not all equal, as balanced weights would make them."""
    if model.training.label_counts or model.recollection is None:
        return model.training.label_counts
    sizes = model.recollection.label_sizes.astype(np.float64)
    are_counts = (sizes % 1 == 0).all() and sizes.sum() == model.training.documents and np.ptp(sizes) > 0
    return sizes.tolist() if are_counts else ()
