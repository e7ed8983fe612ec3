"""The random order in which rows are visited.

A plain shuffle of many rows misses the cache several times for each. So short runs of neighbours are shuffled, and
then the rows within each window of runs, which takes no more passes and lets neighbours share their cache lines.
"""

import numpy as np

from maxent.kernels.jit import Array, inline, kernel
from maxent.kernels.machine import folded_product

# A disk is read in far larger pieces than memory is.
_RUN_IN_MEMORY, _RUN_ON_DISK, _RUNS_IN_A_WINDOW = 32, 256, 128
_STRIDE, _MIXER = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xD6E8FEB86659FD93)


@inline
def _shuffle(items: Array, counter: np.uint64) -> np.uint64:
    """Fisher and Yates's, with each draw a hash of the counter. Return the counter."""
    for last in range(len(items) - 1, 0, -1):
        counter += _STRIDE
        draw = folded_product(counter, counter ^ _MIXER) >> np.uint64(32)
        other = draw * np.uint64(last + 1) >> np.uint64(32)
        items[last], items[other] = items[other], items[last]
    return counter


@kernel
def _write_order(rows: Array, runs: Array, run: int, seed: int, order: Array) -> None:
    counter, written = _shuffle(runs, folded_product(np.uint64(seed) ^ _STRIDE, _MIXER)), 0
    for start in runs:
        for row in rows[start : start + run]:
            order[written] = row
            written += 1
    for start in range(0, len(order), run * _RUNS_IN_A_WINDOW):
        counter = _shuffle(order[start : start + run * _RUNS_IN_A_WINDOW], counter)


def shuffled(rows: Array, seed: int, in_memory: bool = True) -> Array:
    order, run = np.empty_like(rows), _RUN_IN_MEMORY if in_memory else _RUN_ON_DISK
    _write_order(rows, np.arange(0, len(rows), run), run, seed % 2**63, order)
    return order
