"""Reports on a model that was trained outside an experiment."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from maxent.corpus import Corpus
from maxent.corpus.splits import Split
from maxent.experiment.baselines import MAJORITY
from maxent.experiment.data import Data
from maxent.experiment.fitting import Fitter
from maxent.experiment.mistakes import confident_mistakes
from maxent.experiment.outcomes import Predictions
from maxent.experiment.report.page import write_report
from maxent.experiment.results import Entry, Result
from maxent.experiment.schema import EvaluationSettings
from maxent.experiment.scoring import result_of
from maxent.experiment.variants import Variant
from maxent.model.decisions import Decisions
from maxent.model.model import Model
from maxent.settings import Settings
from maxent.training.cross_validation import FOLDS, independent_groups, tuning_splits
from maxent.training.texts import Fit, cross_validate


def write_training_report(path: str | os.PathLike[str], fit: Fit, corpus: Corpus, settings: Settings) -> None:
    """Report on the held-out rows behind the model's own estimate or, if it has none, on the usual folds."""
    dataset, rows, copies = fit.design.dataset, np.arange(len(corpus)), fit.design.copies()
    groups = independent_groups(dataset, copies)
    found = fit.out_of_fold or cross_validate(
        dataset, settings, tuning_splits(dataset, rows, groups, settings.seed), True
    )
    splits, plan = [Split(fold.rows, fold.tested) for fold, _ in found.folds], EvaluationSettings(folds=FOLDS)
    plan = plan.model_copy(update={"metric": "micro_f1" if fit.model.multilabel else "accuracy"})
    data = Data(dataset, dataset.targets.values(rows), {"train": rows}, {}, copies, groups, plan, splits)
    fitter = Fitter(data, [Variant("maxent", settings)])
    fitter.adopt(fit, found)
    fitter.run_majority()
    result = result_of(Path(corpus.source).name, fitter, [MAJORITY], [], fit.model)
    method = "the latest training rows" if dataset.times is not None else "held-out training rows"
    method += f", grouped by {settings.group}" if isinstance(settings.group, str) else ""
    write_report(path, replace(result, method=method, notes=corpus.notes))


def write_model_report(path: str | os.PathLike[str], model: Model, corpus: Corpus, decisions: Decisions) -> None:
    """`decisions` are the model's on `corpus`."""
    predictions, scores = Predictions.of(decisions), decisions.evaluate(corpus.labels)
    truth = [(each,) for each in corpus.labels] if model.multilabel > corpus.multilabel else corpus.labels
    mistakes = confident_mistakes(model, model.documents(corpus), np.arange(len(corpus)), truth, predictions)
    entry = Entry("maxent", "variant", scores, predictions, [model.training.to_dict()], mistakes)
    name = Path(corpus.source).name
    metric = "micro_f1" if model.multilabel else "accuracy"
    write_report(path, Result(name, name, metric, len(corpus), [entry], entry, model, notes=corpus.notes))
