"""What held-out training rows decide: l2, the mixture of weights, thresholds, and the estimate of accuracy."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from maxent import progress
from maxent.corpus.splits import Split, held_out, stratified_folds
from maxent.errors import SettingError
from maxent.kernels.jit import Array
from maxent.kernels.pairs import Pairs
from maxent.kernels.threads import spread
from maxent.model.decisions import Decisions
from maxent.model.scorer import to_probabilities
from maxent.model.summary import Abstention, HeldOut
from maxent.settings import Settings
from maxent.solvers.blocks import Block
from maxent.solvers.penalty import Penalty
from maxent.solvers.solve import Result
from maxent.training import blend, stacking
from maxent.training.dataset import Dataset
from maxent.training.design import Design, NothingToLearn, design_for
from maxent.training.stacking import Mixture
from maxent.training.targets import Targets
from maxent.training.task import Task, task_for, weights_of_rows
from maxent.training.thresholds import abstention, label_thresholds

_FOLDS = 5
# As many of the folds are used as it takes to hold out this many rows, and no more of one than the most.
_ENOUGH_ROWS, _MOST_ROWS = 3500, 20_000
_FEWEST_GROUPS, _FEWEST_TO_BLEND = 10, 200
_TOL = 3e-2
_STEP, _MOST_STEPS = 4.0, 8
# The path goes on while a step lowers the held-out loss by this share, and by at least one nat.
_WORTHWHILE = 0.01


@dataclass(frozen=True)
class Wishes:
    """What the settings leave to held-out rows."""

    l2: float | None
    """None to choose it."""
    calibrate: bool
    blend: bool
    precision: float | None
    thresholds: bool

    @staticmethod
    def of(settings: Settings, multilabel: bool) -> "Wishes":
        l2 = settings.l2 if isinstance(settings.l2, float) else 0.0 if settings.l1 and not settings.l2 else None
        calibrate = (l2 is None or bool(settings.blend)) if settings.calibrate is None else settings.calibrate
        usual = l2 is None and settings.solver == "auto" and not settings.l1 and settings.weighting == "informative"
        if settings.blend and not (
            calibrate and settings.weighting in ("tfidf", "informative") and settings.pairs != "observed"
        ):
            raise SettingError(
                "blend needs calibration, tfidf or informative weighting, and not pairs: observed.", ("blend",)
            )
        blended = calibrate and (usual if settings.blend is None else settings.blend)
        return Wishes(l2, calibrate, blended, settings.precision, multilabel)

    def __bool__(self) -> bool:
        return self.l2 is None or self.calibrate or self.precision is not None or self.thresholds


@dataclass(frozen=True)
class Tuning:
    l2: float | None = None
    """None if there were too few rows to choose it."""
    mixture: Mixture = field(default_factory=Mixture)
    held_out: HeldOut | None = None
    abstention: Abstention | None = None
    thresholds: Array | None = None


def usual_l2(task: Task) -> float:
    """The middle of the path. Scaling every feature by c calls for c² times the l2."""
    squares, mass = task.rows.total(Block.squared_lengths)
    return float(f"{max(squares / mass, 1e-12) / (40 if task.pairs.labels > 2 else 20):.1g}")


def label_sizes(targets: Targets, rows: Array, row_weights: Array) -> Array:
    truth = targets.truth[rows]
    if targets.multilabel:
        return np.asarray(np.einsum("i,ik->k", row_weights, truth))
    return np.bincount(truth, row_weights, len(targets.labels))


def sizes_and_unit(design: Design, settings: Settings, rows: Array) -> tuple[Array, float]:
    """The total weight of each label's rows, and a typical value of a text feature."""
    row_weights = weights_of_rows(design, settings, rows)
    unit = row_weights.mean() * math.sqrt(len(rows) / max(float(design.features.frequencies.sum()), 1)) / 2
    return label_sizes(design.dataset.targets, rows, row_weights), float(unit)


