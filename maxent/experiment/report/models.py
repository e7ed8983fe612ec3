"""Reports on a model that was trained outside an experiment."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from maxent.classifier.predictions import Predictions
from maxent.config.settings import Settings
from maxent.corpus.corpus import Corpus
from maxent.experiment.baselines import MAJORITY
from maxent.experiment.config.schema import EvaluationSettings
from maxent.experiment.config.variants import Variant
from maxent.experiment.data import data_of
from maxent.experiment.fitting import Fitter
from maxent.experiment.mistakes import explained_mistakes
from maxent.experiment.report.page import write_report
from maxent.experiment.results import Entry, Result
from maxent.experiment.scoring import entries_of, result_of
from maxent.labels import likeliest
from maxent.model.model import Model
from maxent.training.pipeline import Fit


def write_training_report(path: str | os.PathLike[str], fit: Fit, corpus: Corpus, settings: Settings) -> None:
    """Report on the held-out rows behind the model's own estimate or, if it has none, on an experiment's folds."""
    data = data_of({"train": corpus}, EvaluationSettings(), [settings], fit)
    fitter = Fitter(data, [Variant("maxent", settings)])
    fitter.adopt(fit)
    fitter.run([MAJORITY], [])
    result = result_of(Path(corpus.source).name, fitter, entries_of(fitter, [MAJORITY], []), fit)
    write_report(path, replace(result, notes=corpus.notes))


def write_model_report(path: str | os.PathLike[str], model: Model, corpus: Corpus, predictions: Predictions) -> None:
    """Report on a model's predictions for a labelled corpus."""
    classifier = model.classifier
    documents = model.documents(corpus)
    y_true = predictions.chosen.conformed(likeliest(corpus.labels))
    scores = classifier.evaluate(documents, predictions, y_true)
    mistakes = explained_mistakes(classifier, documents, np.arange(len(corpus)), y_true, predictions)
    entry = Entry("maxent", "variant", scores, predictions, [model.training.to_dict()], mistakes)
    name = Path(corpus.source).name
    metric = classifier.targets_type.metric
    write_report(path, Result(name, name, metric, len(corpus), [entry], entry, model, documents, notes=corpus.notes))
