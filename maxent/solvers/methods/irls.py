"""Newton's method, as iteratively reweighted least squares."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from maxent._util.types import Array
from maxent.linear.weights import Pairs
from maxent.solvers.examples import Examples
from maxent.solvers.line_search import wolfe_search
from maxent.solvers.objective import Point, Problem
from maxent.solvers.solver import SOLVERS, Solver, few_weights, smooth

_CELLS_AT_ONCE = 2**22


@SOLVERS.register
@dataclass(frozen=True)
class IRLS(Solver):
    """Exact Newton steps, each a weighted least-squares fit. Few steps; for up to some thousands of weights."""

    name = "irls"
    needs = (smooth, few_weights)

    def steps(self, problem: Problem, start: Array) -> Iterator[Point]:
        point = problem.at(start)
        while found := wolfe_search(problem, point, _newton_direction(problem, point)):
            point = found[0]
            yield point


def _newton_direction(problem: Problem, point: Point) -> Array:
    from scipy.linalg import LinAlgError, cho_factor, cho_solve

    hessian = problem.map_reduce(_normal_matrix, point.weights, point.stamp)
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


def _normal_matrix(examples: Examples, pairs: Pairs, weights: Array, stamp: int) -> Array:
    """Return the Hessian Σ_i s_i·Cov_{k ~ p_i}(f(x_i, k)), which for two labels is Xᵀ·diag(s·p·(1 − p))·X."""
    from scipy.sparse import csr_array

    probabilities, size, n_labels = examples.probabilities(pairs, weights, stamp), len(weights), pairs.n_labels
    matrix, hessian = examples.matrix.to_scipy(), np.zeros((size, size))
    joint = None if examples.joint is None else examples.joint.to_scipy()
    step = max(_CELLS_AT_ONCE // (n_labels * max(size, 1)), 256)
    for first in range(0, len(examples), step):
        rows = slice(first, first + step)
        shares, row_weights = probabilities[rows], examples.row_weights[rows]
        design = _design(
            matrix[rows], pairs, None if joint is None else joint[first * n_labels : (first + step) * n_labels]
        )
        if design.nnz > 0.02 * design.shape[0] * size:
            design = design.toarray()
        cells = np.arange(shares.size)
        means = csr_array((shares.ravel(), (cells // n_labels, cells))) @ design
        hessian += design.T @ (design * (shares * row_weights[:, None]).reshape(-1, 1))
        hessian -= means.T @ (means * row_weights[:, None])
    return hessian


def _design(matrix: Any, pairs: Pairs, joint: Any) -> Any:
    """Return the design matrix, with f_j(x_i, k) in row i·labels + k and column j."""
    from scipy.sparse import csr_array, hstack

    spread = matrix[:, pairs.repeat(np.arange(pairs.n_predicates))].tocoo()
    cells = spread.row.astype(np.int64) * pairs.n_labels + pairs.label_of_each()[spread.col]
    design = csr_array((spread.data, (cells, spread.col)), shape=(matrix.shape[0] * pairs.n_labels, pairs.size))
    return design if joint is None else hstack([design, joint], format="csr")
