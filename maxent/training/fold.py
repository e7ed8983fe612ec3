"""One split of the training rows, fitted along the path of penalties."""

import math

import numpy as np

from maxent._util.types import Array
from maxent.config.settings import Settings
from maxent.data.splits import Split
from maxent.linear.weights import Pairs
from maxent.solvers.minimize import SolverResult
from maxent.solvers.objective import Penalty
from maxent.training import blend
from maxent.training.design import Design, design_for
from maxent.training.magnitudes import sizes_and_unit
from maxent.training.task import task_for

_TOL = 3e-2
# Every solver has the same optimum, so a named one is kept for the final fit. GIS would take minutes on each fold.
QUICKEST = {"solver": "auto", "max_iter": 1000}


class Fold:
    """Features fitted on one split's training rows, and the scores of its held-out rows along the path."""

    def __init__(self, whole: Design, settings: Settings, split: Split, blended: bool, threads: int) -> None:
        self.split = split
        self.rows, self.tested = split
        self.design = design_for(whole.dataset, settings, split.train, whole.small)
        self.task = task_for(self.design, settings.model_copy(update=QUICKEST), split.train, threads)
        self.inputs = self.design.inputs(split.test, threads)
        self.result: SolverResult | None = None
        self.l2 = math.nan
        self._fixed: dict[str, Array] = {}
        self._blocks: dict[str, slice] = {}
        vectoriser, matrix = self.design.features.vectoriser, self.inputs.matrix
        self.label_sizes, unit = sizes_and_unit(self.design, settings, split.train)
        if blended and blend.can_blend(vectoriser, self.task.pairs):
            self._blocks, every = (
                blend.adjustable_blocks(vectoriser),
                Pairs(vectoriser.n_columns, self.task.pairs.n_labels),
            )
            ingredients = blend.Ingredients.of(vectoriser, self.task.label_sums(), self.label_sizes, unit, threads)
            table = np.zeros(ingredients.sums.shape, np.float32)
            for name in ingredients.names:
                ingredients.write_sum({name: 1}, table)
                self._fixed[name] = np.zeros((len(matrix), every.n_labels))
                every.add_scores(matrix, table.ravel(), self._fixed[name], (0, len(matrix)))

    def scores(self, l2: float) -> tuple[Array, dict[str, Array]]:
        """Fit with this penalty, and give the held-out rows' maximum-entropy scores and those of each ingredient."""
        start = self.result.weights if self.result else None
        result = self.task.solve(Penalty(self.task.settings.l1, l2), start, _TOL)
        if result.status == "interrupted":
            if self.result is None:
                self.result, self.l2 = result, l2
            raise KeyboardInterrupt
        self.result, self.l2 = result, l2
        scorer, matrix, parts = self.design.scorer(self.task.pairs, self.result.weights), self.inputs.matrix, {}
        for name, columns in self._blocks.items():
            inside = (matrix.indices >= columns.start) & (matrix.indices < columns.stop)
            parts[name] = np.zeros((len(matrix), scorer.pairs.n_labels))
            scorer.pairs.add_scores(
                matrix.with_values(matrix.values * inside), scorer.weights, parts[name], (0, len(matrix))
            )
        scores = scorer.scores(self.inputs)
        if not (self.design.dataset.targets.multilabel or self.label_sizes.all()):
            # A label that these rows lack would otherwise teach the blend that a label with no rows is a likely one.
            can_answer = np.isfinite(scores[:, self.label_sizes > 0]).any(axis=1)
            scores[np.ix_(can_answer, self.label_sizes == 0)] = -np.inf
        return scores, parts | self._fixed
