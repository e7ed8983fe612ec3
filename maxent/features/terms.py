"""The names of predicates: as the terms that a feature function finds in a batch, and as a packed vocabulary.

Both are slices of a byte buffer, so no Python string is made for a name until it is asked for.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np

from maxent._util.memory import require_memory
from maxent._util.types import Array
from maxent.errors import MaxentError
from maxent.features.text.alignment import Places
from maxent.features.text.tokeniser import END, PADDING, START, Tokens
from maxent.kernels.intrinsics import read_word, write_word
from maxent.kernels.jit import inline, kernel
from maxent.linear.sparse import offsets, with_room

_BYTES_PER_TERM = 32  # Its slice, its key, and its share of the table that finds repeats.


def nowhere(terms: Array) -> Places:
    """Give no place to any term."""
    return np.empty((0, 3), np.int64)


@dataclass(frozen=True, eq=False)
class Terms:
    """The predicates that a function found in each document of a batch, in order and with any repeats."""

    data: Array  # uint8, padded
    starts: Array  # uint32: term t is data[starts[t] : ends[t]]
    ends: Array
    indptr: Array  # int64: document i has terms indptr[i] to indptr[i + 1]
    values: Array = field(default_factory=lambda: np.empty(0, np.float32))  # Empty when every value is 1.
    locate: Callable[[Array], Places] = nowhere  # Where some terms of the first document are in its text.

    def __len__(self) -> int:
        return len(self.starts)

    def take(self, chosen: Array, indptr: Array) -> "Terms":
        """Return the terms at the positions `chosen`, grouped into documents anew."""
        values = self.values[chosen] if len(self.values) else self.values
        starts, ends = self.starts.take(chosen), self.ends.take(chosen)
        return Terms(self.data, starts, ends, indptr, values, lambda terms: self.locate(chosen[terms]))

    def where(self, wanted: Array) -> "Terms":
        """Keep the terms that a mask marks."""
        chosen = np.flatnonzero(wanted)
        return self.take(chosen, np.searchsorted(chosen, self.indptr))

    def renamed(self, names: "Terms", chosen: Array) -> "Terms":
        """Return the terms with term t called names[chosen[t]]."""
        return replace(self, data=names.data, starts=names.starts.take(chosen), ends=names.ends.take(chosen))


def require_room(terms: int) -> None:
    """Refuse a batch that has more terms than memory can hold."""
    require_memory(
        _BYTES_PER_TERM * terms, "Finding a document's features", "Use fewer or shorter n-grams, or split it up."
    )


def room_for(terms: int, documents: int) -> tuple[Array, Array, Array]:
    """Return the starts, ends and indptr of terms, for a kernel to fill."""
    require_room(terms)
    return np.empty(terms + 1, np.uint32), np.empty(terms + 1, np.uint32), np.zeros(documents + 1, np.int64)


def slices_of(tokens: Tokens, starts: Array, ends: Array, indptr: Array) -> Terms:
    """Make terms from slices of the tokens' buffer, as a kernel wrote them."""
    count = indptr[-1]
    starts, ends = starts[:count], ends[:count]
    return Terms(tokens.data, starts, ends, indptr, locate=lambda t: tokens.locate(starts[t], ends[t]))


def terms_named(names: Sequence[str], indptr: Sequence[int] | Array, values: Sequence[float] | Array = ()) -> Terms:
    """Make terms from Python strings, where document i has those from indptr[i] to indptr[i + 1]."""
    joined = "\0".join(names)
    data = np.frombuffer(bytearray(joined + "\0" * PADDING, "utf-8", "replace"), np.uint8)
    ends = np.flatnonzero(data[: 1 - PADDING] == 0).astype(np.uint32)
    if len(ends) > max(len(names), 1):
        return terms_named([name.replace("\0", "\ufffd") for name in names], indptr, values)
    starts = np.zeros(len(names), np.uint32)
    starts[1:] = ends[:-1] + 1
    return Terms(data, starts, ends[: len(names)], np.asarray(indptr, np.int64), np.asarray(values, np.float32))


def no_terms(documents: int) -> Terms:
    """Return the terms of documents that have none."""
    nothing = np.empty(0, np.uint32)
    return Terms(np.empty(PADDING, np.uint8), nothing, nothing, np.zeros(documents + 1, np.int64))


def one_term_each(names: Sequence[str]) -> Terms:
    """Return one term for each document, or none where its name is empty."""
    terms = terms_named(names, np.arange(len(names) + 1))
    return terms if all(names) else terms.where(terms.ends > terms.starts)