class _Fold:
    """Features fitted on one split's training rows, and the scores of its held-out rows along the path."""

    def __init__(self, dataset: Dataset, settings: Settings, split: Split, blended: bool, threads: int) -> None:
        self.rows, self.design = split.train, design_for(dataset, settings, split.train)
        self.task = task_for(self.design, settings, split.train, threads)
        self.inputs = self.design.inputs(split.test, threads)
        self.result: Result | None = None
        self._fixed: dict[str, Array] = {}
        self._blocks: dict[str, slice] = {}
        vectoriser, matrix = self.design.features.vectoriser, self.inputs.matrix
        if blended and blend.can_blend(vectoriser, self.task.pairs):
            self._blocks, every = blend.adjustable_blocks(vectoriser), Pairs(vectoriser.columns, self.task.pairs.labels)
            sizes, unit = sizes_and_unit(self.design, settings, split.train)
            for name, table in blend.Ingredients.of(vectoriser, self.task.label_sums(), sizes, unit).tables():
                self._fixed[name] = np.zeros((len(matrix), every.labels))
                every.add_scores(matrix, table.ravel(), self._fixed[name], (0, len(matrix)))

    def scores(self, l2: float) -> tuple[Array, dict[str, Array]]:
        start = self.result.weights if self.result else None
        self.result = self.task.solve(Penalty(self.task.settings.l1, l2), start, _TOL)
        if self.result.status == "interrupted":
            raise KeyboardInterrupt
        scorer, matrix, parts = self.design.scorer(self.task.pairs, self.result.weights), self.inputs.matrix, {}
        for name, columns in self._blocks.items():
            inside = (matrix.indices >= columns.start) & (matrix.indices < columns.stop)
            parts[name] = np.zeros((len(matrix), scorer.pairs.labels))
            scorer.pairs.add_scores(
                matrix.with_values(matrix.values * inside), scorer.weights, parts[name], (0, len(matrix))
            )
        return scorer.scores(self.inputs), parts | self._fixed


@dataclass(frozen=True, eq=False)
class _Trial:
    l2: float
    base: Array
    others: dict[str, Array]
    mixture: Mixture


class Tuner:
    def __init__(self, design: Design, settings: Settings, rows: Array, wishes: Wishes, threads: int) -> None:
        self._design, dataset = design, design.dataset
        self._dataset, self._settings, self._rows, self._wishes, self._threads = (
            dataset,
            settings,
            rows,
            wishes,
            threads,
        )
        self._folds: list[_Fold] = []
        self._l2 = math.nan

    def latest(self) -> tuple[Design, Task, Array, Result, float] | None:
        """The last fit that got anywhere, which is the best that there is after Ctrl-C."""
        return next(((f.design, f.task, f.rows, f.result, self._l2) for f in self._folds if f.result), None)

    def run(self) -> Tuning:
        wishes, splits = self._wishes, self._splits()
        if not (splits and self._prepare(splits)):
            return Tuning(
                wishes.l2, abstention=Abstention(wishes.precision, None, 0.0, None) if wishes.precision else None
            )
        self._held = np.concatenate([split.test for split in splits])
        with progress.task("Trying settings on held-out rows") as advance, progress.listening(None):

            def attempt(l2: float) -> _Trial:
                advance(note=f"l2 {l2:.2g}")
                return self._trial(float(f"{l2:.2g}") if wishes.l2 is None else l2)

            best = _walk(attempt, usual_l2(self._folds[0].task)) if wishes.l2 is None else attempt(wishes.l2)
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
        return [Split(self._rows[fold.train], self._rows[fold.test]) for fold in folds[:wanted]]

    def _prepare(self, splits: list[Split]) -> bool:
        blended, each = (
            self._wishes.blend and self._independent >= _FEWEST_TO_BLEND,
            max(self._threads // len(splits), 1),
        )
        try:
            self._folds = spread(
                lambda split: _Fold(self._dataset, self._settings, split, blended, each), splits, self._threads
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
        self._l2 = l2
        found = spread(lambda fold: fold.scores(l2), self._folds, self._threads)
        base = np.concatenate([scores for scores, _ in found])
        others = {
            name: np.concatenate([parts[name] for _, parts in found])
            for name in found[0][1]
            if all(name in parts for _, parts in found)
        }
        return _Trial(l2, base, others, stacking.mixture(*self._held_out_problem(base, others)))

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
        majority = None if targets.multilabel else scored.majority_accuracy
        estimate = HeldOut(len(self._held), metric, float(getattr(scored, metric)), float(low), float(high), majority)
        promise = (
            abstention(wishes.precision, decisions.probability, scored.correct, evidence) if wishes.precision else None
        )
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
