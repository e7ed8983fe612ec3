"""What held-out training rows decide: l2, the mixture of weights, thresholds, and the estimate of accuracy."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from maxent._util import progress
from maxent._util.threads import parallel_map
from maxent._util.types import Array
from maxent.config.settings import Settings
from maxent.data.splits import Split, group_count
from maxent.evaluation.metrics import majority_answers
from maxent.evaluation.uncertainty import variance_inflation
from maxent.model.decisions import Decisions, Policy, prior_scores
from maxent.model.scorer import to_probabilities
from maxent.model.summary import Abstention, HeldOut
from maxent.solvers.minimize import SolverResult
from maxent.training import blend, stacking
from maxent.training.cross_validation import FEWEST_GROUPS, independent_groups, tuning_splits
from maxent.training.design import Design, NothingToLearn
from maxent.training.fold import Fold
from maxent.training.magnitudes import label_counts, starting_l2s
from maxent.training.stacking import HeldOutScores, Mixture
from maxent.training.task import weights_of_rows
from maxent.training.thresholds import abstention_for, label_thresholds, least_familiarity, no_promise
from maxent.training.wishes import Wishes

_STEP, _MOST_STEPS = 4.0, 8
# The path goes on while a step lowers the held-out loss by this share, and by at least one nat.
_WORTHWHILE = 0.01
# On fewer groups than this, the rows that chose the mixture would flatter it: by about two points on fifty rows.
_FEW_GROUPS = 500


@dataclass(frozen=True)
class Tuning:
    """What held-out rows decided."""

    l2: float | None = None
    """None if there were too few rows to choose it."""
    mixture: Mixture = field(default_factory=Mixture)
    held_out: HeldOut | None = None
    abstention: Abstention | None = None
    thresholds: Array | None = None
    least_familiarity: float = 0.0

    @staticmethod
    def untried(wishes: Wishes) -> "Tuning":
        """For weights that no held-out row speaks for, and so can promise no precision."""
        return Tuning(wishes.l2, abstention=no_promise(wishes.precision) if wishes.precision else None)


@dataclass(frozen=True, eq=False)
class OutOfFold:
    """The answers for the held-out rows, from which a model's estimate, its report and an audit all come."""

    rows: Array
    decisions: Decisions
    tuning: Tuning
    folds: list[tuple[Fold, SolverResult]]
    """Each fold with its fit at the chosen l2, in the order of `rows`."""


@dataclass(frozen=True, eq=False)
class _Trial:
    l2: float
    base: Array
    others: dict[str, Array]
    mixture: Mixture
    results: list[SolverResult]


