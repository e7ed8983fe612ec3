"""`maxent.train`: from labelled documents to a model."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from maxent._util.threads import thread_count
from maxent._util.types import Array
from maxent.config.settings import Settings
from maxent.corpus.options import Reading
from maxent.data.splits import Split
from maxent.errors import MaxentError, SettingError, warn
from maxent.model.decisions import Decisions
from maxent.model.model import Model
from maxent.solvers.minimize import Step, named_solver
from maxent.solvers.objective import Penalty
from maxent.training import blend
from maxent.training.assembly import model_of
from maxent.training.dataset import Dataset, dataset_of
from maxent.training.design import Design, NothingToLearn, design_for
from maxent.training.magnitudes import usual_l2
from maxent.training.status import warn_of
from maxent.training.task import Task, task_for
from maxent.training.thresholds import warn_if_no_promise
from maxent.training.tuning import OutOfFold, Tuner, Tuning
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
    out_of_fold: OutOfFold | None = None
    """The held-out answers behind the model's estimate, if they were asked for."""

    def task_like(self, settings: Settings, threads: int) -> Task:
        return replace(self.task, settings=settings, threads=threads)

    def decide(self, rows: Array) -> Decisions:
        """For any rows of the dataset, without running a feature function again."""
        inputs = self.design.inputs(rows, 1)
        return self.model.decisions(self.model.scorer.scores(inputs), inputs.evidence)


def train(documents: Any, labels: Any = None, /, *, text: str | Sequence[str] | None = None, **keywords: Any) -> Model:
    """Train on a corpus, or on documents and their labels. The keywords are the keys of a config file.

    Documents are strings, dicts, or a pandas, Polars or Arrow column or table. `text` names the text columns of dicts
    or a table, if they are not called "text". Paths, and a table with `label` naming a column, are read as by
    `read_corpus`, and take its keywords too. `client` is a Dask client whose workers then share the rows, and read the
    files if there are several.
    """
    keywords = with_client(keywords)
    if "label" in keywords and (labels is not None or hasattr(documents, "multilabel")):
        raise SettingError("label names the column of labels, but the labels are given already. Remove it.", ("label",))
    if "label" in keywords or (labels is None and _are_paths(documents, keywords.get("scheduler") is not None)):
        options = {field.name: keywords.pop(field.name) for field in fields(Reading) if field.name in keywords}
        settings = Settings.of(keywords).resolved()
        documents, text = read_for_training(documents, Reading(text=text, **options), settings), None  # type: ignore[arg-type]
    else:
        if labels is None and not hasattr(documents, "multilabel"):
            labels = keywords.pop("labels", None)
        settings = Settings.of(keywords).resolved()
    return fit_dataset(dataset_of(documents, labels, settings, text), settings).model


def fit_dataset(dataset: Dataset, settings: Settings, explained: bool = False) -> Fit:
    """Fit all the rows, and warn of whatever could not be done. With `explained`, keep the held-out answers."""
    for key in () if explained or Wishes.of(settings, dataset.targets.multilabel) else ("group", "time"):
        if getattr(settings, key) is not None:
            message = f"{key} says which rows to hold out, but with a given penalty no rows are held out."
            raise SettingError(f"{message} Remove it, or add calibrate: true.", (key,))
    fit = fit_rows(dataset, settings, last=not explained, explained=explained)
    model = fit.model
    warn_of(model.training.status, model.training.solver)
    if model.training.status != "interrupted":
        warn_if_no_promise(model.training.abstention)
        if (settings.calibrate or settings.blend) and model.training.held_out is None:
            warn(
                "The model is not calibrated or blended: that takes ten distinct texts, some of which can be held "
                "out, and a solver that converges."
            )
    return fit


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


def _weighted_rows(dataset: Dataset, settings: Settings, rows: Array | None) -> Array:
    row_weights = dataset.row_weights(settings)
    rows = np.flatnonzero(row_weights) if rows is None else np.sort(rows[row_weights[rows] > 0])
    if not len(rows):
        raise NothingToLearn("Every row has a weight of zero, so there is nothing to train on.")
    return rows


def cross_validate(dataset: Dataset, settings: Settings, splits: list[Split]) -> OutOfFold:
    """Tune and test on these splits as training does on its own, but fit no final model."""
    rows, wishes = _weighted_rows(dataset, settings, None), Wishes.of(settings, dataset.targets.multilabel)
    splits = [Split(_weighted_rows(dataset, settings, train), test) for train, test in splits]
    design, threads = design_for(dataset, settings, rows), thread_count(settings.threads)
    if (found := Tuner(design, wishes.for_fitting(settings), rows, wishes, threads).run(splits)) is None:
        raise NothingToLearn("There are too few distinct rows to cross-validate. Add rows.")
    return found


def fit_rows(
    dataset: Dataset, given: Settings, rows: Array | None = None, after: Fit | None = None,
    last: bool = False, explained: bool = False, tuning: Tuning | None = None,
) -> Fit:  # fmt: skip
    """Fit everything on `rows` alone. The `given` settings have been resolved.

    `after` is a fit on the same rows whose settings differ only in the penalty or the solver. Its features are
    reused, and its weights are the start. `last` says that the dataset has no further use. `explained` keeps the
    held-out answers, and `tuning` takes their place.
    """
    if given.solver != "auto":
        named_solver(given.solver)
    rows, threads = _weighted_rows(dataset, given, rows), thread_count(given.threads)
    design = after.design if after else design_for(dataset, given, rows)
    wishes = Wishes.of(given, dataset.targets.multilabel)
    if given.blend and not blend.has_text(design.features.vectoriser):
        raise SettingError("blend mixes the weights of text features, and there are none. Remove it.", ("blend",))
    settings, found = wishes.for_fitting(given), None
    tuner = Tuner(design, settings, rows, wishes, threads)
    try:
        if tuning is None:
            found = tuner.run(explained=explained) if wishes else None
            tuning, found = found.tuning if found else Tuning.untried(wishes), found if explained else None
        task = after.task_like(settings, threads) if after else task_for(design, settings, rows, threads)
        if last:
            dataset.extraction.forget()
        l2 = usual_l2(task) if tuning.l2 is None else tuning.l2
        result = task.solve(Penalty(settings.l1, l2), after.weights if after else None)
        if result.status == "interrupted" and dataset.targets.multilabel and tuner.latest():
            # Some labels have no weights yet, whereas a held-out fit has them all.
            raise KeyboardInterrupt
        if result.status == "interrupted" or (result.status != "converged" and result.gap > _NEAR * result.objective):
            # What held-out rows showed of finished weights does not hold for these.
            tuning, found = Tuning.untried(wishes), None
        result = replace(result, weights=result.weights.astype(np.float32))
        model = model_of(design, task, rows, result, l2, tuning, given)
    except KeyboardInterrupt:
        if (fold := tuner.latest()) is None or fold.result is None:
            raise
        design, task, result, found = fold.design, fold.task, replace(fold.result, status="interrupted"), None
        model = model_of(design, task, fold.rows, result, fold.l2, Tuning.untried(wishes), given)
    return Fit(model, design, result.history, result.seconds, task, result.weights, found)
