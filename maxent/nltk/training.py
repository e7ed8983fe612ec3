"""Our solvers' steps, under NLTK's rules for stopping and with its table of progress."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from maxent._util.threads import until_interrupted
from maxent._util.types import Array
from maxent.errors import BadValue
from maxent.linear.sparse import SparseRows
from maxent.linear.weights import Pairs
from maxent.nltk.encodings import Index, Token, by_precedence, joint_rows
from maxent.solvers.examples import Examples
from maxent.solvers.minimize import named_solver
from maxent.solvers.objective import Penalty, Point, Problem

# NLTK has no test of convergence. Past this one, its remaining iterations would change nothing that can be seen.
_TOL = 1e-10


class Score(NamedTuple):
    """The two figures by which NLTK follows training."""

    log_likelihood: float
    """As NLTK defines it: the logarithm of the true labels' mean probability."""
    accuracy: float


@dataclass(frozen=True)
class Cutoffs:
    """The conditions under which NLTK stops training."""

    max_iter: int = 100
    min_ll: float | None = None
    min_lldelta: float | None = None
    max_acc: float | None = None
    min_accdelta: float | None = None

    @property
    def need_scores(self) -> bool:
        """Whether any cutoff depends on the likelihood or the accuracy."""
        return any(each is not None for each in (self.min_ll, self.min_lldelta, self.max_acc, self.min_accdelta))

    def reached(self, score: Score, previous: Score | None) -> bool:
        """Return whether to stop. `previous` is None after the first update, whose gain NLTK does not judge."""
        if self.min_ll is not None and score.log_likelihood >= -abs(self.min_ll):
            return True
        if self.max_acc is not None and score.accuracy >= self.max_acc:
            return True
        return previous is not None and any(
            least is not None and new - old <= abs(least)
            for least, new, old in zip((self.min_lldelta, self.min_accdelta), score, previous, strict=True)
        )


def trained_weights(
    tokens: Sequence[Token], encoding: Any, index: Index | None, solver: str, l2: float, cutoffs: Cutoffs, trace: int
) -> Array:
    """Train, and return the weights in the encoding's order and, as NLTK keeps them, in base 2."""
    codes = {label: code for code, label in enumerate(encoding.labels())}
    try:
        y = np.array([codes[label] for _, label in tokens], np.int64)
    except KeyError as error:
        raise BadValue(f"Unexpected label {error}. Add it to the labels, which are {list(codes)}.") from None
    featuresets, ones = [featureset for featureset, _ in tokens], np.ones(len(tokens))
    if index:
        examples, pairs = Examples(index.rows(featuresets), y=y, row_weights=ones), index.pairs
    else:
        nothing = SparseRows(np.zeros(len(tokens) + 1, np.int64), np.empty(0, np.uint32), np.empty(0), 0)
        examples = Examples(nothing, joint_rows(encoding, featuresets), y=y, row_weights=ones)
        pairs = Pairs(0, len(codes))
    problem = Problem(examples, pairs, Penalty(0.0, l2), examples.n_joint, _TOL)
    weights = np.zeros(encoding.length())
    natural = _iterate(problem, examples, solver, cutoffs, trace, np.array(by_precedence(list(codes))))
    weights[index.features if index else slice(None)] = natural / math.log(2)
    return weights


def _iterate(
    problem: Problem, examples: Examples, solver_name: str, cutoffs: Cutoffs, trace: int, order: Array
) -> Array:
    """Take a solver's steps. Unlike our own loop, this goes on when labels are separated, as NLTK's users expect."""
    solver = named_solver(solver_name)
    if complaint := solver.complaint(problem):
        raise BadValue(f"The algorithm '{solver_name}' {complaint}.")

    def score_at(point: Point) -> Score | None:
        if not (trace > 2 or cutoffs.need_scores):
            return None
        probabilities = examples.probabilities(problem.pairs, point.weights, point.stamp)
        chosen = order[probabilities.take(order, axis=1).argmax(axis=1)]
        return Score(
            math.log(examples.loss.true_scores(probabilities, examples.y).mean()), float((chosen == examples.y).mean())
        )

    point = problem.at(np.zeros(problem.size))
    steps, score = solver.steps(problem, point.weights), score_at(point)

    def show(iteration: int | str) -> None:
        if score and trace > 2:
            print(f"{iteration:>14}{score.log_likelihood:18.5f}{score.accuracy:13.3f}")

    def run() -> Point:
        nonlocal point, score
        # NLTK's own algorithms count the starting weights as the first iteration.
        for iteration in range(1, 1 + (cutoffs.max_iter if solver_name == "lbfgs" else max(cutoffs.max_iter - 1, 1))):
            if point.relative_gap <= problem.tol or (step := next(steps, None)) is None:
                break
            show(iteration)
            point = step if isinstance(step, Point) else step.exact()
            previous, score = score, score_at(point)
            if score and cutoffs.reached(score, previous if iteration > 1 else None):
                break
        return point

    def best_so_far() -> Point:
        print("      Training stopped: keyboard interrupt")
        return point

    if trace > 0:
        print(f"  ==> Training ({cutoffs.max_iter} iterations)")
    if trace > 2:
        print(f"\n{'Iteration':>15}{'Log Likelihood':>18}{'Accuracy':>12}\n{'-' * 39:>45}")
    weights = until_interrupted(run, best_so_far).weights
    show("Final")
    return weights
