"""What a model has learnt: its strongest features, and the certificate of its training."""

import math
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from maxent.errors import MaxentError
from maxent.kernels.jit import Array
from maxent.model.summary import Summary

if TYPE_CHECKING:
    from maxent.model.model import Model

_CELLS_AT_ONCE = 2**22


@dataclass(frozen=True)
class Strength:
    feature: str
    weight: float
    odds_ratio: float
    """What one unit of the feature multiplies the label's odds by, against the other labels' geometric mean."""


@dataclass(frozen=True)
class Inspection:
    strongest: dict[Any, list[Strength]]
    """For each label, the features that speak most for it."""
    joint: list[Strength]
    """The joint features with the largest weights, of either sign."""
    predicates: int
    weights: int
    """How many are not 0."""
    training: Summary

    def to_dict(self) -> dict[str, Any]:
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


def inspect(model: "Model", top: int) -> Inspection:
    if not isinstance(top, int | np.integer) or isinstance(top, bool) or top < 1:
        raise MaxentError(f"top is {top!r}, but must be a whole number from 1.")
    scorer, labels = model.scorer, model.labels
    named, crossed = len(scorer.vectoriser.names), scorer.weights[: scorer.pairs.size]
    found: list[list[tuple[float, int, float]]] = [[] for _ in labels]
    step = max(_CELLS_AT_ONCE // len(labels), 1)
    for first in range(0, named, step):
        pairs, weights = scorer.pairs.take(np.arange(first, min(first + step, named)), crossed)
        table = pairs.table(weights).astype(np.float64)
        leads = table if model.multilabel else table - (table.sum(axis=1, keepdims=True) - table) / (len(labels) - 1)
        for (start, end), owner in zip(scorer.vectoriser.spans(), scorer.vectoriser.owners, strict=True):
            if owner.opaque:
                leads[max(start - first, 0) : max(end - first, 0)] = 0
        for k, column in enumerate(np.ascontiguousarray(leads.T)):
            found[k] += [(column[j], first + j, table[j, k]) for j in _top(column, top) if column[j] > 0]
    strongest = {
        label: [
            _strength(scorer.vectoriser.name(j), weight, lead) for lead, j, weight in sorted(best, reverse=True)[:top]
        ]
        for label, best in zip(labels, found, strict=True)
    }
    shared, joint = scorer.weights[scorer.pairs.size :], scorer.joint
    strongest_joint = (
        [_strength(joint.name(j), shared[j], shared[j]) for j in _top(np.abs(shared), top)] if joint else []
    )
    return Inspection(
        strongest, strongest_joint, scorer.vectoriser.columns, int(np.count_nonzero(scorer.weights)), model.training
    )


def _top(values: Array, count: int) -> list[int]:
    best = np.argpartition(-values, count)[:count] if len(values) > count else np.arange(len(values))
    return sorted(best.tolist(), key=lambda j: -values[j])


def _strength(feature: str, weight: float, lead: float) -> Strength:
    return Strength(feature, float(weight), math.exp(min(lead, 700)))
