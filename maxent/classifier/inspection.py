"""What a model has learnt: its strongest features, and how close its training came to the optimum."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from maxent._util.types import Array
from maxent.classifier.classifier import Classifier
from maxent.classifier.summary import Summary
from maxent.errors import MaxentError
from maxent.linear.weights import Pairs

_CELLS_AT_ONCE = 2**22
_Found = list[list[tuple[float, int, float]]]
"""For each label, the lead, number and weight of some predicates, among which are its strongest."""


@dataclass(frozen=True)
class Strength:
    """How strongly one feature speaks for a label."""

    feature: str
    weight: float
    odds_ratio: float
    """What one unit of the feature multiplies the label's odds by, against the other labels' geometric mean."""


@dataclass(frozen=True)
class Inspection:
    """A model's strongest features, its size, and the summary of its training."""

    strongest: dict[Any, list[Strength]]
    """For each label, the features that speak most for it."""
    joint: list[Strength]
    """The joint features with the largest weights, of either sign."""
    predicates: int
    weights: int
    """How many are not 0."""
    training: Summary

    def to_dict(self) -> dict[str, Any]:
        """Return the figures as values that JSON can hold."""
        strongest = {str(label): list(map(asdict, found)) for label, found in self.strongest.items()}
        return vars(self) | {
            "strongest": strongest,
            "joint": list(map(asdict, self.joint)),
            "training": self.training.to_dict(),
        }

    def __str__(self) -> str:
        training = self.training
        lines = [
            f"{training.solver}: {training.status}, gap {training.gap:.3g}, "
            f"log-likelihood {training.log_likelihood:.6g}, conditional entropy {training.entropy:.4g} nats"
        ]
        for label, found in [*self.strongest.items(), ("joint features", self.joint)]:
            rows = (f"  {each.weight:+8.3f}  ×{each.odds_ratio:<9.3g} {each.feature}" for each in found)
            lines += [str(label), *rows] if found else []
        return "\n".join(lines)


def inspect(classifier: Classifier, top: int) -> Inspection:
    """Find the `top` strongest features of each label."""
    if not isinstance(top, int | np.integer) or isinstance(top, bool) or top < 1:
        raise MaxentError(f"top is {top!r}, but must be a whole number from 1.")
    vectoriser, weights, labels = classifier.features.vectoriser, classifier.weights, classifier.labels
    listed = np.repeat(np.array([not owner.opaque for owner in vectoriser.owners], bool), np.diff(vectoriser.edges))
    # A label's lead is its weight less this share of the other labels' total.
    share = 0.0 if classifier.targets_type.independent else 1 / (len(labels) - 1)
    search = _search_pairs if weights.pairs.kind == "observed" else _search_table
    found = search(weights.pairs, weights.crossed, listed, share, top)
    strongest = {
        label: [_strength(vectoriser.name(j), weight, lead) for lead, j, weight in sorted(best, reverse=True)[:top]]
        for label, best in zip(labels, found, strict=True)
    }
    shared, joint = weights.joint, classifier.features.joint
    strongest_joint = (
        [_strength(joint.name(j), shared[j], shared[j]) for j in _top(np.abs(shared), top)] if joint else []
    )
    return Inspection(
        strongest, strongest_joint, vectoriser.n_columns, int(np.count_nonzero(weights.values)), classifier.training
    )


def _search_table(pairs: Pairs, weights: Array, listed: Array, share: float, top: int) -> _Found:
    found: _Found = [[] for _ in range(pairs.n_labels)]
    step = max(_CELLS_AT_ONCE // pairs.n_labels, 1)
    for first in range(0, len(listed), step):
        part, own = pairs.take(np.arange(first, min(first + step, len(listed))), weights)
        table = part.table(own).astype(np.float64)
        leads = table - share * (table.sum(axis=1, keepdims=True) - table)
        leads[~listed[first : first + step]] = 0
        for k, column in enumerate(np.ascontiguousarray(leads.T)):
            found[k] += [(column[j], first + j, table[j, k]) for j in _top(column, top) if column[j] > 0]
    return found


def _search_pairs(pairs: Pairs, weights: Array, listed: Array, share: float, top: int) -> _Found:
    """Find each label's strongest predicates, in time that follows the observed pairs and not predicates × labels."""
    assert pairs.starts is not None and pairs.members is not None
    predicates = np.repeat(np.arange(len(listed)), np.diff(pairs.starts[: len(listed) + 1]))
    members, weights = pairs.members[: len(predicates)], weights[: len(predicates)].astype(np.float64)
    # A predicate also speaks for the labels that it has no weight for, if it speaks against the others.
    unpaired_leads = -share * np.bincount(predicates, weights, len(listed)) * listed
    unpaired = np.flatnonzero(unpaired_leads > 0)
    unpaired = unpaired[np.argsort(-unpaired_leads[unpaired])]
    leads = ((1 + share) * weights + unpaired_leads[predicates]) * listed[predicates]
    sizes = np.bincount(members, minlength=pairs.n_labels)
    found: _Found = []
    for own in np.split(np.argsort(members, kind="stable"), np.cumsum(sizes)[:-1]):
        others = np.setdiff1d(unpaired[: top + len(own)], predicates[own], assume_unique=True)[:top]
        best = [(leads[at], predicates[at], weights[at]) for at in own[_top(leads[own], top)] if leads[at] > 0]
        found.append(best + [(unpaired_leads[j], j, 0.0) for j in others])
    return found


def _top(values: Array, count: int) -> list[int]:
    best = np.argpartition(-values, count)[:count] if len(values) > count else np.arange(len(values))
    return sorted(best.tolist(), key=lambda j: -values[j])


def _strength(feature: str, weight: float, lead: float) -> Strength:
    return Strength(feature, float(weight), math.exp(min(lead, 700)))
