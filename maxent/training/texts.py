"""`maxent.train`: from labelled documents to a model."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from maxent.corpus.messages import warn
from maxent.corpus.options import Reading
from maxent.errors import MaxentError, SettingError
from maxent.kernels.jit import Array
from maxent.kernels.threads import thread_count
from maxent.model.decisions import Decisions
from maxent.model.model import Model
from maxent.settings import Settings
from maxent.solvers.choice import named_solver
from maxent.solvers.loop import Step
from maxent.solvers.penalty import Penalty
from maxent.training import blend
from maxent.training.assembly import model_of
from maxent.training.dataset import Dataset, dataset_of
from maxent.training.design import Design, NothingToLearn, design_for
from maxent.training.magnitudes import usual_l2
from maxent.training.status import warn_of
from maxent.training.task import Task, task_for
from maxent.training.thresholds import warn_if_no_promise
from maxent.training.tuning import Tuner, Tuning
from maxent.training.wishes import Wishes

# What held-out rows showed of the optimum is taken to hold for weights whose gap is within this share of F.
_NEAR = 0.05


@dataclass(frozen=True, eq=False)
class Fit:
    """A model, with what ties it to the dataset that it was trained on."""

    model: Model
    design: Design
    history: tuple[Step, ...]
    seconds: float
    task: Task
    weights: Array
    """As the solver left them."""

    def task_like(self, settings: Settings, threads: int) -> Task:
        return replace(self.task, settings=settings, threads=threads)

    def decide(self, rows: Array) -> Decisions:
        """For any rows of the dataset, without running a feature function again."""
        inputs = self.design.inputs(rows, 1)
        return self.model.decisions(self.model.scorer.scores(inputs), inputs.evidence)


def train(documents: Any, labels: Any = None, /, *, text: str | Sequence[str] | None = None, **keywords: Any) -> Model:
    """Train on a corpus, or on documents and their labels. The keywords are the keys of a config file.

    Documents are strings, dicts, or a pandas, Polars or Arrow column or table. `text` names the text columns of dicts
    or a table, if they are not called "text". Paths are read as by `read_corpus`, and take its keywords too. `client`
    is a Dask client whose workers then share the rows, and read the files if there are several.
    """
    keywords = with_client(keywords)
    if labels is None and _are_paths(documents, plain_strings=keywords.get("scheduler") is not None):
        options = {field.name: keywords.pop(field.name) for field in fields(Reading) if field.name in keywords}
        settings = Settings.of(keywords).resolved()
        documents, text = read_for_training(documents, Reading(text=text, **options), settings), None  # type: ignore[arg-type]
    else:
        if labels is None and not hasattr(documents, "multilabel"):
            labels = keywords.pop("labels", None)
        settings = Settings.of(keywords).resolved()
    model = fit_rows(dataset_of(documents, labels, settings, text), settings, last=True).model
    warn_of(model.training.status, model.training.solver)
    if model.training.status != "interrupted":
        warn_if_no_promise(model.training.abstention)
        if (settings.calibrate or settings.blend) and model.training.held_out is None:
            warn("The model is not calibrated or blended: that takes ten distinct texts, and a solver that converges.")
    return model


def with_client(keywords: dict[str, Any]) -> dict[str, Any]:
    """`client=` is Python's name for the key `scheduler`."""
    others = {key: value for key, value in keywords.items() if key != "client"}
    if keywords.get("client") is not None and others.get("scheduler") is not None:
        raise MaxentError("Give either client or scheduler, not both.")
    return others if keywords.get("client") is None else others | {"scheduler": keywords["client"]}


def _are_paths(given: Any, plain_strings: bool) -> bool:
    kinds = str | os.PathLike if plain_strings else os.PathLike
    parts = given if isinstance(given, list | tuple) else [given]
    return bool(parts) and all(isinstance(part, kinds) for part in parts)


def read_for_training(source: Any, reading: Reading, settings: Settings) -> Any:
    """A corpus, left on the workers that read it if there is a cluster."""
    from maxent.corpus.reading import read_whole

    if settings.scheduler is None:
        return read_whole(source, reading)
    from maxent.training.large.files import read_on_cluster

    return read_on_cluster(source, reading, settings.scheduler)


def fit_rows(
    dataset: Dataset, settings: Settings, rows: Array | None = None, after: Fit | None = None, last: bool = False
) -> Fit:
    """Fit everything on `rows` alone. `settings` have been resolved.

    `after` is a fit on the same rows whose settings differ only in the penalty or the solver. Its features are
    reused, and its weights are the start. `last` says that the dataset has no further use.
    """
    if settings.solver != "auto":
        named_solver(settings.solver)
    row_weights, threads = dataset.row_weights(settings), thread_count(settings.threads)
    rows = np.flatnonzero(row_weights) if rows is None else np.sort(rows[row_weights[rows] > 0])
    if not len(rows):
        raise NothingToLearn("Every row has a weight of zero, so there is nothing to train on.")
    design = after.design if after else design_for(dataset, settings, rows)
    wishes = Wishes.of(settings, dataset.targets.multilabel)
    if settings.blend and not blend.has_text(design.features.vectoriser):
        raise SettingError("blend mixes the weights of text features, and there are none. Remove it.", ("blend",))
    tuner = Tuner(design, settings, rows, wishes, threads)
    try:
        tuning = tuner.run() if wishes else Tuning(wishes.l2)
        task = after.task_like(settings, threads) if after else task_for(design, settings, rows, threads)
        if last:
            dataset.extraction.forget()
        l2 = usual_l2(task) if tuning.l2 is None else tuning.l2
        result = task.solve(Penalty(settings.l1, l2), after.weights if after else None)
        if result.status == "interrupted":
            if dataset.targets.multilabel and tuner.latest():
                # Some labels have no weights yet, whereas a held-out fit has them all.
                raise KeyboardInterrupt
            # What held-out rows showed of finished weights does not hold for these.
            tuning = Tuning.untried(wishes)
        elif result.status != "converged" and result.gap > _NEAR * result.objective:
            tuning = Tuning.untried(wishes)
        result = replace(result, weights=result.weights.astype(np.float32))
        model = model_of(design, task, rows, result, l2, tuning)
    except KeyboardInterrupt:
        if (latest := tuner.latest()) is None:
            raise
        design, task, rows, result, l2 = latest
        result = replace(result, status="interrupted")
        model = model_of(design, task, rows, result, l2, Tuning.untried(wishes))
    return Fit(model, design, result.history, result.seconds, task, result.weights)
