"""Under L1 most weights stay 0: iterate on those that may move, and check the rest between rounds."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from maxent._util.types import Array
from maxent.linear.weights import Pairs
from maxent.solvers.examples import Examples
from maxent.solvers.objective import LazyPoint, Point, Problem
from maxent.solvers.presolve import keep_columns

# A round ends when its own distance is this share of the whole problem's at its start.
_ROUND_GAIN = 0.04
_LEAST_NEWCOMERS = 4000
_SHORT_ROW = 40


def working_set_steps(
    problem: Problem, start: Array, steps: Callable[[Problem, Point], Iterator[Point]]
) -> Iterator[Point | LazyPoint]:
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
    """The non-zero weights, and the zeros under most pressure: at most as many again."""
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
    owners, members = pairs.locate(positions[: len(positions) - problem.joint_size])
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
    """On short rows half the time goes to mispredicting where each ends, unless it is as long as the one before."""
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
