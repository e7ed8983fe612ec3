"""What a feature function gives for a batch of documents: the names of predicates, as slices of a buffer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from maxent.features.places import Place
from maxent.features.tokens import PADDING, Tokens
from maxent.kernels.jit import Array, inline
from maxent.kernels.machine import read_word, write_word
from maxent.kernels.sparse import offsets
from maxent.memory import require_memory

_BYTES_PER_TERM = 32  # Its slice, its key, and its share of the table that finds repeats.


def _nowhere(term: int) -> list[Place]:
    return []


@dataclass(frozen=True, eq=False)
class Terms:
    data: Array  # uint8, padded
    starts: Array  # uint32: term t is data[starts[t] : ends[t]]
    ends: Array
    indptr: Array  # int64: document i has terms indptr[i] to indptr[i + 1]
    values: Array = field(default_factory=lambda: np.empty(0, np.float32))  # Empty when every value is 1.
    locate: Callable[[int], list[Place]] = _nowhere  # Where a term of the first document is in its text.

    def __len__(self) -> int:
        return len(self.starts)

    def take(self, chosen: Array, indptr: Array) -> "Terms":
        """The terms at the positions `chosen`, grouped into documents anew."""
        values = self.values[chosen] if len(self.values) else self.values
        starts, ends = self.starts.take(chosen), self.ends.take(chosen)
        return Terms(self.data, starts, ends, indptr, values, lambda term: self.locate(chosen[term]))

    def where(self, wanted: Array) -> "Terms":
        chosen = np.flatnonzero(wanted)
        return self.take(chosen, np.searchsorted(chosen, self.indptr))

    def renamed(self, names: "Terms", chosen: Array) -> "Terms":
        """With term t called names[chosen[t]]."""
        return replace(self, data=names.data, starts=names.starts.take(chosen), ends=names.ends.take(chosen))


def require_room(terms: int) -> None:
    require_memory(
        _BYTES_PER_TERM * terms, "Finding a document's features", "Use fewer or shorter n-grams, or split it up."
    )


def room_for(terms: int, documents: int) -> tuple[Array, Array, Array]:
    """Starts, ends and indptr for a kernel to fill."""
    require_room(terms)
    return np.empty(terms + 1, np.uint32), np.empty(terms + 1, np.uint32), np.zeros(documents + 1, np.int64)


def slices_of(tokens: Tokens, starts: Array, ends: Array, indptr: Array) -> Terms:
    count = indptr[-1]
    starts, ends = starts[:count], ends[:count]
    return Terms(tokens.data, starts, ends, indptr, locate=lambda t: tokens.locate(starts.item(t), ends.item(t)))


def named(names: Sequence[str], indptr: Sequence[int] | Array, values: Sequence[float] | Array = ()) -> Terms:
    """Terms made in Python."""
    joined = "\0".join(names)
    data = np.frombuffer(bytearray(joined + "\0" * PADDING, "utf-8", "replace"), np.uint8)
    ends = np.flatnonzero(data[: 1 - PADDING] == 0).astype(np.uint32)
    if len(ends) > max(len(names), 1):
        return named([name.replace("\0", "\ufffd") for name in names], indptr, values)
    starts = np.zeros(len(names), np.uint32)
    starts[1:] = ends[:-1] + 1
    return Terms(data, starts, ends[: len(names)], np.asarray(indptr, np.int64), np.asarray(values, np.float32))


def one_each(names: Sequence[str]) -> Terms:
    """One term for each document, or none where its name is empty."""
    terms = named(names, np.arange(len(names) + 1))
    return terms if all(names) else terms.where(terms.ends > terms.starts)


def repeated(names: Sequence[str], chosen: Array, sizes: Array, values: Array | tuple[()] = ()) -> Terms:
    """Terms that are called names[chosen[t]], where document i has sizes[i] of them."""
    table = named(names, [0, len(names)])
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
