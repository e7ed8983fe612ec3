"""Every registered solver, on every kind of problem."""

from functools import cache

import numpy as np
import pytest
from solvers.problems import KINDS, Plain, make

import maxent
from maxent.solvers.solver import SOLVERS

SMOOTH_ONLY = {name: "smooth objective" for name in SOLVERS if name not in ("owlqn", "pss", "glmnet")}
REFUSED = {
    "l1": SMOOTH_ONLY,
    "elastic net": SMOOTH_ONLY,
    "two labels, l1": SMOOTH_ONLY,
    "two labels, l1 alone": SMOOTH_ONLY,
    "negative": {"gis": "non-negative", "iis": "non-negative"},
    "no penalty": {"dual": "l2 above 0"},
}
REFUSED |= {kind: REFUSED.get(kind, {}) | {"glmnet": "two labels"} for kind in KINDS if KINDS[kind].get("labels") != 2}


@cache
def case(kind):
    X, y, options = make(**KINDS[kind])
    plain = Plain(X, y, options)
    return X, y, options, plain, plain.optimum()


def test_the_ten_textbook_solvers_are_registered():
    assert set(SOLVERS) >= {"gis", "iis", "lbfgs", "owlqn", "dual", "gd", "irls", "newton-cg", "dfp", "bfgs"}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("solver", ["auto", *SOLVERS])
def test_a_solver_reaches_the_optimum_or_refuses_clearly(solver, kind):
    X, y, options, plain, optimum = case(kind)
    if reason := REFUSED.get(kind, {}).get(solver):
        with pytest.raises(maxent.MaxentError, match=f"solver '{solver}' .*{reason}.* Use '"):
            maxent.fit(X, y, solver=solver, **options)
        return
    solution = maxent.fit(X, y, solver=solver, tol=1e-9, max_iter=20_000, **options)
    weights = plain.weights_of(solution)
    assert solution.status == "converged"
    assert solver in ("auto", solution.solver)
    assert not weights[~plain.free].any()
    assert solution.objective == pytest.approx(plain.objective(weights), rel=1e-12)
    assert solution.objective == pytest.approx(optimum, rel=1e-8)


@pytest.mark.filterwarnings("ignore::maxent.MaxentWarning")
@pytest.mark.parametrize(
    ("solver", "kind"), [(name, kind) for name in SOLVERS for kind in KINDS if name not in REFUSED.get(kind, {})]
)
def test_the_gap_bounds_the_distance_to_the_optimum_wherever_a_solver_stops(solver, kind):
    X, y, options, plain, optimum = case(kind)
    for iterations in 1, 2, 5, 30:
        solution = maxent.fit(X, y, solver=solver, max_iter=iterations, **options)
        assert solution.iterations <= iterations
        assert solution.gap >= plain.objective(plain.weights_of(solution)) - optimum - 1e-11


@pytest.mark.filterwarnings("ignore::maxent.MaxentWarning")
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("l2", [0, 0.01, 5])
@pytest.mark.parametrize("solver", ["gis", "iis"])
def test_iterative_scaling_never_raises_the_objective(solver, l2, seed):
    X, y, options = make(seed, l2=l2, pairs=["all", "observed"][seed % 2], joint=seed > 1 or None, row_weights=True)
    X = X * np.geomspace(0.1, 300, X.shape[1])
    objectives = [step.objective for step in maxent.fit(X, y, solver=solver, max_iter=40, **options).history]
    assert len(objectives) > 5
    assert objectives[0] < options["row_weights"].sum() * np.log(3)
    assert (np.diff(objectives) <= 1e-12).all()
