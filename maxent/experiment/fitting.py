"""Every variant on every split, on threads, with each finished fit kept on disk so that a killed run can go on."""

import hashlib
import json
import secrets
import shutil
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from maxent._util import progress
from maxent._util.blocks import Blocks
from maxent._util.files import replacing
from maxent._util.threads import parallel_map
from maxent._util.types import Array
from maxent.classifier.predictions import MOST_HELD_LABELS, Predictions
from maxent.experiment.baselines import MAJORITY, baseline_predictions
from maxent.experiment.config.variants import Variant, blaming, penalty_paths
from maxent.experiment.data import Data
from maxent.experiment.mistakes import EXPLAINED, FEWEST_EXPLAINED, explained_mistakes
from maxent.labels import LabelEncoder
from maxent.targets.base import TARGETS
from maxent.training.pipeline import Fit, Pipeline
from maxent.training.train import pipeline_for


@dataclass(frozen=True, eq=False)
class Outcome:
    """What is kept of one fit once its model has been dropped."""

    predictions: Predictions
    """For the split's tested rows."""
    record: dict[str, Any]
    """How training went, and the score on dev, as JSON can hold them."""
    mistakes: list[dict[str, Any]] = field(default_factory=list)


@dataclass(frozen=True)
class Checkpoints:
    """The folder in which an experiment keeps its finished fits until it ends."""

    folder: Path
    """Named after the experiment's fingerprint, so that no other experiment finds these fits."""
    stale_drafts: tuple[Path, ...]
    """Those of killed runs. A draft that appears later belongs to a run of the same experiment that is still going."""

    @staticmethod
    def resumed(folder: Path) -> "Checkpoints":
        """Take over whatever earlier runs have left in `folder`."""
        return Checkpoints(folder, tuple(folder.glob("draft-*")))

    def new_draft(self) -> Path:
        """Name a draft of the run folder. It lies among the fits, so that a run that resumes them finds it."""
        return self.folder / f"draft-{secrets.token_hex(6)}"

    def load(self, key: object, labels: LabelEncoder) -> Outcome | None:
        """Return the outcome that was saved under `key`, if a whole one can be read."""
        try:
            with self._path(key).open("rb") as file, np.load(file) as stored:
                kind, *rest = json.loads(stored["rest"].tobytes())
                y, probability, familiarity, codes, table = (stored[f"arr_{number}"] for number in range(5))
                chosen = TARGETS[kind](labels, y)
                return Outcome(Predictions(chosen, probability, familiarity, codes, Blocks.of(table)), *rest)
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            return None

    def save(self, key: object, outcome: Outcome) -> None:
        """Keep an outcome under `key`, unless its labels are too many for their probabilities to be held."""
        found = outcome.predictions
        if found.table.n_labels > MOST_HELD_LABELS:
            return
        arrays = found.chosen.as_array(), found.probability, found.familiarity, found.status_codes, found.table.whole()
        rest = json.dumps([found.chosen.name, outcome.record, outcome.mistakes]).encode()
        with replacing(self._path(key)) as draft, draft.open("wb") as file:
            np.savez(file, *arrays, rest=np.frombuffer(rest, np.uint8))

    def clear(self) -> None:
        """Remove the fits, and whatever killed runs left beside them."""
        for draft in self.stale_drafts:
            shutil.rmtree(draft, ignore_errors=True)
        for path in [*self.folder.glob("*.npz"), *self.folder.glob(".*.partial")]:
            path.unlink(missing_ok=True)
        with suppress(OSError):
            self.folder.rmdir()

    def _path(self, key: object) -> Path:
        return self.folder / f"{hashlib.sha256(ascii(key).encode()).hexdigest()[:24]}.npz"


class Trial(NamedTuple):
    """One variant or baseline, on a share of one split's training rows."""

    name: str
    split: int
    share: float = 1.0


def merit(metric: str, score: float) -> float:
    """Turn a score into a number for which higher is better."""
    return -score if metric == "log_loss" else score


def record_of(fit: Fit) -> dict[str, Any]:
    """Return how a fit went, as values that JSON can hold."""
    summary = fit.classifier.training.to_dict()
    del summary["constraints"]
    return summary | {
        "predicates": fit.classifier.features.vectoriser.n_columns,
        "weights": int((fit.classifier.weights.values != 0).sum()),
        "seconds": fit.result.seconds,
        "history": [asdict(step) for step in fit.result.history],
    }


