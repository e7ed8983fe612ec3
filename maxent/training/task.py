"""Some rows of a dataset as a problem to solve, for any l2."""

from dataclasses import dataclass, replace

import numpy as np

from maxent._util import progress
from maxent._util.memory import require_memory
from maxent._util.threads import parallel_map
from maxent._util.types import Array
from maxent.config.settings import Settings
from maxent.errors import SettingError
from maxent.linear.weights import Pairs
from maxent.solvers.diagnostics import Certificate, certificate
from maxent.solvers.examples import Examples, TrainingSet
from maxent.solvers.minimize import SolverResult, choose_pairs, solve
from maxent.solvers.objective import Penalty, Problem
from maxent.training.design import Design
from maxent.training.targets import with_class_weights

_WORST_FIRST = ("interrupted", "no_finite_optimum", "stalled", "iteration_limit", "converged")
_FEW_BLANK_ROWS = 0.02


@dataclass(frozen=True, eq=False)
class Task:
    """One label a row."""

    rows: TrainingSet
    pairs: Pairs
    joint_size: int
    settings: Settings
    threads: int

    def problem(self, penalty: Penalty, tol: float | None = None) -> Problem:
        rough, tol = tol is not None, max(self.settings.tol, tol or 0)
        return Problem(self.rows, self.pairs, penalty, self.joint_size, tol, self.threads, self.settings.seed, rough)

    def solve(self, penalty: Penalty, start: Array | None = None, tol: float | None = None) -> SolverResult:
        """With `tol`, a rough fit at no tighter a tolerance than that."""
        return solve(self.problem(penalty, tol), self.settings.solver, self.settings.max_iter, start)

    def certificate(self, weights: Array) -> Certificate:
        return certificate(self.problem(Penalty()), weights)

    def label_sums(self) -> Array:
        """Predicates × labels: each predicate's total over the rows of each label."""
        return self.rows.map_reduce(Examples.label_sums, self.pairs.n_labels)

    def lacks_blank_rows(self) -> bool:
        """Whether so few rows have no feature but the bias that the weights cannot say what such a row means."""
        blank, rows = self.rows.map_reduce(_blank_rows, self.settings.bias)
        return bool(blank < _FEW_BLANK_ROWS * rows)


def _blank_rows(block: Examples, bias: bool) -> Array:
    """How many of a block's rows have no feature but the bias, and how many rows it has."""
    sizes = np.diff(block.matrix.indptr) - bias
    if block.joint is not None and len(block):
        sizes += np.diff(block.joint.indptr).reshape(len(block), -1).sum(axis=1)
    return np.array([np.count_nonzero(sizes == 0), len(block)])


