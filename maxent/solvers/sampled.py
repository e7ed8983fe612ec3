"""Sampled fitting, whose time and size follow the labels that rows have, and not rows × labels.

A label has weights only for the predicates of its own rows. In each of a few rounds, the last round's weights draw a
sample of cells. Every label is then fitted by itself on its own cells, by the dual's sweep for two labels.

Without a prior's centres to start from, labels are fitted one against the rest. With centres, labels that compete are
fitted against the others' scores, which is block coordinate descent on the softmax's loss.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from maxent._util.memory import require_memory
from maxent._util.threads import parallel_map, stop_if_abandoned
from maxent._util.types import Array
from maxent.kernels.jit import inline, kernel
from maxent.linear.sampling import CellSample, Draws, sample_cells
from maxent.linear.sparse import SparseRows, equal_ranges, offsets
from maxent.linear.weights import Pairs, Weights, dot_row, fetch_row
from maxent.solvers.diagnostics import Diagnostics, worst_violations
from maxent.solvers.examples import Examples
from maxent.solvers.methods.dual.sweep import shuffle, sweep_two_labels
from maxent.solvers.minimize import SolverResult, Step
from maxent.solvers.objective import Penalty

# These were chosen on a held-out fifth of the training rows of reuters21578, cooking, wordnet_nouns, banking77 and
# clinc150: the draws and the most passes in each round, and the gap at which a label's own problem counts as solved.
_DRAWS, SAMPLED_TOL = Draws(per_expected=10, fewest=2, most=50, blind=2), 0.03
_ROUNDS = (Draws(per_expected=1, fewest=2, most=6, blind=2), 2), (_DRAWS, 3), (_DRAWS, 12)
# On the same rows, weights that move a row of length 1 by less than this much log-odds did not matter. A strong penalty
# makes all weights small, so the bound is never above this share of their root mean square.
_NEGLIGIBLE, _NEGLIGIBLE_SHARE = 0.15, 0.4
_ENTRIES_AT_ONCE, _BYTES_PER_CELL = 2**20, 64
_NO_WEIGHT = 2**32 - 1
_LOG_TINY = -69.0


@inline
def _copy_rows(
    rows: Array, indptr: Array, indices: Array, values: Array, positions: Array,
    own_indptr: Array, own_indices: Array, own_values: Array,
) -> None:  # fmt: skip
    """Lay some rows end to end, with only the predicates that have `positions`, which are their new columns."""
    at = own_indptr[0] = np.uint64(0)
    for c in range(len(rows)):
        later = rows[min(c + 4, len(rows) - 1)]
        fetch_row(indices, values, indptr[later], indptr[later + 1])
        for p in range(np.uint64(indptr[rows[c]]), np.uint64(indptr[rows[c] + 1])):
            own_indices[at], own_values[at] = positions[indices[p]], values[p]
            at += np.uint64(positions[indices[p]] != _NO_WEIGHT)
        own_indptr[c + 1] = at


@kernel
def _fit_labels(
    edges: Array, rows: Array, y: Array, cell_weights: Array, cell_offsets: Array,
    indptr: Array, indices: Array, values: Array,
    starts: Array, predicates: Array, centres: Array, scales: Array, weights: Array,
    variance: float, passes: int, tol: float, seeds: Array,
    positions: Array, own_indptr: Array, own_indices: Array, own_values: Array,
    order: Array, q_diagonal: Array, q: Array, gaps: Array,
) -> float:  # fmt: skip
    """Fit some labels, and return their estimate of F.

    Label k has the cells from edges[k], and the predicates, centres, scales and weights from starts[k]. A weight's
    prior has the variance `variance`·scale². The arguments from `positions` on are scratch.
    """
    total = 0.0
    for k in range(len(edges) - 1):
        first, size, own = edges[k], edges[k + 1] - edges[k], slice(starts[k], starts[k + 1])
        w, centre, scale, columns = weights[own], centres[own], scales[own], predicates[own]
        for j in range(len(columns)):
            positions[columns[j]], w[j] = j, 0
        _copy_rows(rows[first : first + size], indptr, indices, values, positions, own_indptr, own_indices, own_values)
        for c in range(size):
            square, offset = np.float32(0), np.float32(0)
            for p in range(np.uint64(own_indptr[c]), np.uint64(own_indptr[c + 1])):
                offset += own_values[p] * centre[own_indices[p]]
                own_values[p] *= scale[own_indices[p]]
                square += own_values[p] * own_values[p]
            cell_offsets[first + c] += offset
            order[c], q_diagonal[c, 0], q[c, 0], q[c, 1] = c, square * cell_weights[first + c] * variance, 0, _LOG_TINY
        counter, objective = seeds[k], 0.0
        for _ in range(passes if size else 0):
            counter, gap = shuffle(order[:size], counter), 0.0
            objective = sweep_two_labels(
                order[:size], own_indptr, own_indices, own_values, y[first:], cell_weights[first:], q_diagonal,
                variance, w, q, gaps, 0.05 * tol * objective / size, cell_offsets[first:],
            )  # fmt: skip
            for c in range(size):
                gap += gaps[c]
            if gap <= tol * objective:
                break
        for j in range(len(columns)):
            positions[columns[j]], w[j] = _NO_WEIGHT, centre[j] + scale[j] * w[j]
        total += objective
    return total


@kernel
def _score_cells(
    edges: Array, rows: Array, indptr: Array, indices: Array, values: Array,
    starts: Array, predicates: Array, weights: Array, zeros: Array, scores: Array,
) -> None:  # fmt: skip
    """Write the scores of some labels' cells, laid out as for `_fit_labels`. `zeros` has a cell for each predicate."""
    for k in range(len(edges) - 1):
        for at in range(starts[k], starts[k + 1]):
            zeros[predicates[at]] = weights[at]
        for c in range(edges[k], edges[k + 1]):
            later = rows[min(c + 4, len(rows) - 1)]
            fetch_row(indices, values, indptr[later], indptr[later + 1])
            scores[c] = dot_row(indices, values, indptr[rows[c]], indptr[rows[c] + 1], zeros)
        for at in range(starts[k], starts[k + 1]):
            zeros[predicates[at]] = 0