def terms_from_table(names: Sequence[str], chosen: Array, sizes: Array, values: Array | tuple[()] = ()) -> Terms:
    """Make terms that are called names[chosen[t]], where document i has sizes[i] of them."""
    table = terms_named(names, [0, len(names)])
    starts, ends = table.starts.take(chosen), table.ends.take(chosen)
    return Terms(table.data, starts, ends, offsets(sizes), np.asarray(values, np.float32))


@inline
def copy_bytes(source: Array, start: Any, end: int, target: Array, at: Any) -> Any:
    """Copy source[start:end] to target[at:], spilling into the padding. Return where it ends."""
    start, size = np.int64(start), np.int64(end) - np.int64(start)
    write_word(target, at, read_word(source, start))
    write_word(target, at + 8, read_word(source, start + 8))
    done = 16
    while done < size:
        write_word(target, at + done, read_word(source, start + done))
        done += 8
    return at + size


@kernel
def _pack(data: Array, starts: Array, ends: Array, packed: Array) -> None:
    at = 0
    for t in range(len(starts)):
        at = copy_bytes(data, starts[t], ends[t], packed, at)


@dataclass(frozen=True, eq=False)
class Names:
    """The names of a vocabulary's predicates, packed end to end in UTF-8."""

    data: Array  # uint8, padded
    ends: Array  # uint32: name j is data[ends[j] : ends[j + 1]]

    @staticmethod
    def of_slices(data: Array, starts: Array, ends: Array) -> "Names":
        """Pack the names data[starts[t] : ends[t]]."""
        edges = offsets(ends - starts)
        packed = np.empty(edges[-1] + PADDING, np.uint8)
        _pack(data, starts, ends, packed)
        return Names(packed, _narrow(edges))

    @staticmethod
    def of_sizes(data: Array, sizes: Array) -> "Names":
        """Make names from their bytes, end to end, and each one's size."""
        return Names(np.concatenate([data, np.zeros(PADDING, np.uint8)]), _narrow(offsets(sizes)))

    @staticmethod
    def joined(parts: Sequence["Names"]) -> "Names":
        """Lay several sets of names end to end."""
        if len(parts) == 1:
            return parts[0]
        data = np.concatenate([*(part.text for part in parts), np.zeros(PADDING, np.uint8)])
        sizes = np.concatenate([np.empty(0, np.uint32), *(part.sizes for part in parts)])
        return Names(data, _narrow(offsets(sizes)))

    def __len__(self) -> int:
        return len(self.ends) - 1

    def __getitem__(self, number: int) -> str:
        return _readable(self.data[self.ends[number] : self.ends[number + 1]].tobytes().decode(errors="replace"))

    def strings(self) -> list[str]:
        """Return every name."""
        data, ends = self.text.tobytes(), self.ends.tolist()
        if (text := data.decode(errors="replace")).isascii():
            names = list(map(text.__getitem__, map(slice, ends, ends[1:])))
        else:
            names = [data[start:end].decode(errors="replace") for start, end in pairwise(ends)]
        return [name if name.isprintable() else _readable(name) for name in names]

    @property
    def text(self) -> Array:
        """The bytes of all the names, end to end."""
        return self.data[: self.ends[-1]]

    @property
    def sizes(self) -> Array:
        return np.diff(self.ends)

    def take(self, numbers: Array) -> "Names":
        """Return the names at these positions."""
        return Names.of_slices(self.data, self.ends.take(numbers), self.ends[1:].take(numbers))

    def holding(self, byte: int) -> Array:
        """Return whether each name has this byte in it."""
        found: Array = np.diff(np.searchsorted(np.flatnonzero(self.text == byte), self.ends)) > 0
        return found

    def sorted_order(self, first: int, last: int) -> Array:
        """Return the numbers from `first` to `last`, in the order of their names' bytes."""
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
    """A set of names that is added to in place, which spares a corpus with millions of them a second copy."""

    def __init__(self, first: Names) -> None:
        self._data, self._ends, self._count = first.text, first.ends, len(first)

    def add(self, terms: Terms, firsts: Array, chosen: Array, outlook: float) -> None:
        """Add the names of terms firsts[chosen]. The whole may come to `outlook` times what there is so far."""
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
        """Return all the names so far."""
        ends = self._ends[: self._count + 1]
        return Names(with_room(self._data, ends[-1], ends[-1] + PADDING, 1)[: ends[-1] + PADDING], ends)


def _readable(name: str) -> str:
    return name.replace(chr(START), "<s>").replace(chr(END), "</s>")


def _narrow(edges: Array) -> Array:
    _require_narrow(edges[-1])
    return edges.astype(np.uint32)


def _require_narrow(size: int) -> None:
    if size >= 2**32 - PADDING:
        raise MaxentError("The names of the features take more than 4 GB. Use shorter n-grams, or fewer functions.")
