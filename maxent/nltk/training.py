"""Our solvers' steps, under NLTK's rules for stopping."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from maxent.errors import BadValue
from maxent.kernels.jit import Array
from maxent.kernels.pairs import Pairs
from maxent.kernels.sparse import SparseRows
from maxent.nltk.cutoffs import Cutoffs, Score
from maxent.nltk.encodings import Index, Token, by_precedence, joint_rows
from maxent.nltk.trace import Trace
from maxent.solvers.blocks import Block
from maxent.solvers.choice import named_solver
from maxent.solvers.penalty import Penalty
from maxent.solvers.problem import Point, Problem

# NLTK has no test of convergence. Past this one, its remaining iterations would change nothing that can be seen.
_TOL = 1e-10


def trained_weights(
    tokens: Sequence[Token], encoding: Any, index: Index | None, solver: str, l2: float, cutoffs: Cutoffs, trace: Trace
) -> Array:
    """In the encoding's order and, as NLTK keeps them, in base 2."""
    codes = {label: code for code, label in enumerate(encoding.labels())}
    try:
        truth = np.array([codes[label] for _, label in tokens], np.int64)
    except KeyError as error:
        raise BadValue(f"Unexpected label {error}. Add it to the labels, which are {list(codes)}.") from None
    featuresets, ones = [featureset for featureset, _ in tokens], np.ones(len(tokens))
    if index:
        block, pairs = Block(index.rows(featuresets), truth, ones), index.pairs
    else:
        nothing = SparseRows(np.zeros(len(tokens) + 1, np.int64), np.empty(0, np.uint32), np.empty(0), 0)
        block, pairs = Block(nothing, truth, ones, joint_rows(encoding, featuresets)), Pairs(0, len(codes))
    problem = Problem(block, pairs, Penalty(0.0, l2), block.joint_size, _TOL)
    weights = np.zeros(encoding.length())
    natural = _iterate(problem, block, solver, cutoffs, trace, np.array(by_precedence(list(codes))))
    weights[index.features if index else slice(None)] = natural / math.log(2)
    return weights


def _iterate(problem: Problem, block: Block, solver_name: str, cutoffs: Cutoffs, trace: Trace, order: Array) -> Array:
    """Unlike our own loop, this goes on when the labels are separated: NLTK's users set the number of iterations."""
    solver = named_solver(solver_name)
    if complaint := solver.complaint(problem):
        raise BadValue(f"The algorithm '{solver_name}' {complaint}.")

    def score_at(point: Point) -> Score | None:
        if not (trace.shows_scores or cutoffs.need_scores):
            return None
        probabilities = block.probabilities(problem.pairs, point.weights, point.stamp)
        right = probabilities.take(block.true_cells(problem.pairs.labels))
        chosen = order[probabilities.take(order, axis=1).argmax(axis=1)]
        return Score(math.log(right.mean()), float((chosen == block.truth).mean()))

    # NLTK's own algorithms count the starting weights as the first iteration.
    updates = cutoffs.max_iter if solver_name == "lbfgs" else max(cutoffs.max_iter - 1, 1)
    point = problem.at(np.zeros(problem.size))
    steps, score = solver.steps(problem, point.weights), score_at(point)
    trace.begin(cutoffs.max_iter)
    try:
        for iteration in range(1, updates + 1):
            if point.distance <= problem.tol or (step := next(steps, None)) is None:
                break
            trace.row(iteration, score)
            point = step if isinstance(step, Point) else step.exact()
            previous, score = score, score_at(point)
            if score and cutoffs.reached(score, previous if iteration > 1 else None):
                break
    except KeyboardInterrupt:
        trace.interrupted()
    trace.row("Final", score)
    return point.weights