@dataclass(frozen=True, eq=False)
class MultilabelTask(Task):
    """A yes-or-no problem for each label, over one matrix. A label's weights are its log-odds."""

    truth: Array  # bool, rows × labels
    row_weights: Array

    @property
    def _labels_at_once(self) -> int:
        """Each takes memory for every row, which a corpus in shards is short of."""
        whole = self.rows.whole
        return 1 if whole is None else self.threads if whole.in_memory else min(self.threads, 2)

    def _of_label(self, k: int) -> Task:
        truth, binary = self.truth[:, k].astype(np.int64), Pairs(self.pairs.n_predicates, 2, first=1)
        row_weights = with_class_weights(self.row_weights, truth, (0, 1), self.settings.class_weights)
        return Task(self.rows.relabelled(truth, row_weights), binary, 0, self.settings, 1)

    def solve(self, penalty: Penalty, start: Array | None = None, tol: float | None = None) -> SolverResult:
        labels = self.pairs.n_labels
        table = np.zeros((labels, self.pairs.n_predicates), np.float32)
        if (first := penalty.centres if start is None else start) is not None:
            # What a label keeps if Ctrl-C comes before its turn.
            table[:] = self.pairs.table(first).T
        elif self.settings.bias:
            table[:, -1] = np.log((self.truth.sum(axis=0) + 0.5) / ((~self.truth).sum(axis=0) + 0.5))
        results: list[SolverResult] = []

        def solve_one(k: int) -> SolverResult:
            task, own = self._of_label(k), slice(k, None, labels)
            with progress.listening(None):
                result = task.solve(penalty.only(own), None if start is None else start[own].astype(np.float64), tol)
            table[k] = result.weights
            results.append(replace(result, weights=table[k]))
            if result.status == "interrupted":
                raise KeyboardInterrupt
            advance()
            return results[-1]

        with progress.task("Training a model for each label", labels) as advance:
            try:
                results = parallel_map(solve_one, range(self.pairs.n_labels), self._labels_at_once)
            except KeyboardInterrupt:
                if not results:
                    raise
                results = [replace(result, status="interrupted") for result in results]
        worst = min(results, key=lambda result: (_WORST_FIRST.index(result.status), -result.iterations))
        objective, gap, seconds = np.sum(
            [(each.objective, each.gap, each.seconds) for each in results], axis=0
        ).tolist()
        return replace(worst, weights=table.T.ravel(), objective=objective, gap=gap, seconds=seconds)

    def certificate(self, weights: Array) -> Certificate:
        table = self.pairs.table(weights)

        def of_label(k: int) -> Certificate:
            proof = self._of_label(k).certificate(table[:, k].astype(np.float32))
            moved = [each._replace(weight=each.weight * self.pairs.n_labels + k) for each in proof.imbalances]
            return replace(proof, imbalances=moved, curvatures=proof.curvatures.astype(np.float32))

        proofs = parallel_map(of_label, range(self.pairs.n_labels), self._labels_at_once)
        imbalances = sorted((each for proof in proofs for each in proof.imbalances), key=lambda each: -each.size)
        return Certificate(
            sum(proof.log_likelihood for proof in proofs),
            sum(proof.entropy for proof in proofs),
            imbalances[: len(proofs[0].imbalances)],
            np.mean([proof.curvatures for proof in proofs], axis=0),
        )

    def label_sums(self) -> Array:
        return self.rows.relabelled(self.truth, self.row_weights).map_reduce(_sums_by_label)


def _sums_by_label(block: Examples) -> Array:
    """For a block whose truth is a mask of rows × labels."""
    pairs = Pairs(block.matrix.n_columns, block.y.shape[1])
    sums = np.zeros(pairs.size, np.float32)
    pairs.add_counts(block.matrix, block.y * block.row_weights[:, None], sums, block.threads)
    return pairs.table(sums)


def weights_of_rows(design: Design, settings: Settings, rows: Array) -> Array:
    """Row weights, times class weights where a row has one label."""
    targets, row_weights = design.dataset.targets, design.dataset.row_weights(settings)[rows]
    if targets.multilabel:
        return row_weights
    return with_class_weights(row_weights, targets.truth[rows], targets.labels, settings.class_weights)


def task_for(design: Design, settings: Settings, rows: Array, threads: int) -> Task:
    targets, row_weights = design.dataset.targets, weights_of_rows(design, settings, rows)
    truth, labels, predicates = targets.truth[rows], len(targets.labels), design.features.vectoriser.n_columns
    if not targets.multilabel:
        blocks, joint = design.blocks(rows, truth, row_weights, threads), design.joint
        pairs = choose_pairs(settings.pairs, blocks, predicates, labels)
        return Task(blocks, pairs, joint.vectoriser.n_columns if joint else 0, settings, threads)
    if settings.pairs not in ("auto", "all"):
        raise SettingError("with several labels a row, every label has its own weights. Remove pairs.", ("pairs",))
    pairs = Pairs(predicates, labels)
    require_memory(16 * pairs.size, f"Training {pairs.size:,} weights", "Use fewer features (min_count, select).")
    blocks = design.blocks(rows, np.zeros(len(rows), np.int64), row_weights, threads)
    return MultilabelTask(blocks, pairs, 0, settings, threads, truth, row_weights)