class Tuner:
    """Cross-validates some rows of a dataset, to settle what the settings leave open."""

    def __init__(self, design: Design, settings: Settings, rows: Array, wishes: Wishes, threads: int) -> None:
        self._design, self._dataset, self._rows = design, design.dataset, rows
        self._settings, self._wishes, self._threads = settings, wishes, threads
        self._folds: list[Fold] = []

    def latest(self) -> Fold | None:
        """The last fit that got anywhere, which is the best that there is after Ctrl-C."""
        return next((fold for fold in self._folds if fold.result), None)

    def run(self, splits: list[Split] | None = None, explained: bool = False) -> OutOfFold | None:
        """Tune on `splits`, or on the usual ones; None if there are too few rows. `explained` keeps the folds."""
        wishes, copies = self._wishes, self._design.copies()
        self._distinct = group_count(copies[self._rows])
        groups = independent_groups(self._dataset, copies)
        if splits is None and self._distinct >= FEWEST_GROUPS:
            splits = tuning_splits(self._dataset, self._rows, groups, self._settings.seed)
        if not self._prepare(splits or []):
            return None
        self._held = np.concatenate([fold.tested for fold in self._folds])
        with progress.task("Trying settings on held-out rows") as advance, progress.listening(None):

            def attempt(l2: float) -> _Trial:
                advance(note=f"l2 {l2:.2g}")
                return self._trial(float(f"{l2:.2g}") if wishes.l2 is None else l2, explained)

            if wishes.l2 is None:
                first = self._folds[0]
                ends = (_walk(attempt, start) for start in starting_l2s(first.design, first.task, first.rows))
                best = min(ends, key=lambda trial: trial.mixture.loss)
            else:
                best = attempt(wishes.l2)
        found = self._conclude(best, groups[self._held])
        del self._folds[1:]
        return found

    def _prepare(self, splits: list[Split]) -> bool:
        # A class weight of 0 can leave one side of a split with nothing in it.
        counted = self._rows[weights_of_rows(self._design, self._settings, self._rows) > 0]
        if len(counted) < len(self._rows):
            splits = [split for split in splits if all(np.isin(side, counted).any() for side in split)]
        blended, each = self._wishes.blend, max(self._threads // max(len(splits), 1), 1)
        try:
            self._folds = parallel_map(
                lambda split: Fold(self._design, self._settings, split, blended, each), splits, self._threads
            )
        except NothingToLearn:
            return False
        return bool(splits)

    def _held_out_scores(self, base: Array, others: dict[str, Array]) -> HeldOutScores:
        truth = self._dataset.targets.truth[self._held]
        row_weights = weights_of_rows(self._design, self._settings, self._held)
        # Copies of a text are one piece of evidence against the prior on the coefficients.
        row_weights = row_weights / row_weights.mean() * self._distinct / len(self._rows)
        if truth.ndim == 1:
            return HeldOutScores(base, others, truth, row_weights)
        draws = np.random.default_rng(self._settings.seed).random(truth.shape, np.float32)
        return stacking.as_two_labels(
            base, others | {"offset": np.ones_like(base)} if self._settings.bias else others, truth, row_weights, draws
        )

    def _trial(self, l2: float, explained: bool) -> _Trial:
        found = parallel_map(lambda fold: fold.scores(l2), self._folds, self._threads)
        base = np.concatenate([scores for scores, _ in found])
        others = {
            name: np.concatenate([parts[name] for _, parts in found])
            for name in found[0][1]
            if all(name in parts for _, parts in found)
        }
        results = [fold.result for fold in self._folds if explained and fold.result]
        return _Trial(l2, base, others, self._best_mixture(self._held_out_scores(base, others)), results)

    def _best_mixture(self, held: HeldOutScores) -> Mixture:
        targets = self._dataset.targets
        priors = blend.priors(self._design.features.vectoriser, len(targets.labels), targets.multilabel)
        return stacking.best_mixture(held, priors)

    def _cross_fitted_scores(self, trial: _Trial) -> Array:
        """Each fold's scores under the mixture that the other folds choose."""
        held, scores = self._held_out_scores(trial.base, trial.others), np.empty_like(trial.base)
        folds = np.repeat(np.arange(len(self._folds)), [len(fold.tested) for fold in self._folds])
        for fold in range(len(self._folds)):
            rest = replace(held, row_weights=held.row_weights * (folds != fold))
            mixture = stacking.calibrated(self._best_mixture(rest), rest)
            scores[folds == fold] = mixture.scores(trial.base, trial.others)[folds == fold]
        return scores

    def _majority_answers(self) -> Array:
        """The majority baseline's answer for each held-out row, from the training rows of its own fold."""
        counts = (label_counts(self._dataset, self._settings, fold.rows) for fold in self._folds)
        folds = zip(counts, self._folds, strict=True)
        return np.concatenate([majority_answers(own, len(fold.tested), fold.inputs.candidates) for own, fold in folds])

    def _conclude(self, trial: _Trial, groups: Array) -> OutOfFold:
        dataset, targets, wishes, mixture = self._dataset, self._dataset.targets, self._wishes, Mixture()
        if wishes.calibrate:
            mixture = stacking.calibrated(trial.mixture, self._held_out_scores(trial.base, trial.others))
        if wishes.calibrate and not targets.multilabel and len(self._folds) > 1 and self._distinct < _FEW_GROUPS:
            scores = self._cross_fitted_scores(trial)
        else:
            scores = mixture.scores(trial.base, trial.others | {"offset": np.ones(1)})
        counts = label_counts(dataset, self._settings, self._rows)
        class_weights = wishes.decision_weights(counts, len(self._rows), targets)
        thresholds = None
        if targets.multilabel:
            thresholds = label_thresholds(
                to_probabilities(scores.copy(), True), targets.truth[self._held], class_weights
            )
        gets_prior = self._folds[0].task.lacks_blank_rows()
        prior = prior_scores(counts, len(self._rows), targets.multilabel) if gets_prior else None
        policy = Policy(thresholds, None if targets.multilabel else class_weights, prior)
        decisions = policy.decide(
            targets.labels, scores, np.concatenate([fold.inputs.evidence for fold in self._folds])
        )
        decisions = replace(decisions, policy=replace(policy, least_familiarity=least_familiarity(decisions)))
        scored = decisions.evaluate(targets.values(self._held), groups)
        metric = "micro_f1" if targets.multilabel else "accuracy"
        inflation = variance_inflation([fold.split for fold in self._folds])
        low, high = scored.with_variance_inflation(inflation).interval(metric)
        majority = None if targets.multilabel else scored.with_majority(self._majority_answers()).majority_accuracy
        estimate = HeldOut(len(self._held), metric, float(getattr(scored, metric)), float(low), float(high), majority)
        promise = abstention_for(wishes.precision, decisions, scored.correct, groups) if wishes.precision else None
        decisions = replace(decisions, policy=decisions.policy.keeping(promise))
        tuning = Tuning(trial.l2, mixture, estimate, promise, thresholds, decisions.policy.least_familiarity)
        return OutOfFold(self._held, decisions, tuning, list(zip(self._folds, trial.results, strict=False)))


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
