"""One split of the training rows: a model of one side, and its scores for the other."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from maxent._util.blocks import Blocks
from maxent._util.memory import require_memory
from maxent._util.types import Array
from maxent.config.settings import Settings
from maxent.data.splits import Split
from maxent.linear.sampling import CellSample, Draws
from maxent.linear.sparse import FeatureMatrix, SparseRows
from maxent.linear.weights import Weights
from maxent.solvers.minimize import SolverResult
from maxent.solvers.objective import Penalty
from maxent.training.blend import BaseModels, Blend, Component, Part, adjustable_blocks, has_text
from maxent.training.calibration import HeldOutScores
from maxent.training.estimator import Estimator, Sampled, estimator_for
from maxent.training.features import FittedFeatures, fit_features

# Folds only rank settings, so their tolerance is loose. On 300 and 3,000 training rows of six corpora, half or twice
# this moved the mean accuracy by under 0.1 points.
_FOLD_TOL = 3e-2
# How many negatives are sampled. On training rows of two corpora, half or twice this moved micro-F1 by 0.1 at most.
_NEGATIVES_PER_EXPECTED_POSITIVE = 10
_BYTES_PER_CELL = 300  # Of held-out rows × labels, for every part of the blend under two penalties.
# Every solver has the same optimum, so a named one is kept for the final fit. GIS would take minutes on each fold.
QUICKEST = {"solver": "auto", "max_iter": 1000}
# The blend may favour other labels than the scores that draw the held-out cells, so many are drawn. On training rows
# of wordnet_nouns, these left the probabilities as well calibrated as all the cells did.
_HELD_OUT_SETS, _HELD_OUT_LABELS = Draws(20, 8, 60, 4), Draws(0, 40, 40, 8)


class FoldFit(NamedTuple):
    """A fold under one l2."""

    result: SolverResult
    held: HeldOutScores | None
    """What the blend is chosen on, if it was asked for."""
    scores_under: Callable[[Blend], Blocks]
    """Gives the held-out rows' scores for every label."""


class Fold:
    """Features fitted on one side of a split, and the scores of the other side under any l2."""

    def __init__(self, estimator: Estimator, split: Split, blend: bool) -> None:
        self.estimator, self.split, vectoriser = estimator, split, estimator.features.crossed.vectoriser
        self.held_out = estimator.features.transform(split.test, estimator.threads)
        self.result: SolverResult | None = None
        """The latest fit, from which the next one starts. `l2` is its penalty."""
        self.l2, self._label_sizes = math.nan, estimator.targets.label_sizes(estimator.row_weights)
        self._targets, self._blends = estimator.features.dataset.targets[split.test], blend and has_text(vectoriser)
        self._base_scores: dict[Part, Array] | None = None

    @staticmethod
    def of(whole: FittedFeatures, settings: Settings, split: Split, blend: bool, threads: int) -> "Fold":
        """Fit features on a split's training rows, and make the kind of fold that suits their estimator."""
        features = fit_features(whole.dataset, settings, split.train, whole.is_small)
        estimator = estimator_for(features, settings.model_copy(update=QUICKEST), split.train, threads)
        if isinstance(estimator, Sampled):
            return _SampledFold(estimator, split, blend)
        size = _BYTES_PER_CELL * len(split.test) * estimator.pairs.n_labels
        require_memory(size, "Tuning an exact fit of so many labels", "Give l2, or allow pairs: sampled.")
        return Fold(estimator, split, blend and estimator.pairs.starts is None)

    def fit(self, l2: float, row_weights: Array | None) -> FoldFit:
        """Fit with this penalty. If the held-out rows are given weights, also score them for a choice of blend."""
        estimator = self.estimator
        start, self.l2 = (self.result.weights, self.l2) if self.result else (None, l2)
        self.result, self.l2 = estimator.solve(Penalty(estimator.settings.l1, l2), start, _FOLD_TOL), l2
        weights = Weights(estimator.pairs, self.result.weights.astype(np.float32, copy=False))
        if row_weights is None:
            return FoldFit(self.result, None, partial(self._scores_under, weights))
        return FoldFit(self.result, *self._held_out_scores(weights, row_weights))

    def _scores_under(self, weights: Weights, blend: Blend) -> Blocks:
        """Return the held-out scores of the weights as they are, since no blend can have been chosen without them."""
        return Blocks.of(self._bar_absent_labels(weights.scores(self.held_out)))

    def _base_models(self) -> BaseModels:
        estimator, vectoriser = self.estimator, self.estimator.features.crossed.vectoriser
        return BaseModels.of(
            vectoriser, estimator.label_sums(), self._label_sizes, estimator.typical_value, estimator.threads
        )

    def _parts(self, weights: Weights, score: Callable[[Weights, SparseRows], Array]) -> dict[Part, Array]:
        """Return what `score` makes of each part of the blend but the maximum-entropy weights as a whole."""
        matrix, parts = self.held_out.matrix, dict[Part, Array]()
        if not self._blends:
            return parts
        if self._base_scores is None:
            self._base_scores = self._base_models().scores(lambda each: score(each, matrix))
        for block, columns in adjustable_blocks(self.estimator.features.crossed.vectoriser).items():
            parts[block] = score(
                weights, matrix.only((matrix.indices >= columns.start) & (matrix.indices < columns.stop))
            )
        return parts | self._base_scores

    def _bar_absent_labels(self, scores: Array) -> Array:
        """Rule out the labels that no training row has, or the blend would learn that such a label is a likely one."""
        if not (self._targets.independent or self._label_sizes.all()):
            can_answer = np.isfinite(scores[:, self._label_sizes > 0]).any(axis=1)
            scores[np.ix_(can_answer, self._label_sizes == 0)] = -np.inf
        return scores

    def _held_out_scores(self, weights: Weights, row_weights: Array) -> tuple[HeldOutScores, Callable[[Blend], Blocks]]:
        parts = self._parts(weights, lambda each, matrix: each.scores(FeatureMatrix(matrix)))
        base, targets = self._bar_absent_labels(weights.scores(self.held_out)), self._targets

        def scores_under(blend: Blend) -> Blocks:
            return Blocks.of(blend.scores(base, parts | {Component.OFFSET: np.ones(1)}))

        if not targets.independent:
            return HeldOutScores(base, parts, targets.y, row_weights, targets.loss), scores_under
        # Most answers are an easy no, so those are sampled, with the same draws for every l2.
        y, draws = (
            targets.as_array(),
            np.random.default_rng(self.estimator.settings.seed).random(base.shape, np.float32),
        )
        chances = np.where(y, 1, np.clip(_NEGATIVES_PER_EXPECTED_POSITIVE * np.exp(np.minimum(base, 0)), y.mean(), 1))
        kept = np.nonzero(draws < chances)
        others = {part: scores[kept] for part, scores in parts.items()}
        return self._as_binary(base[kept], others, y[kept], row_weights[kept[0]] / chances[kept]), scores_under

    def _as_binary(self, base: Array, others: dict[Part, Array], is_true: Array, weights: Array) -> HeldOutScores:
        """Turn the log-odds of some cells into the rows of a yes-or-no problem."""
        offset: dict[Part, Array] = {Component.OFFSET: np.ones(len(base))} if self.estimator.settings.bias else {}
        against_no = partial(np.outer, b=[0.0, 1.0])
        parts = {part: against_no(scores) for part, scores in (others | offset).items()}
        return HeldOutScores(against_no(base), parts, is_true.astype(np.int64), weights)


