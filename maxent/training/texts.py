"""`maxent.train`: from labelled documents to a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from maxent.errors import MaxentError
from maxent.kernels.jit import Array
from maxent.kernels.threads import thread_count
from maxent.model.decisions import Decisions
from maxent.model.model import Model
from maxent.model.summary import Constraint, Summary
from maxent.settings import Settings
from maxent.solvers.blocks import Block
from maxent.solvers.certificate import certificate
from maxent.solvers.choice import named_solver
from maxent.solvers.loop import Step
from maxent.solvers.penalty import Penalty
from maxent.solvers.problem import Problem
from maxent.solvers.solve import choose_pairs, solve
from maxent.training.dataset import Dataset, dataset_of
from maxent.training.design import Design, design_for
from maxent.training.status import warn_of
from maxent.training.targets import with_class_weights


@dataclass(frozen=True, eq=False)
class Fit:
    """A model, with what ties it to the dataset that it was trained on."""

    model: Model
    design: Design
    history: tuple[Step, ...]
    seconds: float

    def decide(self, rows: Array) -> Decisions:
        """For any rows of the dataset, without running a feature function again."""
        inputs = self.design.inputs(rows, 1)
        return self.model.decisions(self.model.scorer.scores(inputs), inputs.evidence)


def train(documents: Any, labels: Any = None, /, *, text: str | Sequence[str] | None = None, **keywords: Any) -> Model:
    """Train on a corpus, or on documents and their labels. The keywords are the keys of a config file.

    Documents are strings, dicts, or a pandas, Polars or Arrow column or table. `text` names the text columns of dicts
    or a table, if they are not called "text".
    """
    if labels is None and not hasattr(documents, "multilabel"):
        labels = keywords.pop("labels", None)
    settings = Settings.of(keywords).resolved()
    model = fit_rows(dataset_of(documents, labels, settings, text), settings).model
    warn_of(model.training.status, model.training.solver)
    return model


def fit_rows(dataset: Dataset, settings: Settings, rows: Array | None = None, after: Fit | None = None) -> Fit:
    """Fit everything on `rows` alone. `settings` have been resolved.

    `after` is a fit on the same rows whose settings differ only in the penalty or the solver. Its features are
    reused, and its weights are the start.
    """
    if settings.solver != "auto":
        named_solver(settings.solver)
    row_weights, targets, threads = dataset.row_weights(settings), dataset.targets, thread_count(settings.threads)
    rows = np.flatnonzero(row_weights) if rows is None else rows[row_weights[rows] > 0]
    truth = targets.truth[rows]
    row_weights = with_class_weights(row_weights[rows], truth, targets.labels, settings.class_weights)
    design = after.design if after else design_for(dataset, settings, rows)
    inputs = design.inputs(rows, threads)
    if inputs.candidates is not None and not (allowed := inputs.candidates[np.arange(len(rows)), truth]).all():
        row = rows[allowed.argmin()]
        raise MaxentError(
            f"Row {dataset.documents.row_numbers[row]} has the label '{targets.labels[targets.truth[row]]}', which "
            f"'{settings.candidates.mark.name}' does not give as one of its candidates."
        )
    block = Block(inputs.matrix, truth, row_weights, inputs.joint, inputs.candidates, threads)
    pairs = choose_pairs(settings.pairs, block, block.matrix.columns, len(targets.labels))
    l2 = settings.l2 if isinstance(settings.l2, float) else 0.0 if settings.l1 else 1 / 15
    problem = Problem(block, pairs, Penalty(settings.l1, l2), block.joint_size, settings.tol, threads, settings.seed)
    start = after.model.scorer.weights.astype(np.float64) if after else None
    result = solve(problem, settings.solver, settings.max_iter, start)
    scorer, proof = design.scorer(pairs, result.weights), certificate(problem, result.weights)
    constraints = []
    for position, observed, expected in proof.imbalances:
        if position < pairs.size:
            predicate, label = (int(each[0]) for each in pairs.locate(np.array([position])))
            constraints.append(Constraint(scorer.vectoriser.name(predicate), targets.labels[label], observed, expected))
        elif scorer.joint:
            constraints.append(Constraint(scorer.joint.name(position - pairs.size), None, observed, expected))
    summary = Summary(
        len(rows), result.solver, result.status, result.iterations, settings.l1, l2, pairs.kind, result.objective,
        result.gap, proof.log_likelihood, proof.entropy, tuple(constraints),
    )  # fmt: skip
    model = Model(
        targets.labels, scorer, summary, dataset.documents.text, dataset.label_column,
        curvatures=proof.curvatures.astype(np.float32), threads=settings.threads,
    )  # fmt: skip
    return Fit(model, design, result.history, result.seconds)
