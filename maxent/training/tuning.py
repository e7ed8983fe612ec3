"""What held-out training rows decide: l2, the mixture of weights, thresholds, and the estimate of accuracy."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from maxent import progress
from maxent.corpus.splits import Split, held_out, stratified_folds
from maxent.evaluation.majority import majority_answers
from maxent.kernels.jit import Array
from maxent.kernels.threads import spread
from maxent.model.decisions import Decisions
from maxent.model.scorer import to_probabilities
from maxent.model.summary import Abstention, HeldOut
from maxent.settings import Settings
from maxent.solvers.solve import Result
from maxent.training import stacking
from maxent.training.design import Design, NothingToLearn
from maxent.training.fold import Fold
from maxent.training.magnitudes import label_sizes, starting_l2s
from maxent.training.stacking import Mixture
from maxent.training.task import Task, weights_of_rows
from maxent.training.thresholds import abstention, label_thresholds
from maxent.training.wishes import Wishes

_FOLDS = 5
# As many of the folds are used as it takes to hold out this many rows, and no more of one than the most.
_ENOUGH_ROWS, _MOST_ROWS = 3500, 20_000
_FEWEST_GROUPS, _FEWEST_TO_BLEND = 10, 200
_STEP, _MOST_STEPS = 4.0, 8
# The path goes on while a step lowers the held-out loss by this share, and by at least one nat.
_WORTHWHILE = 0.01


@dataclass(frozen=True)
class Tuning:
    l2: float | None = None
    """None if there were too few rows to choose it."""
    mixture: Mixture = field(default_factory=Mixture)
    held_out: HeldOut | None = None
    abstention: Abstention | None = None
    thresholds: Array | None = None

    @staticmethod
    def untried(wishes: Wishes) -> "Tuning":
        """For weights that no held-out row speaks for, and so can promise no precision."""
        return Tuning(wishes.l2, abstention=Abstention(wishes.precision, None, 0.0, None) if wishes.precision else None)


@dataclass(frozen=True, eq=False)
class _Trial:
    l2: float
    base: Array
    others: dict[str, Array]
    mixture: Mixture


class Tuner:
    def __init__(self, design: Design, settings: Settings, rows: Array, wishes: Wishes, threads: int) -> None:
        self._design, self._dataset, self._rows = design, design.dataset, rows
        self._settings, self._wishes, self._threads = settings, wishes, threads
        self._folds: list[Fold] = []

    def latest(self) -> tuple[Design, Task, Array, Result, float] | None:
        """The last fit that got anywhere, which is the best that there is after Ctrl-C."""
        return next(((f.design, f.task, f.rows, f.result, f.l2) for f in self._folds if f.result), None)

    def run(self) -> Tuning:
        wishes, splits = self._wishes, self._splits()
        if not (splits and self._prepare(splits)):
            return Tuning.untried(wishes)
        self._held = np.concatenate([split.test for split in splits])
        with progress.task("Trying settings on held-out rows") as advance, progress.listening(None):

            def attempt(l2: float) -> _Trial:
                advance(note=f"l2 {l2:.2g}")
                return self._trial(float(f"{l2:.2g}") if wishes.l2 is None else l2)

            if wishes.l2 is None:
                first = self._folds[0]
                ends = (_walk(attempt, start) for start in starting_l2s(first.design, first.task, first.rows))
                best = min(ends, key=lambda trial: trial.mixture.loss)
            else:
                best = attempt(wishes.l2)
        tuning = self._conclude(best)
        del self._folds[1:]
        return tuning

    @cached_property
    def _groups(self) -> Array:
        """Of the training rows. A text that was on both sides of a split would flatter the weakest penalty."""
        given = self._dataset.groups
        return np.asarray((self._design.text_keys() if given is None else given)[self._rows])

    def _splits(self) -> list[Split]:
        truth, seed = self._dataset.targets.truth[self._rows], self._settings.seed
        self._independent = len(np.unique(self._groups))
        if self._independent < _FEWEST_GROUPS:
            return []
        strata = truth.argmax(axis=1) if truth.ndim == 2 else truth
        if len(truth) >= _FOLDS * _ENOUGH_ROWS:
            share = min(1 / _FOLDS, _MOST_ROWS / len(truth))
            folds = held_out(strata, share, groups=self._groups, seed=seed, warn=False)
        else:
            folds = stratified_folds(strata, _FOLDS, groups=self._groups, seed=seed, warn=False)
        wanted = math.ceil(_ENOUGH_ROWS * _FOLDS / len(truth))
        counts = weights_of_rows(self._design, self._settings, self._rows) > 0
        # A class weight of 0 can leave one side of a split with nothing in it.
        folds = [fold for fold in folds if counts[fold.train].any() and counts[fold.test].any()]
        return [Split(self._rows[fold.train], self._rows[fold.test]) for fold in folds[:wanted]]

    def _prepare(self, splits: list[Split]) -> bool:
        blended, each = (
            self._wishes.blend and self._independent >= _FEWEST_TO_BLEND,
            max(self._threads // len(splits), 1),
        )
        try:
            self._folds = spread(
                lambda split: Fold(self._dataset, self._settings, split, blended, each), splits, self._threads
            )
        except NothingToLearn:
            return False
        return True

    def _held_out_problem(self, base: Array, others: dict[str, Array]) -> tuple[Array, dict[str, Array], Array, Array]:
        truth, row_weights = (
            self._dataset.targets.truth[self._held],
            weights_of_rows(self._folds[0].design, self._settings, self._held),
        )
        # Copies of a text are one piece of evidence against the prior on the coefficients.
        row_weights = row_weights / row_weights.mean() * self._independent / len(self._rows)
        if truth.ndim == 1:
            return base, others, truth, row_weights
        draws = np.random.default_rng(self._settings.seed).random(truth.shape, np.float32)
        return stacking.as_two_labels(
            base, others | {"offset": np.ones_like(base)} if self._settings.bias else others, truth, row_weights, draws
        )

    def _trial(self, l2: float) -> _Trial:
        found = spread(lambda fold: fold.scores(l2), self._folds, self._threads)
        base = np.concatenate([scores for scores, _ in found])
        others = {
            name: np.concatenate([parts[name] for _, parts in found])
            for name in found[0][1]
            if all(name in parts for _, parts in found)
        }
        return _Trial(l2, base, others, stacking.mixture(*self._held_out_problem(base, others)))

    def _majority_answers(self) -> Array:
        """The majority baseline's answer for each held-out row, from the training rows of its own fold."""
        targets, row_weights, answers = self._dataset.targets, self._dataset.row_weights(self._settings), []
        for fold in self._folds:
            counts = label_sizes(targets, fold.rows, row_weights[fold.rows])
            answers.append(majority_answers(counts, len(fold.inputs.matrix), fold.inputs.candidates))
        return np.concatenate(answers)

    def _conclude(self, trial: _Trial) -> Tuning:
        targets, wishes, mixture = self._dataset.targets, self._wishes, Mixture()
        if wishes.calibrate:
            mixture = stacking.calibrated(trial.mixture, *self._held_out_problem(trial.base, trial.others))
        scores = mixture.scores(trial.base, trial.others | {"offset": np.ones(1)})
        probabilities = to_probabilities(scores, targets.multilabel)
        thresholds = label_thresholds(probabilities, targets.truth[self._held]) if targets.multilabel else None
        evidence = np.concatenate([fold.inputs.evidence for fold in self._folds])
        decisions = Decisions(targets.labels, probabilities, evidence, thresholds=thresholds)
        groups = self._groups[np.searchsorted(self._rows, self._held)]
        scored = decisions.evaluate(targets.values(self._held), groups)
        metric = "micro_f1" if targets.multilabel else "accuracy"
        low, high = scored.interval(metric)
        majority = None if targets.multilabel else scored.with_majority(self._majority_answers()).majority_accuracy
        estimate = HeldOut(len(self._held), metric, float(getattr(scored, metric)), float(low), float(high), majority)
        promise = None
        if wishes.precision:
            promise = abstention(wishes.precision, decisions.probability, scored.correct, evidence, groups)
        return Tuning(trial.l2, mixture, estimate, promise, thresholds)


def _walk(attempt: Callable[[float], _Trial], middle: float) -> _Trial:
    """Try both sides of `middle`, then go on in the better direction for as long as it pays."""
    previous, best = attempt(middle * _STEP**0.5), attempt(middle / _STEP**0.5)
    if previous.mixture.loss < best.mixture.loss:
        previous, best = best, previous
    for _ in range(_MOST_STEPS):
        if previous.mixture.loss - best.mixture.loss < max(_WORTHWHILE * best.mixture.loss, 1):
            break
        previous, best = best, attempt(best.l2 * (_STEP if best.l2 > previous.l2 else 1 / _STEP))
    return min(best, previous, key=lambda trial: trial.mixture.loss)
