"""What held-out training rows decide: l2, the blend, thresholds, and the estimate of accuracy."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from maxent._util import progress
from maxent._util.threads import parallel_map, thread_count
from maxent._util.types import Array
from maxent.classifier.drift import reference_of
from maxent.classifier.predictions import DecisionRule, Predictions
from maxent.classifier.summary import Abstention, HeldOut, Recall, Reference
from maxent.config.settings import Settings
from maxent.data.dataset import Dataset
from maxent.data.splits import (
    ENOUGH_ROWS,
    FEWEST_GROUPS,
    Split,
    group_count,
    independent_groups,
    tuning_splits,
    with_untested_rows,
)
from maxent.errors import NothingToLearn, SettingError
from maxent.evaluation.metrics import Scores, majority_answers
from maxent.evaluation.uncertainty import variance_inflation
from maxent.features.weighting import UNIT
from maxent.linear.sampling import CellSample
from maxent.solvers.minimize import SolverResult
from maxent.targets.base import Targets
from maxent.training.blend import Blend, coefficient_priors
from maxent.training.calibration import HeldOutScores, best_blend, calibrated, rescaled
from maxent.training.estimator import Estimator, Sampled, scaled_l2, with_pairs_chosen
from maxent.training.features import FittedFeatures, fit_features, near_copies
from maxent.training.folds import Fold, FoldFit
from maxent.training.recall import met_goals, unmet_goals
from maxent.training.thresholds import abstention_for, least_familiarity, no_promise

# The search for l2 moves by this factor, while a step lowers the held-out loss by this share and by at least one nat.
# On 300 and 3,000 training rows of six corpora, half or twice either moved the mean accuracy by under 0.1 points.
_STEP, _MOST_STEPS, _WORTHWHILE = 4.0, 8, 0.01
# The blend does most of the work of l2. On 200 to 200,000 training rows of sixteen corpora, some with wrong labels, the
# first l2 was as accurate as a search, and left the unblended inverse temperature within these bounds. Outside them,
# the search is made.
_SETTLED_TEMPERATURES = 0.25, 2.5
# On the same rows, two labels did best on the strong side of the usual l2 if a row had fewer predicates than this.
_LONG_ROW = 1000
# On fewer groups than this, the rows that chose the blend would flatter it: by about two points on fifty rows.
_FEW_GROUPS = 500
# Given a fold's training rows, it guesses labels from those alone, and returns them with the rows to train on.
Guesser: TypeAlias = Callable[[Array], tuple[Dataset, Array]]


@dataclass(frozen=True)
class TuningPlan:
    """The steps that the settings ask of held-out rows. It is false if there are none."""

    l2: float | None
    """None to choose it."""
    calibrate: bool
    blend: bool
    precision: float | None
    recall: tuple[Recall, ...]
    thresholds: bool
    class_weights: Any
    """Those of a calibrated model, which weigh its decisions. In the fit they would bend its probabilities."""

    @staticmethod
    def of(settings: Settings, targets: Targets) -> "TuningPlan":
        """Fill in the defaults of the settings, and refuse those that conflict."""
        l2 = settings.l2 if isinstance(settings.l2, float) else 0.0 if settings.l1 and not settings.l2 else None
        calibrate = (l2 is None or bool(settings.blend)) if settings.calibrate is None else settings.calibrate
        usual = l2 is None and settings.solver == "auto" and not settings.l1 and settings.weighting == "informative"
        can_blend = calibrate and settings.weighting in ("tfidf", "informative") and settings.pairs != "observed"
        if settings.blend and not can_blend:
            message = "blend needs calibration, tfidf or informative weighting, and not pairs: observed."
            raise SettingError(message, ("blend",))
        if targets.independent and isinstance(settings.class_weights, dict):
            raise SettingError("with several labels a row, class_weights can only be balanced.", ("class_weights",))
        blend = usual if settings.blend is None else settings.blend
        class_weights = settings.class_weights if calibrate else None
        promises = settings.precision, unmet_goals(settings.recall or {}, targets.labels)
        return TuningPlan(l2, calibrate, calibrate and blend, *promises, targets.independent, class_weights)

    def for_fitting(self, settings: Settings) -> Settings:
        """Return the settings without the class weights that are left to the decisions."""
        return settings.model_copy(update={"class_weights": None}) if self.class_weights else settings

    def untried(self) -> "Tuning":
        """Return the tuning of weights that no held-out row speaks for, and that can therefore promise no precision."""
        return Tuning(self.l2, abstention=no_promise(self.precision) if self.precision else None, recall=self.recall)

    def __bool__(self) -> bool:
        return self.l2 is None or self.calibrate or self.precision is not None or bool(self.recall) or self.thresholds


@dataclass(frozen=True, eq=False)
class Tuning:
    """What held-out rows decided."""

    l2: float | None = None
    """None if there were too few rows to choose it."""
    blend: Blend = field(default_factory=Blend)
    held_out: HeldOut | None = None
    abstention: Abstention | None = None
    thresholds: Array | None = None
    least_familiarity: float = 0.0
    recall: tuple[Recall, ...] = ()
    reference: Reference | None = None
    folds: "list[tuple[Fold, SolverResult, Predictions]]" = field(default_factory=list)
    """If they were asked for, the folds behind the estimate, each with its fit at this l2 and its held-out answers."""


class _Trial(NamedTuple):
    """All the folds under one l2, and the best blend of their held-out scores."""

    l2: float
    fits: list[FoldFit]
    blend: Blend


class Tuner:
    """A cross-validation of some rows of a dataset, which settles what the settings leave open."""

    def __init__(
        self, features: FittedFeatures, settings: Settings, rows: Array, keep_folds: bool = False,
        guesser: Guesser | None = None, blend: Blend | None = None,
    ) -> None:  # fmt: skip
        self._guesser, self._blend = guesser, blend
        self._features, self._dataset, self._rows, self._keep_folds = features, features.dataset, rows, keep_folds
        self._plan, self._threads = TuningPlan.of(settings, self._dataset.targets), thread_count(settings.threads)
        self._settings, self._folds = self._plan.for_fitting(settings), list[Fold]()

    @cached_property
    def likely_l2(self) -> float | None:
        """The l2 that will be chosen, or very probably will, if that can be told before any fold is made."""
        vectoriser, plan = self._features.crossed.vectoriser, self._plan
        is_all_text = (vectoriser.rules[::2] >= UNIT)[np.diff(vectoriser.edges) > 0].all() and not self._features.joint
        if plan.l2 is not None or not (plan.blend and is_all_text):
            return plan.l2
        # The text's features have a length of about 1, and so has the bias.
        squared_length = (1 + vectoriser.bias) * self._dataset.loss_weights(self._settings, self._rows).mean()
        n_labels, values_a_row = (
            len(self._dataset.targets.labels),
            self._features.crossed.frequencies.sum() / len(self._rows),
        )
        side = 1 if n_labels == 2 and values_a_row < _LONG_ROW else -1
        return float(scaled_l2(squared_length, len(self._rows), n_labels) * _STEP ** (side / 2))

    def best_so_far(self) -> tuple[Estimator, SolverResult, float] | None:
        """Return the estimator, the best fit and the l2 of a fold that has got anywhere, for use after Ctrl-C."""
        for fold in self._folds:
            if result := fold.result or fold.estimator.best_so_far():
                return fold.estimator, replace(result, status="interrupted"), fold.l2
        return None

    def run(self, splits: list[Split] | None = None, guide: CellSample | None = None) -> Tuning | None:
        """Tune on `splits`, or on the usual ones. Return None if there are too few rows.

        `guide` has the cells that a sampled fit of all the rows drew, which spares the folds drawing their own.
        """
        copies = near_copies(self._dataset, self._features.store)
        self._typical, groups = self._dataset.typical(self._rows), independent_groups(self._dataset, copies)
        self._distinct = group_count(copies[self._typical])
        if splits is None and self._distinct >= FEWEST_GROUPS:
            # A goal of recall rests on one label's rows, so it needs all that there are.
            enough = math.inf if self._plan.recall else ENOUGH_ROWS
            splits = tuning_splits(self._dataset, self._typical, groups, self._settings.seed, enough)
            splits = with_untested_rows(self._dataset, self._rows, splits, groups)
        if not self._make_folds(splits or []):
            return None
        for fold in self._folds:
            if guide and not self._guesser and isinstance(fold.estimator, Sampled):
                fold.estimator.guide = guide.take(np.searchsorted(self._rows, fold.split.train))
        self._held = np.concatenate([fold.split.test for fold in self._folds])
        with progress.task("Trying settings on held-out rows") as advance, progress.listening(None):

            def attempt(l2: float) -> _Trial:
                advance(note=f"l2 {l2:.2g}")
                return self._trial(l2)

            best = self._best_trial(attempt)
        tuning = self._conclude(best, groups[self._held])
        del self._folds[1:]  # The first stays, in case Ctrl-C comes before the final fit has got anywhere.
        return tuning

    def _best_trial(self, attempt: Callable[[float], _Trial]) -> _Trial:
        first, (least, most) = None if self.likely_l2 is None else attempt(self.likely_l2), _SETTLED_TEMPERATURES
        # A few rows cannot judge the penalty of a fit on thousands of guesses.
        if self._guesser and self._distinct < _FEW_GROUPS:
            return first or attempt(self._folds[0].estimator.starting_l2s()[-1])
        if first and (self._plan.l2 is not None or least < first.blend.unblended < most):
            return first

        def rounded(l2: float) -> _Trial:
            return first if first and math.isclose(l2, first.l2) else attempt(float(f"{l2:.2g}"))

        starts = self._folds[0].estimator.starting_l2s()
        return min((_search(rounded, start) for start in starts), key=lambda trial: trial.blend.loss)

    def _make_folds(self, splits: list[Split]) -> bool:
        # A class weight of 0 can leave one side of a split with nothing in it.
        counted = self._rows[self._dataset.loss_weights(self._settings, self._rows) > 0]
        if len(counted) < len(self._rows):
            splits = [split for split in splits if all(np.isin(side, counted).any() for side in split)]

        def make(split: Split) -> Fold:
            dataset, train = self._guesser(split.train) if self._guesser else (self._dataset, split.train)
            features = replace(self._features, dataset=dataset)
            return Fold.of(features, self._settings, Split(train, split.test), self._plan.blend, self._threads)

        with suppress(NothingToLearn):
            self._folds = parallel_map(make, splits, self._threads)
        return bool(self._folds)

    def _trial(self, l2: float) -> _Trial:
        # Copies of a text are one piece of evidence against the prior on the coefficients.
        row_weights = self._dataset.loss_weights(self._settings, self._held)
        row_weights = row_weights / row_weights.mean() * self._distinct / len(self._typical)
        own = np.split(row_weights, np.cumsum([len(fold.held_out) for fold in self._folds[:-1]], dtype=int))
        is_judged = self._plan.calibrate or self._plan.l2 is None
        fits = parallel_map(
            lambda at: self._folds[at].fit(l2, own[at] if is_judged else None), range(len(own)), self._threads
        )
        held = [fit.held for fit in fits if fit.held]
        return _Trial(l2, fits, self._best_blend(HeldOutScores.joined(held)) if held else Blend())

    def _best_blend(self, held: HeldOutScores) -> Blend:
        if self._blend and self._blend.coefficients.keys() <= held.others.keys():
            return rescaled(self._blend, held)
        return best_blend(held, coefficient_priors(self._features.crossed.vectoriser, self._dataset.targets))

    def _calibrate(self, trial: _Trial) -> tuple[Blend, list[Blend]]:
        """Return the model's blend, and for each fold one under which its held-out scores speak fairly for it."""
        if not self._plan.calibrate:
            return Blend(), [Blend()] * len(self._folds)
        held = [fit.held for fit in trial.fits if fit.held]
        blend = calibrated(trial.blend, HeldOutScores.joined(held))
        if self._dataset.targets.independent or len(held) == 1 or self._distinct >= _FEW_GROUPS:
            return blend, [blend] * len(held)
        # Each fold is scored under the blend that the other folds choose.
        ignored = [replace(each, row_weights=0 * each.row_weights) for each in held]
        rests = (HeldOutScores.joined([*held[:at], ignored[at], *held[at + 1 :]]) for at in range(len(held)))
        return blend, [calibrated(self._best_blend(rest), rest) for rest in rests]

    def _conclude(self, trial: _Trial, groups: Array) -> Tuning:
        targets, plan, (blend, own) = self._dataset.targets[self._held], self._plan, self._calibrate(trial)
        counts, documents = self._dataset.label_counts(self._settings, self._rows), len(self._rows)
        prior = counts / documents if self._folds[0].estimator.lacks_blank_rows() else None
        rule = DecisionRule(type(targets), targets.labels, prior=prior)
        tables = parallel_map(lambda at: trial.fits[at].scores_under(own[at]), range(len(own)), self._threads)
        answers = [
            rule.predict(replace(table, threads=self._threads), fold.held_out.evidence)
            for table, fold in zip(tables, self._folds, strict=True)
        ]
        pooled = Predictions.joined(answers)
        class_weights, thresholds = targets.decision_parameters(counts, documents, plan.class_weights, pooled.table)
        least = least_familiarity(pooled.familiarity)
        rule = replace(rule, class_weights=class_weights, thresholds=thresholds, least_familiarity=least)
        rule = rule.with_min_probability(self._settings.min_probability)
        goals = met_goals(plan.recall, rule, pooled, targets, groups)
        rule = rule.favouring(goals)
        if rule.class_weights is not None or rule.thresholds is not None:
            answers = [rule.decide(each.table, each.familiarity) for each in answers]
        predictions = rule.restated(Predictions.joined(answers))
        scored = predictions.evaluate(targets.values(), groups)
        if plan.precision:
            rule = replace(
                rule, abstention=abstention_for(plan.precision, predictions, scored, groups, rule.min_probability)
            )
        reference = reference_of(rule.restated(predictions), near_copies(self._dataset)[self._held])
        tuning = Tuning(trial.l2, blend, self._estimate(scored), rule.abstention, thresholds, least, goals, reference)
        if not self._keep_folds:
            return tuning
        answers = list(map(rule.restated, answers))
        return replace(tuning, folds=list(zip(self._folds, (fit.result for fit in trial.fits), answers, strict=True)))

    def _estimate(self, scores: Scores) -> HeldOut:
        """Summarise the held-out scores, beside the majority baseline of each fold's own training rows."""
        folds, metric = self._folds, self._dataset.targets.metric
        majority = []
        for fold in folds:
            counts = self._dataset.label_counts(self._settings, self._dataset.typical(fold.split.train))
            majority.append(majority_answers(counts, len(fold.held_out), fold.held_out.candidates))
        scores = scores.with_majority(np.concatenate(majority))
        interval = scores.with_variance_inflation(variance_inflation([fold.split for fold in folds])).interval(metric)
        return HeldOut(scores.documents, metric, getattr(scores, metric), *interval, scores.majority_accuracy)