@kernel
def _add_counts_and_squares(indices: Array, values: Array, sums: Array) -> None:
    for p in range(len(indices)):
        sums[indices[p], 0] += 1
        sums[indices[p], 1] += values[p] * values[p]


@dataclass(frozen=True, eq=False)
class PairsByLabel:
    """Listed pairs in order of label, beside their usual order by predicate."""

    pairs: Pairs
    starts: Array
    """Label k has the pairs from starts[k] to starts[k + 1]."""
    predicates: Array
    positions: Array
    """Where each is in the usual order."""

    @staticmethod
    def of(pairs: Pairs) -> "PairsByLabel":
        """Sort listed pairs by label."""
        from scipy.sparse import csr_array

        assert pairs.starts is not None and pairs.members is not None
        arrays = np.arange(pairs.size, dtype=np.uint32), pairs.members.view(np.int32), pairs.starts.astype(np.int32)
        table = csr_array(arrays, shape=(pairs.n_predicates, pairs.n_labels)).tocsc()
        return PairsByLabel(pairs, table.indptr.astype(np.int64), table.indices.astype(np.uint32), table.data)

    def scores(self, weights: Array, matrix: SparseRows, cells: CellSample, threads: int) -> Array:
        """Return the scores that some weights of these pairs give to a sample of a matrix's cells."""
        (order, edges), own = cells.by_label, weights.take(self.positions).astype(np.float32, copy=False)
        rows, found, scores = cells.rows[order], np.empty(len(order)), np.empty(len(order))

        def score(span: tuple[int, int]) -> None:
            labels, zeros = slice(span[0], span[1] + 1), np.zeros(matrix.n_columns, np.float32)
            _score_cells(edges[labels], rows, *matrix.arrays, self.starts[labels], self.predicates, own, zeros, found)

        parallel_map(score, equal_ranges(edges, len(order) // 16 + 1), threads)
        scores[order] = found
        return scores


def observed_sums(examples: Examples, truth: SparseRows) -> Weights:
    """Return each predicate's total over each label's rows, where that is not 0. The bias, which is last, has all."""
    members = truth.with_values(examples.row_weights[truth.rows].astype(np.float32)).to_scipy().T.tocsr()
    table = (members @ examples.matrix.to_scipy()).tocsc()
    starts, n_labels = table.indptr.astype(np.int64), truth.n_columns
    labels = np.concatenate([table.indices[: starts[-2]], np.arange(n_labels)], dtype=np.uint32, casting="unsafe")
    sums = np.concatenate([table.data[: starts[-2]], members.sum(axis=1)], dtype=np.float32)
    starts[-1] = len(sums)
    return Weights(Pairs(examples.matrix.n_columns, n_labels, 0, starts, labels), sums)


@dataclass(frozen=True, eq=False)
class SampledProblem:
    """Some rows with a bias, their labels, and the pairs that may have a weight."""

    examples: Examples
    truth: SparseRows
    pairs: Pairs
    independent: bool
    balanced: bool
    """Whether each label's yes and no are to have the same total weight."""
    seed: int
    threads: int

    @cached_property
    def by_label(self) -> PairsByLabel:
        """The pairs in the order in which they are fitted."""
        return PairsByLabel.of(self.pairs)

    @cached_property
    def _sides(self) -> Array:
        """The total weight of the rows that lack each label and of those that have it, as labels × 2."""
        row_weights = self.examples.row_weights
        sizes = np.bincount(self.truth.indices, row_weights[self.truth.rows], self.pairs.n_labels)
        return np.column_stack([row_weights.sum() - sizes, sizes]) + float(row_weights.mean()) / 2

    @cached_property
    def _magnitudes(self) -> Array:
        """For each predicate, the length of a typical row, or its own typical value if that is larger."""
        matrix, counts = self.examples.matrix, np.zeros((self.pairs.n_predicates, 2), np.float32)
        _add_counts_and_squares(matrix.indices, matrix.values, counts)
        typical = counts[:, 1] / np.maximum(counts[:, 0], 1)
        return np.asarray(np.sqrt(np.maximum(typical, counts[:-1, 1].sum() / len(matrix))), np.float32)

    def pruned(self, values: Array) -> Weights:
        """Return the weights that matter, which the biases always do."""
        assert self.pairs.starts is not None
        effects, named = np.abs(values) * self.pairs.repeat(self._magnitudes), self.pairs.starts[-2]
        typical = np.sqrt(np.einsum("j,j->", effects[:named], effects[:named], dtype=np.float64) / max(named, 1))
        effects[named:] = np.inf
        return Weights(self.pairs, values).only(effects > min(_NEGLIGIBLE, _NEGLIGIBLE_SHARE * typical))

    def rounds(
        self, penalty: Penalty, start: Array | None, tol: float, max_iter: int, guide: CellSample | None = None
    ) -> Iterator[tuple[SolverResult, CellSample]]:
        """Yield each round's weights and cells. Weights to `start` from spare all rounds but the last.

        So does a `guide`, which is a sample of these rows' cells that some other model has drawn.
        """
        began, history, centres = time.perf_counter(), list[Step](), np.zeros(self.pairs.size, np.float32)
        if penalty.centres is not None:
            centres[:] = penalty.centres
        elif not self.balanced:
            # A bias that had to rise from 0 against its penalty would leave its work to the commonest words.
            centres[-self.pairs.n_labels :] = np.log(self._sides[:, 1] / self._sides[:, 0])
        scales = np.sqrt(penalty.l2 / np.broadcast_to(penalty.precision, len(centres)), dtype=np.float32)
        prior = centres.take(self.by_label.positions), scales.take(self.by_label.positions), 1 / penalty.l2
        values, competing = centres if start is None else start, penalty.centres is not None and not self.independent
        for number, (draws, passes) in enumerate(_ROUNDS if start is None and guide is None else _ROUNDS[-1:], 1):
            seed = self.seed * 4 + number
            cells = guide or self.sample(
                self.examples.matrix, self.truth, self.pruned(values), not competing, draws, seed
            )
            values, objective = self._fit(cells, competing, prior, min(passes, max_iter), tol, seed)
            history.append(Step(number, seconds := time.perf_counter() - began, objective, 1.0, exact=False))
            # F is never negative, which is all that is known of the optimum.
            yield SolverResult(values, objective, objective, "sampled", "dual", seconds, tuple(history)), cells

    def sample(
        self, matrix: SparseRows, truth: SparseRows, weights: Weights, independent: bool, draws: Draws, seed: int
    ) -> CellSample:
        """Draw the cells of any rows."""
        size = _BYTES_PER_CELL * min(draws.most * len(truth), (1 + draws.per_expected) * len(truth.indices))
        require_memory(int(size), "Sampling the labels of these rows", "Use fewer rows, or a larger machine.")
        return sample_cells(matrix, truth, weights, independent, draws, seed, self.threads)

    def _cell_weights(self, cells: CellSample) -> Array:
        weights: Array = self.examples.row_weights[cells.rows] / cells.chances
        if self.balanced:
            weights *= (self._sides.mean(axis=1, keepdims=True) / self._sides)[
                cells.labels, cells.is_true.view(np.uint8)
            ]
        return weights

    def _fit(
        self, cells: CellSample, competing: bool, prior: tuple[Array, Array, float], passes: int, tol: float, seed: int
    ) -> tuple[Array, float]:
        (order, edges), matrix, by_label = cells.by_label, self.examples.matrix, self.by_label
        rows, cell_offsets = cells.rows[order], np.zeros(len(order))
        if competing:
            rest = np.maximum(-np.expm1(cells.scores - cells.log_masses[cells.rows]), 1e-4)
            cell_offsets -= cells.log_masses[rows] + np.log(rest[order])
        own = rows, cells.is_true[order].astype(np.int64), self._cell_weights(cells)[order], cell_offsets
        entries, fitted = offsets(np.diff(matrix.indptr)[rows])[edges], np.empty(self.pairs.size, np.float32)
        seeds = np.random.default_rng(seed).integers(2**63, size=len(edges), dtype=np.uint64)

        def fit(span: tuple[int, int]) -> float:
            stop_if_abandoned()
            labels = slice(span[0], span[1] + 1)
            size, room = (int(np.diff(each[labels]).max()) + 1 for each in (edges, entries))
            copies = np.empty(size, np.int64), np.empty(room, np.uint32), np.empty(room, np.float32)
            duals: Any = np.empty(size, np.int64), np.empty((size, 1), np.float32), np.empty((size, 2)), np.empty(size)
            return _fit_labels(
                edges[labels], *own, *matrix.arrays, by_label.starts[labels], by_label.predicates, *prior[:2], fitted,
                prior[2], passes, tol, seeds[labels], np.full(matrix.n_columns, _NO_WEIGHT, np.uint32), *copies, *duals,
            )  # fmt: skip

        spans = equal_ranges(entries + np.arange(len(entries)), max(_ENTRIES_AT_ONCE, 4 * matrix.n_columns))
        objective, values = sum(parallel_map(fit, spans, self.threads)), np.empty_like(fitted)
        values[by_label.positions] = fitted
        return values, objective

    def diagnose(self, values: Array, cells: CellSample) -> Diagnostics:
        """Estimate from the last round's cells what `diagnostics.diagnose` measures, of the largest weights."""
        examples, n_labels = self.examples, self.pairs.n_labels
        weights, scores = self._cell_weights(cells), self.by_label.scores(values, examples.matrix, cells, self.threads)
        if self.independent:
            log_rest = -np.maximum(scores, 0) - np.log1p(np.exp(-np.abs(scores)))
            log_p = scores + log_rest
        else:
            scores -= np.maximum.reduceat(scores, cells.indptr[:-1])[cells.rows]
            log_masses = np.log(np.add.reduceat(np.exp(scores) / cells.chances, cells.indptr[:-1]))
            log_p, log_rest = scores - log_masses[cells.rows], np.zeros(len(scores))
        p, (order, edges) = np.exp(log_p), cells.by_label
        largest = np.argpartition(-np.abs(values), min(10, len(values) - 1))[:10]

        def violation(position: int, predicate: int, label: int) -> tuple[int, float, float]:
            own = order[edges[label] : edges[label + 1]]
            rows = examples.matrix.take(cells.rows[own])
            terms = np.bincount(rows.rows, rows.values * (rows.indices == predicate), len(own)) * weights[own]
            return position, float(terms[cells.is_true[own]].sum()), float((terms * p[own]).sum())

        return Diagnostics(
            float((weights * np.where(cells.is_true, log_p, log_rest)).sum()),
            float(-(weights * (p * log_p + (1 - p) * log_rest)).sum() / examples.row_weights.sum()),
            worst_violations(map(violation, largest.tolist(), *self.pairs.locate(largest))),
            examples.column_squares(np.bincount(cells.rows, weights * p * (1 - p), len(examples)) / n_labels),
        )
