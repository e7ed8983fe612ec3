"""The tokens of a batch of documents, in one buffer."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from maxent.features.places import Place
from maxent.kernels.jit import Array
from maxent.kernels.sparse import offsets

SPACE, START, END = 0x20, 0x02, 0x03
PADDING = 16  # Spare bytes after every buffer of text, because kernels read and write whole words.


@dataclass(frozen=True, eq=False)
class Tokens:
    """Each document is START, its tokens and END, all between single spaces, so an n-gram is a slice of `data`."""

    data: Array  # uint8
    starts: Array  # uint32: token t is data[starts[t] : starts[t + 1] − 1]
    indptr: Array  # int64: document i has tokens indptr[i] to indptr[i + 1], its two markers included
    find: Callable[[list[str]], list[Place | None]]  # Where the first document's tokens are in its text.

    def __len__(self) -> int:
        return len(self.indptr) - 1

    @property
    def arrays(self) -> tuple[Array, Array, Array]:
        return self.data, self.starts, self.indptr

    @property
    def sizes(self) -> Array:
        """The number of tokens in each document."""
        sizes: Array = np.diff(self.indptr) - 2
        return sizes

    @cached_property
    def _lines(self) -> list[str]:
        text = self.data[2 : self.starts[-1] - 2].tobytes().decode(errors="replace")
        return text.split(f"{END:c} {START:c}")

    def of(self, document: int) -> list[str]:
        return self._lines[document].split()

    @cached_property
    def places(self) -> list[Place | None]:
        """For the first document's tokens, markers included."""
        return [None, *self.find(self.of(0)), None]

    @cached_property
    def _layout(self) -> tuple[bytes, list[int], list[int]]:
        """Of the first document, as Python objects, which are far quicker to look into one at a time: its bytes, its
        tokens' starts, and the number of characters before each byte."""
        starts = self.starts[: self.indptr[1] + 1]
        data = self.data[: starts[-1]]
        return data.tobytes(), starts.tolist(), offsets(data & 0xC0 != 0x80).tolist()

    def locate(self, start: int, end: int) -> list[Place]:
        """The part of the first document's text from which data[start:end] came."""
        data, starts, characters = self._layout
        start, end = start + (data[start] == SPACE), end - (data[end - 1] == SPACE)
        first, last = bisect_right(starts, start) - 1, bisect_right(starts, end - 1) - 1
        places = [place for place in self.places[first : last + 1] if place]
        if not places:
            return []
        opening, closing = characters[starts[first]], characters[starts[first + 1] - 1]
        if first == last and closing - opening == places[0][1] - places[0][0]:
            return [(places[0][0] + characters[start] - opening, places[0][0] + characters[end] - opening)]
        return [(places[0][0], places[-1][1])]

    def rewritten(self, rewrite: Callable[[list[str]], Iterable[str]]) -> "Tokens":
        """With each document's tokens replaced one for one, and left out where the replacement is empty."""

        def find(_: list[str]) -> list[Place | None]:
            return [place for place, new in zip(self.places[1:-1], rewrite(self.of(0)), strict=True) if new.strip()]

        return from_lists([rewrite(self.of(i)) for i in range(len(self))], find)


_MARKERS = {START: "\ufffd", END: "\ufffd"}


def from_lists(documents: Sequence[Iterable[str]], find: Callable[[list[str]], list[Place | None]]) -> Tokens:
    """Tokens made in Python. White space inside one becomes an underscore."""
    cleaned = [["_".join(parts) for token in tokens if (parts := token.split())] for tokens in documents]
    lines = (f" {START:c} {' '.join([*tokens, '']).translate(_MARKERS)}{END:c}" for tokens in cleaned)
    data = np.frombuffer(bytearray("".join([*lines, " ", "\0" * PADDING]), "utf-8", "replace"), np.uint8)
    sizes = np.array([len(tokens) + 2 for tokens in cleaned], np.int64)
    return Tokens(data, (np.flatnonzero(data == SPACE) + 1).astype(np.uint32), offsets(sizes), find)
