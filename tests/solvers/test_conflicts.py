"""Copies of a text under different labels, which are hard to fit under a weak penalty."""

import pytest

import maxent
from maxent.solvers.minimize import warn_unless_converged
from maxent.solvers.solver import SOLVERS


def with_conflicts(messages, distinct, conflicting):
    texts, labels = (each[:: len(each) // distinct][:distinct] for each in messages)
    names = sorted(set(labels))
    return texts + texts[:conflicting], labels + [names[names.index(label) - 1] for label in labels[:conflicting]]


@pytest.mark.parametrize("l2", ["auto", 1e-5, 1e-4, 1e-3, 1e-2, 0.1, 1])
@pytest.mark.parametrize(("distinct", "conflicting"), [(30, 30), (200, 10)])
def test_auto_converges_on_conflicting_copies(messages, distinct, conflicting, l2):
    training = maxent.train(*with_conflicts(messages, distinct, conflicting), l2=l2).training
    assert training.status == "converged"
    assert training.gap <= 1e-4 * training.objective


def test_auto_keeps_the_dual_where_labels_agree(messages):
    assert maxent.train(*with_conflicts(messages, 200, 0), l2=1e-4).training.solver == "dual"


def test_the_dual_is_not_swapped_when_it_is_named(messages):
    with pytest.warns(maxent.MaxentWarning, match="use solver: newton-cg"):
        model = maxent.train(*with_conflicts(messages, 30, 30), l2=1e-4, solver="dual")
    assert model.training.solver == "dual"


@pytest.mark.parametrize("status", ["iteration_limit", "stalled"])
@pytest.mark.parametrize("solver", SOLVERS)
def test_the_advice_never_names_the_solver_in_use(solver, status):
    with pytest.warns(maxent.MaxentWarning) as caught:
        warn_unless_converged(status, solver)
    assert not any(f"solver: {name}" in str(caught[0].message) for name in (solver, "auto"))
