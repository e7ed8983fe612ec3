"""What a solver may require of a problem. A need returns its complaint, or None when it is met."""

from collections.abc import Callable
from typing import TypeAlias

from maxent import limits
from maxent.solvers.blocks import Block
from maxent.solvers.problem import Problem

Need: TypeAlias = Callable[[Problem], str | None]


def smooth(problem: Problem) -> str | None:
    """no L1"""
    l1 = problem.penalty.l1
    return f"needs a smooth objective, but l1 is {l1:g}. Use 'owlqn', or set l1 to 0" if l1 else None


def gaussian_prior(problem: Problem) -> str | None:
    """l2 above 0"""
    return None if problem.penalty.l2 else "needs l2 above 0. Use 'lbfgs' or 'newton-cg', or set l2"


def non_negative(problem: Problem) -> str | None:
    """no negative values"""
    least = problem.rows.total(Block.least_value, combine=min)
    return f"needs non-negative feature values, but one is {least:g}. Use 'lbfgs'" if least < 0 else None


def no_joint_features(problem: Problem) -> str | None:
    """no joint features"""
    return "cannot train joint features. Use 'lbfgs' or 'newton-cg'" if problem.joint_size else None


def local_rows(problem: Problem) -> str | None:
    """no cluster"""
    if problem.rows.whole is not None:
        return None
    return "needs every row on this machine, not on a cluster. Use 'lbfgs' or 'newton-cg'"


def few_weights(problem: Problem) -> str | None:
    """few weights"""
    if problem.size <= limits.DENSE_WEIGHTS:
        return None
    return (
        f"holds a dense matrix with a row and a column for each weight: {8 * problem.size**2 / 2**30:,.1f} GB for "
        f"these {problem.size:,} weights, where the limit is {limits.DENSE_WEIGHTS:,}. Use 'lbfgs' or 'newton-cg'"
    )
