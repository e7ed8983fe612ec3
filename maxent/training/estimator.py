"""Some rows of a dataset as a problem that can be solved under any penalty."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from maxent._util import progress
from maxent._util.memory import require_memory
from maxent._util.threads import parallel_map
from maxent._util.types import Array
from maxent.config.settings import Settings
from maxent.data.dataset import Dataset
from maxent.errors import SettingError
from maxent.features.custom import JointFeature
from maxent.labels import LabelEncoder
from maxent.linear.losses import LogLoss
from maxent.linear.sampling import CellSample
from maxent.linear.weights import Pairs, Weights
from maxent.solvers.diagnostics import Diagnostics, diagnose, worst_violations
from maxent.solvers.examples import Examples, TrainingSet
from maxent.solvers.minimize import Minimisation, SolverResult, choose_pairs
from maxent.solvers.objective import Penalty, Problem
from maxent.solvers.sampled import SAMPLED_TOL, SampledProblem, observed_sums
from maxent.storage.store import FeatureStore
from maxent.targets.base import Memberships, Targets
from maxent.targets.multiclass import Multiclass
from maxent.training.features import FittedFeatures

_WORST_FIRST = ("no_finite_optimum", "stalled", "iteration_limit", "converged")
# Under this share of rows with no features, the bias has learnt too little about such rows. It is a rule of thumb.
_FEW_BLANK_ROWS = 0.02
# Beyond this many rows the best l2 tends to grow with them, and a fit that starts too weak is the slowest of all. It
# and the divisors in `scaled_l2` only say where the search for l2 starts. They are rules of thumb.
_MANY_ROWS, _FAR_APART = 25_000, 100
# Past this many labels the fit is sampled, with several labels a row and with one. On the training rows of five
# corpora, sampling cost one label a row up to a point of accuracy, so there it waits until the exact weights take about
# 100 MB. With several labels a row it cost less, and the exact fit is far slower.
_MOST_EXACT_SETS, _MOST_EXACT_LABELS = 32, 200
_HALF = np.finfo(np.float16)


@dataclass(eq=False)
class Estimator:
    """A multinomial logistic regression on some rows of a dataset, which can be solved for any penalty."""

    features: FittedFeatures
    rows: Array
    settings: Settings
    threads: int
    training_set: TrainingSet
    pairs: Pairs
    best_so_far: Callable[[], SolverResult | None] = field(default=lambda: None, init=False)
    """Gives what the latest call of `solve` has reached, for use after Ctrl-C."""

    @cached_property
    def row_weights(self) -> Array:
        """The rows' weights in the loss."""
        return self.features.dataset.loss_weights(self.settings, self.rows)

    @cached_property
    def targets(self) -> Targets:
        """The rows' labels."""
        return self.features.dataset.targets[self.rows]

    @property
    def n_joint(self) -> int:
        """The number of joint features."""
        return self.features.joint.vectoriser.n_columns if self.features.joint else 0

    @property
    def typical_value(self) -> float:
        """A typical value of a text feature, in rows of length 1."""
        values_a_row = max(float(self.features.crossed.frequencies.sum()), 1)
        return float(self.row_weights.mean() * math.sqrt(len(self.rows) / values_a_row) / 2)

    def with_pairs(self, pairs: Pairs) -> Self:
        """Return the estimator of a model that has weights for these pairs alone."""
        return replace(self, pairs=pairs)

    def solve(self, penalty: Penalty, start: Array | None = None, tol: float | None = None) -> SolverResult:
        """Minimise F under a penalty. With `tol`, the fit is an inexact one, at no tighter a tolerance than that."""
        settings, parts = self.settings, (self.training_set, self.pairs, penalty, self.n_joint)
        problem = Problem(*parts, max(settings.tol, tol or 0), self.threads, settings.seed, inexact=tol is not None)
        minimisation = Minimisation(problem, settings.solver, settings.max_iter, start)
        self.best_so_far = minimisation.best_so_far
        return minimisation.run()

    def diagnose(self, weights: Array) -> Diagnostics:
        """Measure some weights on the training rows."""
        return diagnose(self.training_set, Weights(self.pairs, weights))

    def label_sums(self) -> Weights:
        """Return each predicate's total over the rows of each label."""
        return Weights.of_table(self.training_set.map_reduce(Examples.label_sums, self.pairs.n_labels))

    def finished(self, weights: Weights) -> Weights:
        """Return a new model's blended weights as it is to keep them."""
        return weights

    def lacks_blank_rows(self) -> bool:
        """Return whether so few rows have no feature but the bias that the weights cannot say what such a row means."""
        return bool(self.training_set.map_reduce(_blank_rows, self.settings.bias) < _FEW_BLANK_ROWS * len(self.rows))

    def usual_l2(self) -> float:
        """Return an l2 that suits these rows' lengths. Scaling every feature by c calls for c² times the l2."""
        return self._scaled_l2(self.training_set.map_reduce(Examples.squared_lengths) / len(self.rows))

    def starting_l2s(self) -> list[float]:
        """Return where the search for l2 starts.

        One measured value in the thousands calls for a penalty under which indicators get no weight, and the loss is
        too flat there for the search to find its way down. So it then also starts where values of 1 would put it.
        """
        values_a_row = max(float(self.features.crossed.frequencies.sum()) / len(self.rows), 1)
        usual, of_indicators = self.usual_l2(), self._scaled_l2(values_a_row * float(self.row_weights.mean()))
        return [usual, of_indicators] if usual > _FAR_APART * of_indicators else [usual]

    def _scaled_l2(self, squared_length: float) -> float:
        return scaled_l2(squared_length, len(self.rows), self.pairs.n_labels)