class _SampledFold(Fold):
    """A fold of many labels. Its first fit draws a sample of the held-out cells, on which every l2 is judged."""

    estimator: Sampled
    _cells: CellSample | None = None

    def _held_out_scores(self, weights: Weights, row_weights: Array) -> tuple[HeldOutScores, Callable[[Blend], Blocks]]:
        problem, matrix, independent = self.estimator.problem, self.held_out.matrix, self._targets.independent
        if self._cells is None:
            proposal = problem.pruned(weights.values)
            draws = _HELD_OUT_SETS if independent else _HELD_OUT_LABELS
            self._cells = problem.sample(matrix, self._targets.indicators(), proposal, independent, draws, problem.seed)
        cells, scores_under = self._cells, partial(self._scores_under, weights)

        def score(some: Weights, rows: SparseRows) -> Array:
            return problem.by_label.scores(some.values, rows, cells, problem.threads)

        base, parts = score(weights, matrix), self._parts(weights, score)
        if independent:
            return self._as_binary(base, parts, cells.is_true, row_weights[cells.rows] / cells.chances), scores_under
        # Each row's cells make a short row of scores, in which a drawn label stands for 1/chance of them.
        columns, width = np.arange(len(base)) - cells.indptr[cells.rows], int(_HELD_OUT_LABELS.most_cells) + 1

        def table(values: Array, rest: float = 0.0) -> Array:
            found = np.full((len(matrix), width), rest)
            found[cells.rows, columns] = values
            return found

        base[self._label_sizes[cells.labels] == 0] = -np.inf
        others, log_counts = {part: table(scores) for part, scores in parts.items()}, table(-np.log(cells.chances))
        held = HeldOutScores(table(base, -np.inf), others, columns[cells.is_true], row_weights, log_counts=log_counts)
        return held, scores_under

    def _scores_under(self, weights: Weights, blend: Blend) -> Blocks:
        estimator, vectoriser = self.estimator, self.estimator.features.crossed.vectoriser
        final = estimator.finished(
            blend.apply(weights, vectoriser, self._base_models() if blend.has_base_models else None)
        )
        if not self._targets.independent:
            final.values[-len(self._label_sizes) :][self._label_sizes == 0] = -np.inf
        return final.scores_in_blocks(self.held_out, estimator.threads)
