"""Smaller problems with the same optimum.

Under a spherical L2 penalty, the predicates that occur in only one row act together as one column of value √Σv².
Most n-grams occur once, so folding them often leaves a third of the weights. Under L1 most weights stay 0, so a solver
iterates on a working set of those that may move, and checks the rest between rounds.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from maxent._util.threads import parallel_map
from maxent._util.types import Array
from maxent.kernels.intrinsics import choose
from maxent.kernels.jit import kernel
from maxent.kernels.simd import LANES, load, splat, store
from maxent.linear.sparse import SparseRows
from maxent.linear.weights import Pairs
from maxent.solvers.examples import Examples
from maxent.solvers.objective import LazyPoint, Point, Problem, pieces

_LEFT_OUT = 2**32 - 1
# A round ends when its own relative gap is this share of the whole problem's at its start. On 1,000 and 8,000 training
# rows of six corpora, half or twice that share, or the number of weights that join at once, was no quicker.
_ROUND_GAIN = 0.04
_LEAST_NEWCOMERS = 4000
_SHORT_ROW = 40


@kernel
def _count_uses(indices: Array, uses: Array) -> None:
    for p in range(len(indices)):
        uses[indices[p]] = min(uses[indices[p]] + 1, 2)


@kernel
def _renumber(
    indptr: Array, indices: Array, values: Array, numbers: Array, new_indptr: Array, new_indices: Array,
    new_values: Array,
) -> None:  # fmt: skip
    kept = np.uint64(0)
    for i in range(len(indptr) - 1):
        for p in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
            new_indices[kept], new_values[kept] = numbers[indices[p]], values[p]
            kept += np.uint64(numbers[indices[p]] != _LEFT_OUT)
        new_indptr[i + 1] = kept


def keep_columns(matrix: SparseRows, columns: Array) -> SparseRows:
    """Return a matrix with only these columns, renumbered in the order given."""
    numbers = np.full(matrix.n_columns, _LEFT_OUT, np.uint32)
    numbers[columns] = np.arange(len(columns))
    indptr, room = np.zeros_like(matrix.indptr), len(matrix.values) + 1
    indices, values = np.empty(room, np.uint32), np.empty(room, matrix.values.dtype)
    _renumber(*matrix.arrays, numbers, indptr, indices, values)
    return SparseRows(indptr, indices[: indptr[-1]], values[: indptr[-1]], len(columns))


@kernel
def _fold(
    indptr: Array, indices: Array, values: Array, sources: Array, shares: Array, shared: int, inverse_lengths: Array,
    new_indptr: Array, new_indices: Array, new_values: Array,
) -> None:  # fmt: skip
    """Write the folded matrix, and complete `sources`, in which row i's lone columns become column shared + i.

    It and `shares` end in a spare cell, which takes the writes for shared columns, so that the loop has no branch.
    """
    kept, spare = np.uint64(0), len(sources) - 1
    for i in range(len(indptr) - 1):
        squares = 0.0
        for p in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
            source, value = sources[indices[p]], np.float64(values[p])
            lone = source == _LEFT_OUT
            new_indices[kept], new_values[kept] = source, value
            kept += np.uint64(not lone)
            cell = np.uint64(choose(lone, indices[p], spare))
            sources[cell], shares[cell] = shared + i, value
            squares += value * value * lone
        length = math.sqrt(squares)
        new_indices[kept], new_values[kept] = shared + i, length
        inverse_lengths[shared + i] = 1 / length if length > 0 else 0
        kept += np.uint64(length > 0)
        new_indptr[i + 1] = kept


@kernel
def _unfold(folded: Array, width: int, sources: Array, shares: Array, inverse_lengths: Array, weights: Array) -> None:
    for j in range(len(sources)):
        if sources[j] != _LEFT_OUT:
            source, share = np.int64(sources[j]) * width, splat(shares[j] * inverse_lengths[sources[j]], weights)
            for k in range(0, width, LANES):
                store(weights, j * width + k, width - k, share * load(folded, source + k, width - k))


def presolve(problem: Problem) -> tuple[Problem, Callable[[Array], Array]] | None:
    """Fold the columns that occur in one row alone. Return the smaller problem, and the way back to the weights of
    this one; or None where folding would change the optimum or save too little."""
    rows, pairs = problem.rows, problem.pairs
    if not (isinstance(rows, Examples) and problem.penalty.spherical and pairs.starts is None and pairs.width > 1):
        return None
    matrix = rows.matrix
    if matrix.n_columns < 4 * len(matrix):
        return None
    uses = np.zeros(matrix.n_columns, np.uint8)
    _count_uses(matrix.indices, uses)
    shared = np.flatnonzero(uses > 1)
    if len(shared) + len(matrix) > 0.7 * matrix.n_columns:
        return None
    # For each column, the folded column from which it takes its weights, and its part in that.
    sources, shares = np.full(matrix.n_columns + 1, _LEFT_OUT, np.uint32), np.ones(matrix.n_columns + 1)
    sources[shared] = np.arange(len(shared))
    indptr, room = np.zeros_like(matrix.indptr), len(matrix.values) + 1
    # Values stay in float64, so that the folded column is exact and the gap holds for the original matrix.
    indices, values, inverse_lengths = np.empty(room, np.uint32), np.empty(room), np.ones(len(shared) + len(matrix))
    _fold(*matrix.arrays, sources, shares, len(shared), inverse_lengths, indptr, indices, values)

    def unfold(folded: Array) -> Array:
        weights, width = np.zeros(problem.size), pairs.width

        def write(part: slice) -> None:
            _unfold(folded, width, sources[:-1][part], shares[part], inverse_lengths, weights[part.start * width :])

        parallel_map(write, pieces(matrix.n_columns), problem.threads)
        weights[pairs.size :] = folded[len(folded) - problem.n_joint :]
        return weights

    smaller = replace(
        rows, matrix=SparseRows(indptr, indices[: indptr[-1]], values[: indptr[-1]], len(inverse_lengths))
    )
    return replace(problem, rows=smaller, pairs=replace(pairs, n_predicates=len(inverse_lengths))), unfold


def working_set_steps(
    problem: Problem, start: Array, steps: Callable[[Problem, Point], Iterator[Point]]
) -> Iterator[Point | LazyPoint]:
    """Run a solver's `steps` in rounds, each on the weights that are not 0 or are likely to leave it."""
    point = problem.at(start)
    while True:
        chosen = _may_move(problem, point)
        part = _restricted(problem, chosen)
        lift = partial(_lift, problem, chosen)
        goal = max(_ROUND_GAIN * point.relative_gap, 0.5 * problem.tol)
        latest = None
        for latest in steps(part, replace(point, weights=point.weights[chosen], gradient=point.gradient[chosen])):
            if part is problem:
                yield latest
            elif latest.relative_gap <= goal:
                break
            else:
                yield LazyPoint(latest.objective, max(latest.relative_gap, 1.01 * problem.tol), partial(lift, latest))
        if latest is None:
            return
        point = lift(latest)
        yield point


