"""Proximal Newton steps by coordinate descent, as in newGLMNET (Yuan, Ho and Lin 2012)."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from maxent._util.types import Array
from maxent.kernels.jit import kernel
from maxent.linear.sparse import SparseRows
from maxent.linear.weights import add_row
from maxent.solvers.examples import Examples
from maxent.solvers.line_search import TRIALS, decreases
from maxent.solvers.methods.dual.sweep import shuffle
from maxent.solvers.objective import LazyPoint, Point, Problem
from maxent.solvers.presolve import working_set_steps
from maxent.solvers.solver import SOLVERS, Solver, log_loss, one_weight_a_column

# A step's passes end when the violations of its optimum are down to this share of those at its start. On the training
# rows of three corpora, a third of it was slower. A weight at 0 rests if its slope is within the last share of l1.
_FORCING, _MOST_PASSES, _RESTING = 0.3, 100, 0.9


@kernel
def _descend(
    indptr: Array, rows: Array, values: Array, curvatures: Array, gradient: Array, precisions: Array, l1: float,
    start: Array, seed: np.uint64, weights: Array, changes: Array, diagonal: Array, active: Array,
) -> None:  # fmt: skip
    """Move `weights` from `start` towards the minimum of the quadratic model there plus the L1 term.

    The matrix is by column. `changes` begins as zeros, and follows each row's score. The last two are scratch.
    """
    size, enough = len(weights), 0.0
    for j in range(size):
        square = 1e-12 + precisions[j]
        for p in range(np.uint64(indptr[j]), np.uint64(indptr[j + 1])):
            square += curvatures[rows[p]] * values[p] * values[p]
        diagonal[j], active[j] = square, j
    for number in range(_MOST_PASSES):
        seed, violations, kept = shuffle(active[:size], seed), 0.0, 0
        for position in range(size):
            j = active[position]
            slope, weight = gradient[j] + precisions[j] * (weights[j] - start[j]), weights[j]
            for p in range(np.uint64(indptr[j]), np.uint64(indptr[j + 1])):
                slope += curvatures[rows[p]] * changes[rows[p]] * values[p]
            step = -min(max(weight, (slope - l1) / diagonal[j]), (slope + l1) / diagonal[j])
            violations += abs(step) * diagonal[j]
            if step:
                weights[j] += step
                add_row(rows, values, indptr[j], indptr[j + 1], changes, step)
            # A weight that rests at 0 is left alone until the next step.
            active[kept] = j
            kept += weights[j] != 0 or abs(slope) > _RESTING * l1
        size, enough = kept, enough if number else _FORCING * violations
        if violations <= enough:
            break


@SOLVERS.register
@dataclass(frozen=True)
class Glmnet(Solver):
    """Newton steps that coordinate descent solves with the L1 term. For L1 with two labels and short texts."""

    name = "glmnet"
    needs = (one_weight_a_column, log_loss)

    def steps(self, problem: Problem, start: Array) -> Iterator[Point | LazyPoint]:
        if problem.penalty.l1:
            return working_set_steps(problem, start, self._steps)
        return self._steps(problem, problem.at(start))

    def _steps(self, problem: Problem, point: Point) -> Iterator[Point]:
        examples, penalty = problem.rows, problem.penalty
        assert isinstance(examples, Examples)
        columns = SparseRows.from_scipy(examples.matrix.to_scipy().T.tocsr())
        precisions, scratch = (
            np.full(problem.size, penalty.precision),
            (np.empty(problem.size), np.arange(problem.size)),
        )
        for seed in itertools.count(problem.seed * 1_000_003):
            probabilities = examples.probabilities(problem.pairs, point.weights, point.stamp)
            curvatures, wanted = probabilities[:, 0] * probabilities[:, 1] * examples.row_weights, point.weights.copy()
            _descend(
                *columns.arrays, curvatures, point.gradient, precisions, penalty.l1, point.weights,
                np.uint64(seed % 2**63), wanted, np.zeros(len(examples)), *scratch,
            )  # fmt: skip
            direction = wanted - point.weights
            gain = problem.dot(point.gradient, direction) + penalty.l1 * (np.abs(wanted) - np.abs(point.weights)).sum()
            for halvings in range(TRIALS if gain < 0 else 0):
                trial = problem.at(point.weights + 0.5**halvings * direction if halvings else wanted)
                if decreases(point, trial, 0.5**halvings * gain):
                    yield (point := trial)
                    break
            else:
                return