class OneVsRest(Estimator):
    """A binary logistic regression for each label, all over one matrix. A label's weights give its log-odds."""

    def with_pairs(self, pairs: Pairs) -> Self:
        """Return this estimator as it is, since each label is fitted over all the predicates."""
        return self

    def solve(self, penalty: Penalty, start: Array | None = None, tol: float | None = None) -> SolverResult:
        n_labels, sizes = self.pairs.n_labels, self.targets.label_sizes(np.ones(len(self.rows)))
        # What a label keeps if Ctrl-C comes before it is fitted.
        table, finished = np.zeros((n_labels, self.pairs.n_predicates), np.float32), list[SolverResult]()
        if (first := penalty.centres if start is None else start) is not None:
            table[:] = self.pairs.table(first).T
        elif self.settings.bias:
            table[:, -1] = np.log((sizes + 0.5) / (len(self.rows) - sizes + 0.5))

        def solve_label(k: int) -> SolverResult:
            own = slice(k, None, n_labels)
            with progress.listening(None):
                result = self._binary(k).solve(
                    penalty.only(own), None if start is None else start[own].astype(np.float64), tol
                )
            table[k] = result.weights
            finished.append(result := replace(result, weights=np.empty(0)))
            advance()
            return result

        def combined(results: list[SolverResult]) -> SolverResult:
            worst = min(results, key=lambda result: (_WORST_FIRST.index(result.status), -result.iterations))
            objective, gap, seconds = np.sum(
                [(each.objective, each.gap, each.seconds) for each in results], axis=0
            ).tolist()
            return replace(worst, weights=table.T.ravel(), objective=objective, gap=gap, seconds=seconds)

        self.best_so_far = lambda: replace(combined(finished[:]), status="interrupted") if finished else None
        with progress.task("Training a model for each label", n_labels) as advance:
            whole = combined(parallel_map(solve_label, range(n_labels), self._labels_at_once))
        self.best_so_far = lambda: replace(whole, status="interrupted")
        return whole

    def diagnose(self, weights: Array) -> Diagnostics:
        table, n_labels = self.pairs.table(weights), self.pairs.n_labels
        parts = parallel_map(
            lambda k: self._binary(k).diagnose(table[:, k].copy()), range(n_labels), self._labels_at_once
        )
        return Diagnostics(
            sum(part.log_likelihood for part in parts),
            sum(part.entropy for part in parts),
            worst_violations(
                (j * n_labels + k, observed, expected)
                for k, part in enumerate(parts)
                for j, observed, expected in part.violations
            ),
            np.mean([part.curvatures for part in parts], axis=0),
        )

    def label_sums(self) -> Weights:
        rows = self.training_set.relabelled(self.targets.as_array(), self.row_weights)
        return Weights.of_table(rows.map_reduce(Examples.label_sums, self.pairs.n_labels))

    @cached_property
    def _members(self) -> Memberships:
        return self.targets.memberships(np.arange(len(self.rows)))

    @property
    def _labels_at_once(self) -> int:
        """How many labels to fit side by side. Each takes memory for every row, of which shards are short."""
        whole = self.training_set.whole
        return 1 if whole is None else self.threads if whole.in_memory else min(self.threads, 2)

    def _binary(self, k: int) -> Estimator:
        answers, members = Multiclass(LabelEncoder((0, 1)), np.zeros(len(self.rows), np.int64)), self._members
        answers.y[members.rows[members.edges[k] : members.edges[k + 1]]] = 1
        rows = self.training_set.relabelled(answers.y, answers.weighted(self.row_weights, self.settings.class_weights))
        return Estimator(self.features, self.rows, self.settings, 1, rows, Pairs(self.pairs.n_predicates, 2, first=1))


