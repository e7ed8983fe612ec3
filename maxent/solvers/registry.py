"""What a solver is, and the solvers by name."""

import importlib
import pkgutil
from collections.abc import Iterator
from functools import cache
from typing import ClassVar, TypeVar

from maxent.kernels.jit import Array
from maxent.solvers import methods
from maxent.solvers.needs import Need
from maxent.solvers.problem import Estimate, Point, Problem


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

    def steps(self, problem: Problem, start: Array) -> Iterator[Point | Estimate]:
        """Ever better points. Ending means that it can do no better."""
        raise NotImplementedError

    def complaint(self, problem: Problem) -> str | None:
        return next(filter(None, (need(problem) for need in self.needs)), None)


S = TypeVar("S", bound=type[Solver])
_registered: dict[str, Solver] = {}


def register(solver: S) -> S:
    _registered[solver.name] = solver()
    return solver


@cache
def solvers() -> dict[str, Solver]:
    """Every solver that a file in `methods` registers."""
    for module in pkgutil.iter_modules(methods.__path__, f"{methods.__name__}."):
        importlib.import_module(module.name)
    return dict(sorted(_registered.items()))
