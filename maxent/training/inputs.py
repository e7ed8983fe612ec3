"""Rows of an extraction as numbers."""

from maxent._util.types import Array
from maxent.features.fitting import FittedFeatures
from maxent.model.scorer import Inputs


def inputs_of(
    features: FittedFeatures, joint: FittedFeatures | None, candidates: Array | None, rows: Array, threads: int
) -> Inputs:
    return Inputs.of(features.matrix(rows, threads), joint.matrix(rows, threads) if joint else None, candidates)
