"""What a solver is, what it may need of a problem, and the solvers by name."""

from collections.abc import Callable, Iterator
from typing import ClassVar, TypeAlias

from maxent import limits
from maxent._util.registry import Registry
from maxent._util.types import Array
from maxent.solvers.examples import Examples
from maxent.solvers.objective import LazyPoint, Point, Problem

Need: TypeAlias = Callable[[Problem], str | None]


def smooth(problem: Problem) -> str | None:
    """Require an objective with no L1 term."""
    l1 = problem.penalty.l1
    return f"needs a smooth objective, but l1 is {l1:g}. Use 'owlqn', or set l1 to 0" if l1 else None


def one_weight_a_column(problem: Problem) -> str | None:
    """Require a logistic regression of two labels, with its rows in memory."""
    rows, pairs = problem.rows, problem.pairs
    is_plain = pairs.kind == "reference" and pairs.n_labels == 2 and not problem.n_joint
    if is_plain and isinstance(rows, Examples) and rows.in_memory:
        return None
    return "needs two labels in memory, with pairs: reference and no joint features. Use 'pss'"


def log_loss(problem: Problem) -> str | None:
    """Require the log loss."""
    return None if problem.has_log_loss else "needs the log loss. Use 'lbfgs' or 'newton-cg'"


def gaussian_prior(problem: Problem) -> str | None:
    """Require an l2 above 0."""
    return None if problem.penalty.l2 else "needs l2 above 0. Use 'lbfgs' or 'newton-cg', or set l2"


def non_negative(problem: Problem) -> str | None:
    """Require feature values from 0 up."""
    least = problem.rows.map_reduce(Examples.least_value, combine=min)
    return f"needs non-negative feature values, but one is {least:g}. Use 'lbfgs'" if least < 0 else None


def joint_in_memory(problem: Problem) -> str | None:
    """Require rows that are in memory, if they have joint features."""
    if not problem.n_joint or isinstance(problem.rows, Examples):
        return None
    return "cannot train joint features from disk or on a cluster. Use 'lbfgs' or 'newton-cg'"


def local_rows(problem: Problem) -> str | None:
    """Require rows that are on this machine."""
    if problem.rows.whole is not None:
        return None
    return "needs every row on this machine, not on a cluster. Use 'lbfgs' or 'newton-cg'"


def few_weights(problem: Problem) -> str | None:
    """Require few enough weights for a dense Hessian."""
    if problem.size <= limits.DENSE_WEIGHTS:
        return None
    return (
        f"holds a dense matrix with a row and a column for each weight: {8 * problem.size**2 / 2**30:,.1f} GB for "
        f"these {problem.size:,} weights, where the limit is {limits.DENSE_WEIGHTS:,}. Use 'lbfgs' or 'newton-cg'"
    )


class Solver:
    """A frozen dataclass that declares what it needs and yields steps. Its docstring's first line describes it."""

    name: ClassVar[str]
    needs: ClassVar[tuple[Need, ...]] = ()
    vectors: ClassVar[int] = 8
    """Roughly how many float64 arrays as long as the weights it holds at once."""
    follows_coordinates: ClassVar[bool] = False
    """Whether its steps are defined feature by feature, so that features may not be merged for it."""

    takes_float32: ClassVar[bool] = False
    """Whether it only reads `start`, so that float32 weights need not be widened for it."""

    def steps(self, problem: Problem, start: Array) -> Iterator[Point | LazyPoint]:
        """Yield ever better points. Ending means that the solver can do no better."""
        raise NotImplementedError

    def complaint(self, problem: Problem) -> str | None:
        """Return why the solver cannot take a problem, or None if it can."""
        return next(filter(None, (need(problem) for need in self.needs)), None)


SOLVERS = Registry[type[Solver]](f"{__package__}.methods")
