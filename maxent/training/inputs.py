"""Rows of an extraction as numbers."""

from maxent.features.fitting import FittedFeatures
from maxent.kernels.jit import Array
from maxent.model.scorer import Inputs


def inputs_of(
    features: FittedFeatures, joint: FittedFeatures | None, candidates: Array | None, rows: Array, threads: int
) -> Inputs:
    matrix, evidence = features.matrix(rows, threads)
    if joint is None:
        return Inputs(matrix, evidence, None, candidates)
    shared, shared_evidence = joint.matrix(rows, threads)
    evidence |= shared_evidence.reshape(len(rows), joint.vectoriser.rows_each).any(axis=1)
    return Inputs(matrix, evidence, shared, candidates)
