"""Whether features separate the labels, completely or in part, so that with no penalty F has no finite optimum.

A direction d gives row i the margin m_ik = d·(f(x_i, y_i) − f(x_i, k)) over each other label k that it may take. F
falls for ever along d just when no margin is negative and some are positive. Such a direction of recession is a zero of

    φ(d) = ½·Σ_ik min(m_ik, 0)² + ½·(1 − Σ_ik m_ik)²

which is convex, and is minimised by the same passes over the rows as F, wherever they are kept. With soft labels,
f(x_i, y_i) is a mean over the row's labels, and each of those has a margin too.
"""

import operator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from maxent._util.threads import stop_if_abandoned
from maxent._util.types import Array
from maxent.linear.weights import Pairs
from maxent.solvers.examples import Examples, add_each
from maxent.solvers.methods.newton_cg import NewtonCG
from maxent.solvers.objective import Point, Problem

# Chosen on random tables whose answer a linear program gave. Most take under ten steps, but those that are barely
# separated take hundreds, which only a small problem can afford: steps × products in a pass stay within the budget.
_NEWTON = NewtonCG(inner_steps=100, loose_steps=0, forcing=1e-4)
_FEWEST_STEPS, _MOST_STEPS, _BUDGET = 30, 1000, 10**8
# φ has reached its minimum when a step lowers it by less than this share, and is worth a test below this value.
_LEVEL, _NEARLY_ZERO = 1e-9, 1e-12
# A margin counts as 0 within the first share of the size of its terms, and as positive above the second.
_TIED, _CLEAR = 1e-11, 1e-8
# Parts of a direction that should be 0 are left as rounding errors. It is tried without those below each of these
# shares of its largest part.
_NEGLIGIBLE = (1e-4, 1e-8, 1e-12)


def is_separated(problem: Problem) -> bool:
    """Return whether a direction of recession is found. Each is checked on every row, so True is never a guess."""
    if _has_one_sided_predicate(problem):
        return True
    search = _Violations(problem.rows, problem.pairs, problem.penalty, problem.n_joint, threads=problem.threads)
    steps, previous = min(max(_BUDGET // problem.map_reduce(_products_in_a_pass), _FEWEST_STEPS), _MOST_STEPS), np.inf
    for point in islice(_NEWTON.steps(search, np.zeros(problem.size)), steps):
        stop_if_abandoned()
        if point.objective < _NEARLY_ZERO and _recedes(search, point.weights):
            return True
        if point.objective > (1 - _LEVEL) * previous:
            break
        previous = point.objective
    return False


def _products_in_a_pass(examples: Examples, pairs: Pairs) -> int:
    joint = 0 if examples.joint is None else len(examples.joint.values)
    return (len(examples.matrix.values) + len(examples)) * pairs.n_labels + joint


def _has_one_sided_predicate(problem: Problem) -> bool:
    """Return whether a predicate of one sign never occurs with some label. That settles most text at once."""
    sums, sizes, _ = problem.moments[: problem.pairs.n_predicates].T
    one_signed, n_labels = (np.abs(sums) == sizes) & (sizes > 0), problem.pairs.n_labels
    tables = (
        problem.rows.map_reduce(count, n_labels, combine=operator.add)
        for count in (Examples.seen_pairs, _candidate_pairs)
    )
    seen, possible = (np.diff(table.tocsr().indptr) for table in tables)
    return bool((one_signed & (seen < np.where(possible > 0, possible, n_labels))).any())


def _candidate_pairs(examples: Examples, n_labels: int) -> Any:
    """Return pairs as `Examples.seen_pairs` does, for the labels that rows may take. It is empty without candidates."""
    from scipy.sparse import csr_array

    if examples.candidates is None:
        return csr_array((examples.matrix.n_columns, n_labels))
    return abs(examples.matrix.to_scipy()).T @ csr_array(examples.candidates * examples.row_weights[:, None])


@dataclass(frozen=True, eq=False)
class _Violations(Problem):
    """The problem of minimising φ in place of F."""

    @cached_property
    def _total_slopes(self) -> Array:
        """The gradient of Σ m_ik."""
        slopes: Array = self.map_reduce(_total_margin_slopes)
        return slopes

    def at(self, weights: Array) -> Point:
        squares, gradient = self.rows.map_reduce(_violations, self.pairs, weights, combine=add_each)
        shortfall = 1 - self.dot(self._total_slopes, weights)
        value = (squares + shortfall**2) / 2
        return Point(weights, value, None, value, gradient - shortfall * self._total_slopes, 0)

    def hessian_vector_product(self, point: Point, direction: Array) -> Array:
        product: Array = self.map_reduce(_violation_hessian_product, point.weights, direction)
        product += self.dot(self._total_slopes, direction) * self._total_slopes
        return product


def _recedes(problem: Problem, direction: Array) -> bool:
    effects = np.abs(direction) / np.sqrt(problem.preconditioner)
    for share in _NEGLIGIBLE:
        negative, positive = problem.map_reduce(_count_signs, np.where(effects > share * effects.max(), direction, 0))
        if positive and not negative:
            return True
    return False


def _rivals(examples: Examples, n_labels: int) -> Array:
    """Mark, as rows × labels, where a row that counts has a margin."""
    rivals: Array = (examples.shares(n_labels) < 1) & (examples.row_weights > 0)[:, None]
    return rivals if examples.candidates is None else rivals & examples.candidates


def _margins(examples: Examples, pairs: Pairs, direction: Array) -> Array:
    """Return m_ik as rows × labels, or 0 where there is none."""
    scores = examples.scores(pairs, direction)
    return np.where(
        _rivals(examples, pairs.n_labels), examples.loss.true_scores(scores, examples.y)[:, None] - scores, 0
    )


def _margin_slopes(examples: Examples, pairs: Pairs, factors: Array) -> Array:
    """Return the gradient of Σ factors_ik·m_ik, for factors that are 0 where there is no margin."""
    return examples.counts(pairs, examples.shares(pairs.n_labels) * factors.sum(axis=1, keepdims=True) - factors)


def _total_margin_slopes(examples: Examples, pairs: Pairs) -> Array:
    return _margin_slopes(examples, pairs, _rivals(examples, pairs.n_labels).astype(np.float64))


def _violations(examples: Examples, pairs: Pairs, direction: Array) -> tuple[float, Array]:
    """Return Σ min(m_ik, 0)², and the gradient of half of it."""
    violations = np.minimum(_margins(examples, pairs, direction), 0)
    return float(np.square(violations).sum()), _margin_slopes(examples, pairs, violations)


def _violation_hessian_product(examples: Examples, pairs: Pairs, at: Array, direction: Array) -> Array:
    return _margin_slopes(examples, pairs, _margins(examples, pairs, direction) * (_margins(examples, pairs, at) <= 0))


def _count_signs(examples: Examples, pairs: Pairs, direction: Array) -> Array:
    """Return how many margins are negative, and how many positive. Each is judged by the size of its own terms, so that
    one outlying row cannot make the others look like ties."""
    joint = None if examples.joint is None else examples.joint.with_values(np.abs(examples.joint.values))
    absolute = replace(examples, matrix=examples.matrix.with_values(np.abs(examples.matrix.values)), joint=joint)
    sizes, margins = absolute.scores(pairs, np.abs(direction)), _margins(examples, pairs, direction)
    sizes += examples.loss.true_scores(sizes, examples.y)[:, None]
    return np.array([np.count_nonzero(margins < -_TIED * sizes), np.count_nonzero(margins > _CLEAR * sizes)])
