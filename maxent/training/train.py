"""Training as users ask for it: on the labelled rows, and on any keywords and unlabelled rows."""

from dataclasses import replace

from maxent._util.types import Array
from maxent.config.settings import Settings
from maxent.data.dataset import Dataset
from maxent.errors import SettingError, warn
from maxent.solvers.minimize import warn_unless_converged
from maxent.training.pipeline import Fit, Pipeline
from maxent.training.recall import warn_of_unmet
from maxent.training.thresholds import warn_if_no_promise
from maxent.training.tuning import TuningPlan


def pipeline_for(dataset: Dataset, settings: Settings, rows: Array | None = None, after: Fit | None = None) -> Pipeline:
    """Return the pipeline for some labelled rows, or all, and whatever else the settings say to learn from.

    `after` is as for `Pipeline.of`.
    """
    if dataset.documents.strip != settings.stripped:  # An experiment may compare what is stripped.
        other = replace(dataset, documents=replace(dataset.documents, strip=settings.stripped))
        dataset = dataset.cached(("strip", settings.stripped), lambda: other)
    if settings.needs_more_rows:
        from maxent.training.unlabelled.labeller import Labeller

        pipeline = Labeller.of(dataset, settings).pipeline(rows)
    else:
        pipeline = Pipeline.of(dataset, settings, rows, after)
    return replace(pipeline, recorded=pipeline.recorded | {"fingerprint": pipeline.features.fingerprint(pipeline.rows)})


def fit_dataset(dataset: Dataset, settings: Settings, keep_folds: bool = False) -> Fit:
    """Train on all the rows as a user asked, and warn of whatever could not be done."""
    for key in () if keep_folds or TuningPlan.of(settings, dataset.targets) else ("group", "time"):
        if getattr(settings, key) is not None:
            message = f"{key} says which rows to hold out, but with a given penalty no rows are held out."
            raise SettingError(f"{message} Remove it, or add calibrate: true.", (key,))
    fit = replace(pipeline_for(dataset, settings), keeps="folds" if keep_folds else "nothing").run_until_interrupted()
    training = fit.classifier.training
    warn_unless_converged(training.status, training.solver)
    if training.status != "interrupted":
        warn_if_no_promise(training.abstention)
        warn_of_unmet(training.recall)
        if (settings.calibrate or settings.blend) and training.held_out is None:
            warn(
                "The model is not calibrated or blended: that takes ten distinct texts, some of which can be held "
                "out, and a solver that converges."
            )
    return fit
