"""Newton's method, as iteratively reweighted least squares."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from maxent.kernels.jit import Array
from maxent.kernels.pairs import Pairs
from maxent.solvers import needs
from maxent.solvers.blocks import Block
from maxent.solvers.line_search import wolfe_search
from maxent.solvers.problem import Point, Problem
from maxent.solvers.registry import Solver, register

_CELLS_AT_ONCE = 2**22


@register
@dataclass(frozen=True)
class ReweightedLeastSquares(Solver):
    """Exact Newton steps, each a weighted least-squares fit. Few steps; for up to some thousands of weights."""

    name = "irls"
    needs = (needs.smooth, needs.few_weights)

    def steps(self, problem: Problem, start: Array) -> Iterator[Point]:
        point = problem.at(start)
        while found := wolfe_search(problem, point, _newton_direction(problem, point)):
            point = found[0]
            yield point


def _newton_direction(problem: Problem, point: Point) -> Array:
    from scipy.linalg import LinAlgError, cho_factor, cho_solve

    hessian = problem.total(_normal_matrix, point.weights, point.stamp)
    diagonal = hessian.diagonal() + problem.penalty.precision
    # With no penalty, shifts of all labels' weights and collinear columns make it singular. A trace of ridge picks
    # one of the equally good steps.
    for ridge in (1e-11, 1e-8, 1e-4, 1.0):
        np.fill_diagonal(hessian, np.where(diagonal > 0, diagonal * (1 + ridge), 1))
        try:
            return np.asarray(cho_solve(cho_factor(hessian, check_finite=False), -point.gradient, check_finite=False))
        except LinAlgError:
            continue
    return -point.gradient


def _normal_matrix(block: Block, pairs: Pairs, weights: Array, stamp: int) -> Array:
    """Σ_i s_i·Cov_{k ~ p_i}(f(x_i, k)), which for two labels is Xᵀ·diag(s·p·(1 − p))·X."""
    from scipy.sparse import csr_array

    probabilities, size, labels = block.probabilities(pairs, weights, stamp), len(weights), pairs.labels
    matrix, hessian = block.matrix.to_scipy(), np.zeros((size, size))
    joint = None if block.joint is None else block.joint.to_scipy()
    step = max(_CELLS_AT_ONCE // (labels * max(size, 1)), 256)
    for first in range(0, len(block), step):
        rows = slice(first, first + step)
        shares, row_weights = probabilities[rows], block.row_weights[rows]
        design = _design(
            matrix[rows], pairs, None if joint is None else joint[first * labels : (first + step) * labels]
        )
        if design.nnz > 0.02 * design.shape[0] * size:
            design = design.toarray()
        cells = np.arange(shares.size)
        means = csr_array((shares.ravel(), (cells // labels, cells))) @ design
        hessian += design.T @ (design * (shares * row_weights[:, None]).reshape(-1, 1))
        hessian -= means.T @ (means * row_weights[:, None])
    return hessian


def _design(matrix: Any, pairs: Pairs, joint: Any) -> Any:
    """f_j(x_i, k) in row i·labels + k and column j."""
    from scipy.sparse import csr_array, hstack

    spread = matrix[:, pairs.repeat(np.arange(pairs.predicates))].tocoo()
    cells = spread.row.astype(np.int64) * pairs.labels + pairs.label_of_each()[spread.col]
    design = csr_array((spread.data, (cells, spread.col)), shape=(matrix.shape[0] * pairs.labels, pairs.size))
    return design if joint is None else hstack([design, joint], format="csr")
