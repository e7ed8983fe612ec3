"""The names of predicates, packed end to end. No Python string is made for one until it is asked for."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from maxent.errors import MaxentError
from maxent.features.terms import Terms, copy_bytes
from maxent.features.tokens import END, PADDING, START
from maxent.kernels.jit import Array, kernel
from maxent.kernels.sparse import offsets, with_room


@kernel
def _pack(data: Array, starts: Array, ends: Array, packed: Array) -> None:
    at = 0
    for t in range(len(starts)):
        at = copy_bytes(data, starts[t], ends[t], packed, at)


@dataclass(frozen=True, eq=False)
class Names:
    data: Array  # uint8, padded
    ends: Array  # uint32: name j is data[ends[j] : ends[j + 1]]

    @staticmethod
    def of_slices(data: Array, starts: Array, ends: Array) -> "Names":
        edges = offsets(ends - starts)
        packed = np.empty(edges[-1] + PADDING, np.uint8)
        _pack(data, starts, ends, packed)
        return Names(packed, _narrow(edges))

    @staticmethod
    def of_sizes(data: Array, sizes: Array) -> "Names":
        return Names(np.concatenate([data, np.zeros(PADDING, np.uint8)]), _narrow(offsets(sizes)))

    @staticmethod
    def joined(parts: Sequence["Names"]) -> "Names":
        if len(parts) == 1:
            return parts[0]
        data = np.concatenate([*(part.text for part in parts), np.zeros(PADDING, np.uint8)])
        sizes = np.concatenate([np.empty(0, np.uint32), *(part.sizes for part in parts)])
        return Names(data, _narrow(offsets(sizes)))

    def __len__(self) -> int:
        return len(self.ends) - 1

    def __getitem__(self, number: int) -> str:
        name = self.data[self.ends[number] : self.ends[number + 1]].tobytes().decode(errors="replace")
        return name.replace(chr(START), "<s>").replace(chr(END), "</s>")

    @property
    def text(self) -> Array:
        return self.data[: self.ends[-1]]

    @property
    def sizes(self) -> Array:
        return np.diff(self.ends)

    def take(self, numbers: Array) -> "Names":
        return Names.of_slices(self.data, self.ends.take(numbers), self.ends[1:].take(numbers))

    def holding(self, byte: int) -> Array:
        """Whether each name has this byte in it."""
        found: Array = np.diff(np.searchsorted(np.flatnonzero(self.text == byte), self.ends)) > 0
        return found

    def sorted_order(self, first: int, last: int) -> Array:
        """The numbers from `first` to `last`, in the order of their names' bytes."""
        import pyarrow as pa
        import pyarrow.compute as pc

        buffers = [None, pa.py_buffer(self.ends[first : last + 1].astype(np.int64)), pa.py_buffer(self.data)]
        order: Array = pc.sort_indices(pa.Array.from_buffers(pa.large_binary(), last - first, buffers)).to_numpy()
        return order.astype(np.int64) + first


@kernel
def _append(data: Array, starts: Array, ends: Array, firsts: Array, chosen: Array, packed: Array, edges: Array) -> int:
    """Copy the terms firsts[chosen] to packed[edges[0]:] if they fit. Return where they end, or would."""
    at = end = np.int64(edges[0])
    for position in chosen:
        end += np.int64(ends[firsts[position]]) - np.int64(starts[firsts[position]])
    if end + PADDING <= len(packed):
        for count, position in enumerate(chosen):
            edges[count + 1] = at = copy_bytes(data, starts[firsts[position]], ends[firsts[position]], packed, at)
    return int(end)


class GrowingNames:
    """Names that are added to in place, which spares a corpus with millions of them a second copy."""

    def __init__(self, first: Names) -> None:
        self._data, self._ends, self._count = first.text, first.ends, len(first)

    def add(self, terms: Terms, firsts: Array, chosen: Array, outlook: float) -> None:
        """The names of terms firsts[chosen]. The whole may come to `outlook` times what there is so far."""
        count = self._count + len(chosen)
        self._ends = with_room(self._ends, self._count + 1, count + 1, outlook)
        while True:
            end = _append(terms.data, terms.starts, terms.ends, firsts, chosen, self._data, self._ends[self._count :])
            _require_narrow(end)
            if end + PADDING <= len(self._data):
                break
            self._data = with_room(self._data, self._ends[self._count], end + PADDING, outlook)
        self._count = count

    def names(self) -> Names:
        ends = self._ends[: self._count + 1]
        return Names(with_room(self._data, ends[-1], ends[-1] + PADDING, 1)[: ends[-1] + PADDING], ends)


def _narrow(edges: Array) -> Array:
    _require_narrow(edges[-1])
    return edges.astype(np.uint32)


def _require_narrow(size: int) -> None:
    if size >= 2**32 - PADDING:
        raise MaxentError("The names of the features take more than 4 GB. Use shorter n-grams, or fewer functions.")