def _search(attempt: Callable[[float], _Trial], middle: float) -> _Trial:
    """Try an l2 on each side of `middle`, then go on in the better direction for as long as it pays."""
    previous, best = attempt(middle * _STEP**0.5), attempt(middle / _STEP**0.5)
    if previous.blend.loss < best.blend.loss:
        previous, best = best, previous
    for _ in range(_MOST_STEPS):
        if previous.blend.loss - best.blend.loss < max(_WORTHWHILE * best.blend.loss, 1):
            break
        previous, best = best, attempt(best.l2 * (_STEP if best.l2 > previous.l2 else 1 / _STEP))
    return min(best, previous, key=lambda trial: trial.blend.loss)


def cross_validate(dataset: Dataset, settings: Settings, splits: list[Split]) -> tuple[Array, Predictions]:
    """Tune as training does, but on these splits. Return the tested rows, end to end, and the answers for them."""
    rows, settings = dataset.training_rows(settings), with_pairs_chosen(settings, dataset)
    splits = [Split(dataset.training_rows(settings, train), test) for train, test in splits]
    tuning = Tuner(fit_features(dataset, settings, rows), settings, rows, keep_folds=True).run(splits)
    if tuning is None:
        raise NothingToLearn("There are too few distinct rows to cross-validate. Add rows.")
    folds, _, answers = zip(*tuning.folds, strict=True)
    return np.concatenate([fold.split.test for fold in folds]), Predictions.joined(answers)
