"""From a solver's result to a model."""

from dataclasses import replace
from typing import Any

import numpy as np

from maxent._util.types import Array
from maxent.config.settings import Settings
from maxent.model.model import Model
from maxent.model.recollection import Recollection
from maxent.model.scorer import Scorer
from maxent.model.summary import Constraint, Summary
from maxent.solvers.diagnostics import Certificate
from maxent.solvers.minimize import SolverResult
from maxent.training import blend
from maxent.training.design import Design
from maxent.training.magnitudes import label_counts, sizes_and_unit
from maxent.training.task import Task
from maxent.training.tuning import Tuning
from maxent.training.wishes import Wishes

SOLVER_KEYS = ("solver", "tol", "max_iter", "seed")


def summary_of(
    result: SolverResult,
    proof: Certificate,
    scorer: Scorer,
    labels: tuple[object, ...],
    documents: int,
    l1: float,
    l2: float,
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


def _adjustments(scorer: Scorer, training: Summary, ingredients: blend.Ingredients | None) -> tuple[Array, Array]:
    """What calibration and blending multiply each maximum-entropy weight by, and what they then add to it."""
    pairs, joint = scorer.pairs, len(scorer.weights) - scorer.pairs.size
    factors = pairs.repeat(blend.factors(scorer.vectoriser, training.sharpness, training.blend))
    addends = ingredients.mixed(pairs, training.blend) if ingredients else np.zeros(pairs.size, np.float32)
    if "offset" in training.blend:
        pairs.table(addends)[-1] += training.blend["offset"]
    if not joint:
        return factors, addends
    return np.pad(factors, (0, joint), constant_values=training.sharpness), np.pad(addends, (0, joint))


def finished(scorer: Scorer, training: Summary, ingredients: blend.Ingredients | None) -> Scorer:
    if training.sharpness == 1 and not training.blend:
        return scorer
    factors, addends = _adjustments(scorer, training, ingredients)
    factors *= scorer.weights
    addends += factors
    return replace(scorer, weights=addends)


def unfinished(scorer: Scorer, training: Summary, past: Recollection, threads: int) -> Scorer:
    """With the maximum-entropy weights recovered, which spares the model a second table of them."""
    ingredients = None
    if blend.is_blended(training.blend):
        ingredients = blend.Ingredients(
            scorer.vectoriser, past.pairs.table(past.sums), past.label_sizes, past.unit, threads
        )
    factors, addends = _adjustments(scorer, training, ingredients)
    weights = np.divide(scorer.weights - addends, factors, out=np.zeros_like(factors), where=np.abs(factors) > 1e-4)
    return replace(scorer, weights=weights)


def _remembered(settings: Settings) -> dict[str, Any]:
    """The settings that an update follows. Values that were given for each row are noted only as having been given."""
    kept = {key: getattr(settings, key) for key in SOLVER_KEYS}
    columns = {key: value for key in ("group", "time") if (value := getattr(settings, key)) is not None}
    kept |= {key: value if isinstance(value, str) else True for key, value in columns.items()}
    return kept | {"balanced": settings.class_weights == "balanced"}


def model_of(
    design: Design, task: Task, rows: Array, result: SolverResult, l2: float, tuning: Tuning, given: Settings
) -> Model:
    """Make the model of a solved task. `given` are the user's settings, which the task may follow only in part."""
    dataset, settings, mixture = design.dataset, task.settings, tuning.mixture
    counts, multilabel = label_counts(dataset, settings, rows), dataset.targets.multilabel
    class_weights = Wishes.of(given, multilabel).decision_weights(counts, len(rows), dataset.targets)
    scorer = design.scorer(task.pairs, result.weights)
    proof = task.certificate(scorer.weights)
    summary = replace(
        summary_of(result, proof, scorer, dataset.targets.labels, len(rows), settings.l1, l2),
        sharpness=mixture.sharpness, blend=mixture.coefficients, held_out=tuning.held_out, abstention=tuning.abstention,
        least_familiarity=tuning.least_familiarity, label_counts=tuple(counts.tolist()), settings=_remembered(given),
        blank_gets_prior=task.lacks_blank_rows(),
        class_weights=() if class_weights is None or multilabel else tuple(class_weights.tolist()),
    )  # fmt: skip
    ingredients, (sizes, unit) = None, sizes_and_unit(design, settings, rows)
    if blend.is_blended(mixture.coefficients):
        ingredients = blend.Ingredients.of(scorer.vectoriser, task.label_sums(), sizes, unit, task.threads)
    thresholds = tuning.thresholds
    if thresholds is None and multilabel:
        thresholds = (1 / (1 + (np.ones(len(counts)) if class_weights is None else class_weights))).astype(np.float32)
    kept = Recollection.of(proof.curvatures, sizes, unit, ingredients.sums if ingredients else None)
    return Model(
        dataset.targets.labels, finished(scorer, summary, ingredients), summary, dataset.documents.text,
        dataset.label_column, thresholds, kept, threads=settings.threads,
    )  # fmt: skip
