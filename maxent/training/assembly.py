"""From a solver's result to a model."""

from dataclasses import replace

import numpy as np

from maxent.kernels.jit import Array
from maxent.model.model import Model
from maxent.model.scorer import Scorer
from maxent.model.summary import Constraint, Summary
from maxent.solvers.certificate import Certificate
from maxent.solvers.solve import Result
from maxent.training import blend
from maxent.training.design import Design
from maxent.training.task import Task
from maxent.training.tuning import Tuning, ingredients_for


def summary_of(
    result: Result, proof: Certificate, scorer: Scorer, labels: tuple[object, ...], documents: int, l1: float, l2: float
) -> Summary:
    constraints, pairs = [], scorer.pairs
    for position, observed, expected in proof.imbalances:
        if position < pairs.size:
            predicate, label = (int(each[0]) for each in pairs.locate(np.array([position])))
            constraints.append(Constraint(scorer.vectoriser.name(predicate), labels[label], observed, expected))
        elif scorer.joint:
            constraints.append(Constraint(scorer.joint.name(position - pairs.size), None, observed, expected))
    return Summary(
        documents, result.solver, result.status, result.iterations, l1, l2, pairs.kind, result.objective, result.gap,
        proof.log_likelihood, proof.entropy, tuple(constraints),
    )  # fmt: skip


def finished(
    scorer: Scorer, sharpness: float, coefficients: dict[str, float], ingredients: blend.Ingredients | None
) -> Scorer:
    """The maximum-entropy weights, calibrated and blended."""
    if sharpness == 1 and not coefficients:
        return scorer
    pairs, weights = scorer.pairs, scorer.weights.copy()
    weights[: pairs.size] *= pairs.repeat(blend.factors(scorer.vectoriser, sharpness, coefficients))
    weights[pairs.size :] *= sharpness
    if ingredients:
        weights[: pairs.size] += ingredients.mixed(pairs, coefficients)
    if "offset" in coefficients:
        pairs.table(weights)[-1] += coefficients["offset"]
    return replace(scorer, weights=weights)


def model_of(design: Design, task: Task, rows: Array, result: Result, l2: float, tuning: Tuning) -> Model:
    dataset, settings, mixture = design.dataset, task.settings, tuning.mixture
    scorer, proof = design.scorer(task.pairs, result.weights), task.certificate(result.weights)
    summary = replace(
        summary_of(result, proof, scorer, dataset.targets.labels, len(rows), settings.l1, l2),
        sharpness=mixture.sharpness, blend=mixture.coefficients, held_out=tuning.held_out, abstention=tuning.abstention,
    )  # fmt: skip
    ingredients = ingredients_for(design, task, rows) if set(mixture.coefficients) - {"offset"} else None
    thresholds = tuning.thresholds
    if thresholds is None and dataset.targets.multilabel:
        thresholds = np.full(len(dataset.targets.labels), 0.5, np.float32)
    return Model(
        dataset.targets.labels, finished(scorer, mixture.sharpness, mixture.coefficients, ingredients), summary,
        dataset.documents.text, dataset.label_column, thresholds, proof.curvatures.astype(np.float32),
        threads=settings.threads,
    )  # fmt: skip
