"""Reports on a model that was trained outside an experiment."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from maxent.config.settings import Settings
from maxent.corpus.corpus import Corpus
from maxent.experiment.baselines import MAJORITY
from maxent.experiment.config.schema import EvaluationSettings
from maxent.experiment.config.variants import Variant
from maxent.experiment.data import data_of
from maxent.experiment.fitting import Fitter
from maxent.experiment.mistakes import confident_mistakes
from maxent.experiment.outcomes import Predictions
from maxent.experiment.report.page import write_report
from maxent.experiment.results import Entry, Result
from maxent.experiment.scoring import result_of
from maxent.model.decisions import Decisions
from maxent.model.majority import with_majority
from maxent.model.model import Model
from maxent.training.texts import Fit


def write_training_report(path: str | os.PathLike[str], fit: Fit, corpus: Corpus, settings: Settings) -> None:
    """Report on the held-out rows behind the model's own estimate or, if it has none, on an experiment's folds."""
    data = data_of({"train": corpus}, EvaluationSettings(), [settings], fit)
    fitter = Fitter(data, [Variant("maxent", settings)])
    if fit.out_of_fold:
        fitter.adopt(fit, fit.out_of_fold)
    fitter.run([MAJORITY], [])
    result = result_of(Path(corpus.source).name, fitter, [MAJORITY], [], fit.model)
    write_report(path, replace(result, notes=corpus.notes))


def write_model_report(path: str | os.PathLike[str], model: Model, corpus: Corpus, decisions: Decisions) -> None:
    """`decisions` are the model's on `corpus`."""
    predictions, documents = Predictions.of(decisions), model.documents(corpus)
    scores = with_majority(decisions.evaluate(corpus.labels), model, documents)
    truth = [(each,) for each in corpus.labels] if model.multilabel > corpus.multilabel else corpus.labels
    mistakes = confident_mistakes(model, documents, np.arange(len(corpus)), truth, predictions)
    entry = Entry("maxent", "variant", scores, predictions, [model.training.to_dict()], mistakes)
    name = Path(corpus.source).name
    metric = "micro_f1" if model.multilabel else "accuracy"
    write_report(path, Result(name, name, metric, len(corpus), [entry], entry, model, notes=corpus.notes))