@dataclass(eq=False)
class Sampled(Estimator):
    """The model of many labels, which is fitted on a sample of each row's labels and then pruned."""

    sums: Array
    """The label sums of the pairs that the rows have."""
    cells: CellSample | None = None
    """Those of the latest round."""
    guide: CellSample | None = None
    """Cells that another model has drawn for these rows, on which the next fit is made in one round."""

    @cached_property
    def problem(self) -> SampledProblem:
        """The rows and the pairs, as the solver takes them."""
        examples, targets = self.training_set.whole, self.targets
        assert examples is not None
        options = targets.independent, targets.independent and bool(self.settings.class_weights), self.settings.seed
        return SampledProblem(examples, targets.indicators(), self.pairs, *options, self.threads)

    def solve(self, penalty: Penalty, start: Array | None = None, tol: float | None = None) -> SolverResult:
        # The usual tolerance is far below the sample's own error.
        own = SAMPLED_TOL if self.settings.tol == Settings.model_fields["tol"].default else self.settings.tol
        with progress.task("Training on a sample of the labels") as advance:
            guide, self.guide = self.guide, None
            for result, cells in self.problem.rounds(penalty, start, max(own, tol or 0), self.settings.max_iter, guide):
                self.cells, self.best_so_far = cells, partial(replace, result, status="interrupted")
                advance()
        return result

    def diagnose(self, weights: Array) -> Diagnostics:
        assert self.cells
        return self.problem.diagnose(weights, self.cells)

    def label_sums(self) -> Weights:
        return Weights(self.pairs, self.sums)

    def finished(self, weights: Weights) -> Weights:
        """Prune the weights, and round them to half precision, as the file will hold them."""
        kept = self.problem.pruned(weights.values)
        sizes = np.abs(kept.values)
        fits = sizes.max() < _HALF.max and sizes.min(where=sizes > 0, initial=1) > _HALF.smallest_subnormal * 2**6
        return replace(kept, values=kept.values.astype(np.float16).astype(np.float32)) if fits else kept


def scaled_l2(squared_length: float, rows: int, n_labels: int) -> float:
    """Return the usual l2 for rows of this mean squared length, times their weights."""
    growth = math.sqrt(max(rows / _MANY_ROWS, 1))
    return float(f"{growth * max(squared_length, 1e-12) / (40 if n_labels > 2 else 20):.1g}")


def with_pairs_chosen(settings: Settings, dataset: Dataset) -> Settings:
    """Turn `pairs: auto` into `sampled` where the labels are many, and refuse `sampled` where it cannot apply."""
    targets = dataset.targets
    most = _MOST_EXACT_SETS if targets.independent else _MOST_EXACT_LABELS
    if settings.pairs != "sampled" and (settings.pairs != "auto" or len(targets.labels) <= most):
        return settings
    obstacles = {
        "a named solver": settings.solver != "auto",
        "l1, or an l2 of 0": settings.l1 or settings.l2 == 0,
        "bias: false": not settings.bias,
        f"the loss '{targets.name}'": type(targets.loss) is not LogLoss,
        "candidates": settings.candidates,
        "joint features": any(isinstance(each, JointFeature) for each in settings.features or ()),
        "a cluster": settings.scheduler is not None or isinstance(dataset.documents.items, FeatureStore),
    }
    obstacle = next((name for name, is_there in obstacles.items() if is_there), None)
    if obstacle and settings.pairs == "sampled":
        raise SettingError(f"a sampled fit cannot have {obstacle}. Remove one of the two.", ("pairs",))
    return settings if obstacle else settings.model_copy(update={"pairs": "sampled"})


def estimator_for(features: FittedFeatures, settings: Settings, rows: Array, threads: int) -> Estimator:
    """Make the matrix of some training rows, and the estimator that suits their targets."""
    targets, row_weights = features.dataset.targets, features.dataset.loss_weights(settings, rows)
    shape = features.crossed.vectoriser.n_columns, len(targets.labels)
    if settings.pairs == "sampled":
        training_set = features.training_set(rows, np.zeros(len(rows), np.int64), row_weights, threads)
        assert training_set.whole is not None
        sums = observed_sums(training_set.whole, targets[rows].indicators())
        return Sampled(features, rows, settings, threads, training_set, sums.pairs, sums.values)
    if not targets.independent:
        training_set = features.training_set(rows, targets.y[rows], row_weights, threads)
        pairs = choose_pairs(settings.pairs, training_set, *shape)
        return Estimator(features, rows, settings, threads, training_set, pairs)
    if settings.pairs not in ("auto", "all"):
        raise SettingError("with several labels a row, pairs can only be all or sampled.", ("pairs",))
    pairs = Pairs(*shape)
    require_memory(16 * pairs.size, f"Training {pairs.size:,} weights", "Use fewer features (min_count, select).")
    training_set = features.training_set(rows, np.zeros(len(rows), np.int64), row_weights, threads)
    return OneVsRest(features, rows, settings, threads, training_set, pairs)


def _blank_rows(examples: Examples, bias: bool) -> int:
    """Count the rows that have no feature but the bias."""
    sizes = np.diff(examples.matrix.indptr) - bias
    if examples.joint is not None and len(examples):
        sizes += np.diff(examples.joint.indptr).reshape(len(examples), -1).sum(axis=1)
    return int(np.count_nonzero(sizes == 0))