@dataclass(eq=False)
class Fitter:
    """The work of fitting every variant and baseline on every split, and the outcomes so far."""

    data: Data
    variants: list[Variant]
    checkpoints: Checkpoints | None = None
    outcomes: dict[Trial, Outcome] = field(default_factory=dict)
    resumed: int = 0
    """How many fits an earlier run had finished."""
    _kept: tuple[tuple[float, int], Variant, Fit] | None = None
    _lock: Lock = field(default_factory=Lock)
    _advance: Callable[[], None] = lambda: None

    def run(self, baselines: list[str], shares: list[float], final: bool = False) -> None:
        """Make every fit. With `final`, a lone variant's fit on all the training rows runs beside its folds."""
        splits, threads = range(len(self.data.splits)), self.data.dataset.threads
        paths = penalty_paths(self.variants)
        jobs: list[Callable[[int], object]] = [
            partial(self._path, path, split, share) for share in (1.0, *shares) for split in splits for path in paths
        ]
        total = len(splits) * (len(self.variants) * (1 + len(shares)) + len(baselines))
        jobs += [partial(self._baseline, name, split) for name in baselines if name != MAJORITY for split in splits]
        if final and len(self.variants) == 1 and self.data.tested_split == "train":
            jobs.insert(0, partial(self.final, self.variants[0]))
        with progress.task("Fitting", total) as self._advance:
            self._warm_up()
            parallel_map(partial(_without_progress, max(threads // len(jobs), 1)), jobs, threads)
            for split in splits if MAJORITY in baselines else ():
                self._baseline(MAJORITY, split, 1)

    def adopt(self, fit: Fit) -> None:
        """Take the folds on which `fit` was tuned as the first variant's, in place of fitting them again."""
        name = self.variants[0].name
        pipeline = Pipeline(fit.estimator.features, self.variants[0].settings, fit.estimator.rows)
        for split, (fold, result, predictions) in enumerate(fit.tuning.folds):
            of_fold = pipeline.assemble(fold.estimator, result, fit.classifier.training.l2, fit.tuning)
            mistakes = self._mistakes(of_fold, fold.split.test, predictions)
            self.outcomes[Trial(name, split)] = Outcome(predictions, record_of(fit), mistakes)

    def final(self, variant: Variant, threads: int | None = None) -> Fit:
        """Return the fit of a variant on all the training rows, making it if it has not been kept."""
        if self._kept is None or self._kept[1] is not variant:
            self._kept = (0.0, 0), variant, self._fit(variant, self.data.rows["train"], threads)
        return self._kept[2]

    def _warm_up(self) -> None:
        """Run each solver of a race briefly, so that no clock includes the compiling of its kernels."""
        entrants = {variant.settings.solver: variant for variant in self.variants}
        for variant in entrants.values() if len(entrants) > 1 else ():
            if not (
                self.checkpoints and self.checkpoints.load(Trial(variant.name, 0), self.data.dataset.targets.labels)
            ):
                brief = Variant(variant.name, variant.settings.model_copy(update={"max_iter": 2}), variant.choices)
                self._fit(brief, self.data.splits[0].train, 1)

    def _fit(self, variant: Variant, rows: Array, threads: int | None, after: Fit | None = None) -> Fit:
        settings = variant.settings.model_copy(update={"threads": threads} if threads else {})
        with blaming(variant.choices):
            return pipeline_for(self.data.dataset, settings, rows, after).run()

    def _path(self, path: list[Variant], split: int, share: float, threads: int) -> None:
        data, fit = self.data, None
        train, test = data.splits[split]
        rows = train if share == 1 else data.share_of(train, share, self.variants[0].settings.seed)
        for variant in path:
            trial = Trial(variant.name, split, share)
            if self._resume(trial):
                continue
            fit = self._fit(variant, rows, threads, fit)
            predictions, record, mistakes = fit.predict(test), record_of(fit), []
            if share == 1 and data.dev is not None:
                record["dev"] = getattr(fit.predict(data.dev).evaluate(data.truth_of(data.dev)), data.metric)
            if share == 1 and not variant.ablation:
                mistakes = self._mistakes(fit, test, predictions)
                self._offer(variant, fit, record)
            self._finish(trial, Outcome(predictions, record, mistakes))

    def _mistakes(self, fit: Fit, rows: Array, predictions: Predictions) -> list[dict[str, Any]]:
        count = max(EXPLAINED // (len(self.data.splits) * len(self.variants)), FEWEST_EXPLAINED)
        features, truth = fit.estimator.features, self.data.truth_of(rows)
        documents = features.dataset.documents
        return explained_mistakes(fit.classifier, documents, rows, truth, predictions, count, features.transform)

    def _offer(self, variant: Variant, fit: Fit, record: dict[str, Any]) -> None:
        """Keep a fit on all the training rows, if it is the likeliest yet to be the final model."""
        rank = merit(self.data.metric, record.get("dev", 0.0)), -self.variants.index(variant)
        with self._lock:
            if self.data.tested_split != "train" and (self._kept is None or rank > self._kept[0]):
                self._kept = rank, variant, fit

    def _baseline(self, name: str, split: int, threads: int) -> None:
        trial, (train, test) = Trial(name, split), self.data.splits[split]
        if name == MAJORITY or not self._resume(trial):
            predictions = baseline_predictions(name, self.data.dataset, self.variants[0].settings, train, test)
            self._finish(trial, Outcome(predictions, {"documents": len(train)}), saved=name != MAJORITY)

    def _resume(self, trial: Trial) -> bool:
        if trial in self.outcomes:
            self._advance()
            return True
        if outcome := self.checkpoints and self.checkpoints.load(trial, self.data.dataset.targets.labels):
            with self._lock:
                self.resumed += 1
            self._finish(trial, outcome, saved=False)
        return bool(outcome)

    def _finish(self, trial: Trial, outcome: Outcome, saved: bool = True) -> None:
        if saved and self.checkpoints:
            self.checkpoints.save(trial, outcome)
        self.outcomes[trial] = outcome
        self._advance()


def _without_progress(threads: int, job: Callable[[int], object]) -> None:
    """Run a job with no progress bars of its own, since one bar counts the fits."""
    with progress.listening(None):
        job(threads)
