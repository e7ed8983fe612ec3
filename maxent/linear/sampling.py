"""A sample of the cells of rows × labels, which stands in for them all where the labels are many.

Nearly every cell is an easy no. So each row keeps its own labels, and draws others with chances in proportion to their
probability. A sum over the sample, with each term divided by its chance, estimates the sum over all cells without bias
(Horvitz and Thompson 1952).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from maxent._util.threads import parallel_map
from maxent._util.types import Array
from maxent.kernels.jit import inline, kernel
from maxent.kernels.simd import LANES, exp, load, max_lanes, maximum, minimum, splat, store, sum_lanes
from maxent.linear.sparse import SparseRows, offsets, ranges_of
from maxent.linear.weights import Weights, gather

_ROWS_AT_ONCE = 512
_NO_LABEL = -1e30


@dataclass(frozen=True)
class Draws:
    """How many of the labels that are not its own a row draws."""

    per_expected: float
    """This many for each that the model expects it to have, but from `fewest` to `most`."""
    fewest: float
    most: float
    blind: float
    """This many more, whatever their probability."""

    @property
    def most_cells(self) -> float:
        """The most that a row can draw, with room for rounding."""
        return self.most + self.blind + 3


@dataclass(frozen=True, eq=False)
class CellSample:
    """Some cells of rows × labels, in order of row and then of label."""

    n_labels: int
    indptr: Array
    """Row i has the cells from indptr[i] to indptr[i + 1]."""
    labels: Array
    is_true: Array
    chances: Array
    """The chance that each had of being drawn."""
    scores: Array
    log_masses: Array
    """For each row, log Σ exp(score) over all its labels where they compete, and otherwise 0."""

    @cached_property
    def rows(self) -> Array:
        """The row of each cell."""
        return np.repeat(np.arange(len(self.log_masses)), np.diff(self.indptr))

    def take(self, rows: Array) -> "CellSample":
        """Return the cells of some rows."""
        sizes = np.diff(self.indptr)[rows]
        cells = ranges_of(self.indptr[rows], sizes)
        own = {name: getattr(self, name)[cells] for name in ("labels", "is_true", "chances", "scores")}
        return CellSample(self.n_labels, offsets(sizes), log_masses=self.log_masses[rows], **own)

    @cached_property
    def by_label(self) -> tuple[Array, Array]:
        """The cells in order of label, and where each label's begin among them."""
        return np.argsort(self.labels, kind="stable"), offsets(np.bincount(self.labels, minlength=self.n_labels))


@inline
def _write_probabilities(scores: Array, independent: bool, probabilities: Array) -> float:
    """Write the sigmoid or the softmax of scores that fill whole lanes. Return the softmax's log Z, or 0."""
    if independent:
        for k in range(0, len(scores), LANES):
            odds = exp(minimum(load(scores, k, LANES), 30))
            store(probabilities, k, LANES, odds / (odds + 1))
        return 0.0
    tops, masses = splat(_NO_LABEL, scores), splat(0, scores)
    for k in range(0, len(scores), LANES):
        tops = maximum(tops, load(scores, k, LANES))
    top = max_lanes(tops)
    for k in range(0, len(scores), LANES):
        masses += exp(load(scores, k, LANES) - top)
    log_mass = top + np.log(sum_lanes(masses))
    for k in range(0, len(scores), LANES):
        store(probabilities, k, LANES, exp(load(scores, k, LANES) - log_mass))
    return float(log_mass)


@kernel
def _draw(
    indptr: Array, indices: Array, values: Array, true_starts: Array, true_labels: Array,
    weights: Array, width: int, starts: Array | None, members: Array | None, n_labels: int, independent: bool,
    draws: Array, phases: Array, scratch: Array, ends: Array, labels: Array, found: Array, log_masses: Array,
) -> None:  # fmt: skip
    """Draw each row's cells by systematic sampling: a label is taken where the chances' running sum passes a mark.

    Row i's first mark is phases[i], and the others follow at steps of 1. `found` gets each cell's chance, which is 2
    for a true label, and its score. `scratch` is two rows of whole lanes.
    """
    scores, chances, count = scratch[0], scratch[1], 0
    blind = np.float32(draws[3] / n_labels)
    for i in range(len(phases)):
        for k in range(len(scores)):
            scores[k] = 0 if k < n_labels else _NO_LABEL
        gather(indices, values, indptr[i], indptr[i + 1], weights, width, starts, members, scores, n_labels - width)
        log_masses[i] = _write_probabilities(scores, independent, chances)
        for p in range(true_starts[i], true_starts[i + 1]):
            chances[true_labels[p]] = 0
        masses = splat(0, scores)
        for k in range(0, len(scores), LANES):
            masses += load(chances, k, LANES)
        expected = sum_lanes(masses)
        factor = np.float32(min(max(draws[0] * expected, draws[1]), draws[2]) / max(expected, 1e-30))
        for k in range(0, len(scores), LANES):
            store(chances, k, LANES, minimum(load(chances, k, LANES) * factor + blind, 1))
        for p in range(true_starts[i], true_starts[i + 1]):
            chances[true_labels[p]] = 2
        left = phases[i]
        for first in range(0, n_labels, LANES):
            total = sum_lanes(load(chances, first, n_labels - first))
            if total < left:
                left -= total
                continue
            for k in range(first, min(first + LANES, n_labels)):
                left -= min(chances[k], 1)
                labels[count], found[count, 0], found[count, 1] = k, chances[k], scores[k]
                count += left <= 0
                left += left <= 0
        ends[i] = count


def sample_cells(
    matrix: SparseRows, truth: SparseRows, weights: Weights, independent: bool, draws: Draws, seed: int, threads: int
) -> CellSample:
    """Draw cells by the probabilities that `weights` give. `truth` lists each row's own labels, which are all taken."""
    n_labels, log_masses = truth.n_columns, np.empty(len(matrix), np.float32)
    phases = 1 - np.random.default_rng(seed).random(len(matrix))
    amounts = np.array([draws.per_expected, draws.fewest, draws.most, draws.blind])

    def draw(first: int) -> tuple[Array, Array, Array]:
        rows, edges = slice(first, first + _ROWS_AT_ONCE), slice(first, first + _ROWS_AT_ONCE + 1)
        size, true_starts = len(phases[rows]), truth.indptr[edges]
        room = int(size * draws.most_cells) + true_starts[-1] - true_starts[0]
        ends, labels, found = np.empty(size, np.int64), np.empty(room, np.uint16), np.empty((room, 2), np.float32)
        _draw(
            matrix.indptr[edges], matrix.indices, matrix.values, true_starts, truth.indices,
            weights.values, *weights.pairs.layout, n_labels, independent, amounts, phases[rows],
            np.empty((2, -(-n_labels // LANES) * LANES), np.float32), ends, labels, found, log_masses[rows],
        )  # fmt: skip
        return np.diff(ends, prepend=0), labels[: ends[-1]].copy(), found[: ends[-1]].copy()

    parts = parallel_map(draw, range(0, len(matrix), _ROWS_AT_ONCE), threads)
    sizes, labels, found = map(np.concatenate, zip(*parts, strict=True))
    return CellSample(
        n_labels, offsets(sizes), labels, found[:, 0] > 1, np.minimum(found[:, 0], 1), found[:, 1], log_masses
    )
