"""Goals of recall: how much more readily a label must be given, for held-out rows to bound its recall at the goal."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from maxent._util.types import Array
from maxent.classifier.predictions import DecisionRule, Predictions
from maxent.classifier.summary import Recall
from maxent.errors import warn
from maxent.evaluation.uncertainty import CONFIDENCE, lower_bounds
from maxent.labels import LabelEncoder
from maxent.targets.base import Targets

# Favouring one label takes rows from the others, whose factors must then rise too. Goals that can be met together
# settle in a few rounds. A cut clears the row that it is set by, whatever the rounding.
_MOST_ROUNDS, _CLEARANCE = 20, 1 + 1e-5


def unmet_goals(goals: Mapping[Any, float], labels: LabelEncoder) -> tuple[Recall, ...]:
    """Return the setting `recall` as goals that change no decision and promise nothing."""
    return tuple(Recall(labels[labels.required(label, "recall")], goal, 1.0, False) for label, goal in goals.items())


def met_goals(
    goals: tuple[Recall, ...], rule: DecisionRule, held_out: Predictions, truth: Targets, groups: Array
) -> tuple[Recall, ...]:
    """Return the goals with the mildest changes to `rule` that meet them on some held-out rows."""
    if not goals:
        return goals
    cells, codes = truth.indicators(), truth.labels.encode([each.label for each in goals]).tolist()
    members = [cells.rows[cells.indices == code] for code in codes]
    found = [replace(each, cut=1.0) for each in goals]
    for _ in range(_MOST_ROUNDS):
        before = list(found)
        for at, (code, rows) in enumerate(zip(codes, members, strict=True)):
            others = rule.favouring(found[:at] + found[at + 1 :])
            found[at] = _met(found[at], _needs(others, held_out, code)[rows], groups[rows], truth.independent)
        if found == before:
            break
    else:
        found = [replace(each, cut=1.0, is_promised=False) for each in goals]
    scores = rule.favouring(found).decide(held_out.table, held_out.familiarity).evaluate(truth.values()).per_label
    own = [scores[each.label] for each in found]
    return tuple(
        replace(each, recall=figures.recall, precision=figures.precision) if figures.support else each
        for each, figures in zip(found, own, strict=True)
    )


def _needs(rule: DecisionRule, held_out: Predictions, code: int) -> Array:
    """Return the factor on a label's probability at which each row is given it; with several labels a row, 1/p."""

    def needs(_: slice, block: Array) -> Array:
        if rule.targets_type.independent:
            own, rival = block[:, code], 1.0
        else:
            merits = block * (1 if rule.class_weights is None else rule.class_weights)
            own, rival = merits[:, code], np.delete(merits, code, axis=1).max(axis=1)
        return np.asarray(rival / np.maximum(own, 1e-100, dtype=np.float64))

    return held_out.table.by_row(needs)


def _met(goal: Recall, needs: Array, groups: Array, independent: bool) -> Recall:
    """Return a goal with the least cut whose bound reaches it or, failing that, under which these rows reach it."""
    # A row that could not be given its label at all, as when no other row had it, is a miss under any cut.
    ordered, trials = np.sort(needs), len(np.unique(groups))
    if not (reachable := np.count_nonzero(ordered < 1e50)):
        return replace(goal, is_promised=False)
    shares = np.arange(1, reachable + 1) / len(ordered)
    enough = np.flatnonzero(lower_bounds(shares * trials, trials) >= goal.goal)
    last = enough[0] if len(enough) else min(np.searchsorted(shares, goal.goal), reachable - 1)
    factor = float(ordered[last]) * _CLEARANCE
    return replace(goal, cut=1 / factor if independent else max(factor, 1.0), is_promised=bool(len(enough)))


def warn_of_unmet(goals: tuple[Recall, ...]) -> None:
    """Warn of each goal of recall that could not be promised."""
    for each in goals:
        if not each.is_promised:
            needed = int(np.ceil(np.log(1 - CONFIDENCE) / np.log(each.goal)))
            warn(
                f"A recall of {each.goal:g} for '{each.label}' cannot be promised: that takes at least {needed:,} "
                "distinct held-out rows with that label, and goals that do not conflict. Add rows, or ask for less."
            )
