"""Every variant on every split, on threads, with each finished fit kept."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from threading import Lock
from typing import Any, NamedTuple

from maxent._util import progress
from maxent._util.threads import parallel_map
from maxent._util.types import Array
from maxent.experiment.baselines import MAJORITY, baseline_predictions
from maxent.experiment.checkpoints import Checkpoints
from maxent.experiment.config.variants import Variant, blaming, penalty_paths
from maxent.experiment.data import Data
from maxent.experiment.mistakes import SHOWN, confident_mistakes
from maxent.experiment.outcomes import Outcome, Predictions
from maxent.training.assembly import model_of
from maxent.training.texts import Fit, fit_rows
from maxent.training.tuning import OutOfFold


class Trial(NamedTuple):
    """One variant or baseline, on a share of one split's training rows."""

    name: str
    split: int
    share: float = 1.0


def merit(metric: str, score: float) -> float:
    """Higher is better."""
    return -score if metric == "log_loss" else score


def record_of(fit: Fit) -> dict[str, Any]:
    summary = fit.model.training.to_dict()
    del summary["constraints"]
    return summary | {
        "predicates": fit.model.scorer.vectoriser.n_columns,
        "weights": int((fit.model.scorer.weights != 0).sum()),
        "seconds": fit.seconds,
        "history": [asdict(step) for step in fit.history],
    }


@dataclass(eq=False)
class Fitter:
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
        """With `final`, a lone variant's fit on all the training rows runs beside its folds."""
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

    def adopt(self, fit: Fit, found: OutOfFold) -> None:
        """Take the folds on which `fit` was tuned as the first variant's, in place of fitting them again."""
        name, settings, start = self.variants[0].name, self.variants[0].settings, 0
        pooled = Predictions.of(found.decisions)
        for split, (fold, result) in enumerate(found.folds):
            assert found.tuning.l2 is not None
            model = model_of(fold.design, fold.task, fold.rows, result, found.tuning.l2, found.tuning, settings)
            predictions = Predictions(*(each[start : start + len(fold.tested)] for each in pooled))
            mistakes = self._mistakes(replace(fit, model=model, design=fold.design), fold.tested, predictions)
            self.outcomes[Trial(name, split)] = Outcome(predictions, record_of(fit), mistakes)
            start += len(fold.tested)

    def final(self, variant: Variant, threads: int | None = None) -> Fit:
        """`variant` on all the training rows."""
        if self._kept is None or self._kept[1] is not variant:
            self._kept = (0.0, 0), variant, self._fit(variant, self.data.rows["train"], threads)
        return self._kept[2]

    def _warm_up(self) -> None:
        """In a race, no solver's clock should include the compiling of its kernels."""
        entrants = {variant.settings.solver: variant for variant in self.variants}
        for variant in entrants.values() if len(entrants) > 1 else ():
            if not (self.checkpoints and self.checkpoints.load(Trial(variant.name, 0))):
                brief = Variant(variant.name, variant.settings.model_copy(update={"max_iter": 2}), variant.choices)
                self._fit(brief, self.data.splits[0].train, 1)

    def _fit(self, variant: Variant, rows: Array, threads: int | None, after: Fit | None = None) -> Fit:
        settings = variant.settings.model_copy(update={"threads": threads} if threads else {})
        with blaming(variant.choices):
            fit = fit_rows(self.data.dataset, settings, rows, after=after)
        if fit.model.training.status == "interrupted":
            raise KeyboardInterrupt
        fit.model.threads = variant.settings.threads
        return fit

    def _path(self, path: list[Variant], split: int, share: float, threads: int) -> None:
        data, fit = self.data, None
        train, test = data.splits[split]
        rows = train if share == 1 else data.share_of(train, share, self.variants[0].settings.seed)
        for variant in path:
            trial = Trial(variant.name, split, share)
            if self._resume(trial):
                continue
            fit = self._fit(variant, rows, threads, fit)
            predictions, record, mistakes = Predictions.of(fit.decide(test)), record_of(fit), []
            if share == 1 and data.dev is not None:
                record["dev"] = getattr(fit.decide(data.dev).evaluate(data.truth_of(data.dev)), data.metric)
            if share == 1 and not variant.ablation:
                mistakes = self._mistakes(fit, test, predictions)
                self._offer(variant, fit, record)
            self._finish(trial, Outcome(predictions, record, mistakes))

    def _mistakes(self, fit: Fit, rows: Array, predictions: Predictions) -> list[dict[str, Any]]:
        count = min(math.ceil(1.5 * SHOWN / len(self.data.splits)), SHOWN)
        documents, inputs_of = self.data.dataset.documents, partial(fit.design.inputs, threads=1)
        return confident_mistakes(fit.model, documents, rows, self.data.truth_of(rows), predictions, count, inputs_of)

    def _offer(self, variant: Variant, fit: Fit, record: dict[str, Any]) -> None:
        """A fit on all the training rows may be the final model. Only the likeliest is held in memory."""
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
        if outcome := self.checkpoints and self.checkpoints.load(trial):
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
    """One bar counts the fits, so a fit shows none of its own."""
    with progress.listening(None):
        job(threads)