def _may_move(problem: Problem, point: Point) -> Array:
    """Mark the non-zero weights, and the zeros with the steepest gradient: at most as many again."""
    chosen: Array = point.weights != 0
    if problem.size <= _LEAST_NEWCOMERS:
        return np.ones_like(chosen)
    # Zeros just short of l1 come in too, as they are the ones most likely to cross it during the round.
    pressed = np.flatnonzero((np.abs(point.gradient) > 0.8 * problem.penalty.l1) & ~chosen)
    room = max(int(np.count_nonzero(chosen)), _LEAST_NEWCOMERS)
    if len(pressed) > room:
        pressed = pressed[np.argpartition(-np.abs(point.gradient[pressed]), room)[:room]]
    chosen[pressed] = True
    chosen[problem.pairs.size :] = True
    if problem.penalty.centres is not None:
        chosen |= problem.penalty.centres != 0
    return chosen


def _restricted(problem: Problem, chosen: Array) -> Problem:
    if chosen.all():
        return problem
    positions, rows, pairs = np.flatnonzero(chosen), problem.rows, problem.pairs
    owners, members = pairs.locate(positions[: len(positions) - problem.n_joint])
    used = owners[np.diff(owners, prepend=-1) > 0] if isinstance(rows, Examples) else np.arange(pairs.n_predicates)
    if pairs.starts is None and len(owners) == len(used) * pairs.width:
        pairs = replace(pairs, n_predicates=len(used))
    else:
        pairs = Pairs(
            len(used),
            pairs.n_labels,
            0,
            np.append(np.searchsorted(owners, used), len(owners)),
            members.astype(np.uint32),
        )
    if isinstance(rows, Examples):
        rows = _shortest_first(replace(rows, matrix=keep_columns(rows.matrix, used)))
    moments = np.concatenate([problem.moments[used], problem.moments[problem.pairs.n_predicates :]])
    return replace(problem, rows=rows, pairs=pairs, penalty=problem.penalty.only(positions), known_moments=moments)


def _shortest_first(examples: Examples) -> Examples:
    """Sort short rows by length, or half the time would go to mispredicting where each ends."""
    if examples.joint is not None or len(examples.matrix.values) > _SHORT_ROW * len(examples):
        return examples
    order = np.argsort(np.minimum(np.diff(examples.matrix.indptr), 255).astype(np.uint8), kind="stable")
    candidates = None if examples.candidates is None else examples.candidates[order]
    return replace(
        examples, matrix=examples.matrix.take(order), y=examples.y[order], row_weights=examples.row_weights[order],
        candidates=candidates,
    )  # fmt: skip


def _lift(problem: Problem, chosen: Array, point: Point) -> Point:
    weights = np.zeros(problem.size)
    weights[chosen] = point.weights
    return problem.at(weights)
