"""Evidence as people read it: each feature's contribution, shared out among the words that it came from."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from maxent._util.types import Array
from maxent._util.unicode import characters
from maxent.features.text.alignment import Places, Span
from maxent.features.text.characters import UNSPACED
from maxent.features.text.tokeniser import tokenise

_UNSPACED_RUN = re.compile(f"(?:(?![\u3000-\u3003\u3008-\u3020])[{UNSPACED}]){{2,}}")  # Without the punctuation.
_APOSTROPHE = re.compile(r"(?<=[^\W\d])['’](?=[a-zà-ÿ])", re.IGNORECASE)
_LONGEST_UNSPACED_WORD, _ROUNDING = 4, 1e-12


class Word(NamedTuple):
    """One line of an explanation: a word with all its features added up, or a feature that lies in no word."""

    word: str
    contribution: float
    spans: tuple[Span, ...] = ()
    """Each (start, end) of the word. A line that is no word has none."""
    column: str | None = None
    """The column in which the spans lie, or None for the text."""


@dataclass(frozen=True, eq=False)
class Passage:
    """One text of a document, with the contributions of the features that lie in it."""

    read: str
    """The text as the features read it, in which `places` lie."""
    origins: Array | None
    """If anything was stripped, the span in the original of each character that was read."""
    places: Places
    amounts: Array
    """The contribution of every feature that `places` can number."""

    @cached_property
    def _spans(self) -> Array:
        """The start and the end of each word, in order."""
        spans = tokenise([self.read]).spans
        inside, begins = np.zeros((2, len(self.read) + 1), np.int64)
        starts, ends = spans[spans[:, 0] >= 0].T
        np.add.at(inside, starts, 1)
        np.add.at(inside, ends, -1)
        is_inside, begins[starts] = np.cumsum(inside) > 0, 1
        joined = np.zeros(len(self.read) + 1, bool)
        if not self.read.isascii():
            joined = self._within_characters() | self._within_unspaced_words()
        for found in _APOSTROPHE.finditer(self.read):
            joined[found.start() : found.end() + 1] = True
        for at in np.flatnonzero(joined).tolist():
            is_inside[at], begins[at] = is_inside[at] or is_inside[at - 1], begins[at] * (not is_inside[at - 1])
        breaks = np.flatnonzero((begins > 0) | ~is_inside)
        starts = np.flatnonzero(begins)
        return np.column_stack([starts, breaks[np.searchsorted(breaks, starts, "right")]])

    def _within_characters(self) -> Array:
        """Mark the positions inside what a reader takes for one character, such as an emoji with its skin tone."""
        within = np.ones(len(self.read) + 1, bool)
        within[np.cumsum([0, *map(len, characters(self.read))])] = False
        return within

    def _within_unspaced_words(self) -> Array:
        """Mark the positions inside the runs of Chinese or Japanese characters that weigh most as one feature."""
        within, taken, run = np.zeros((3, len(self.read) + 1), np.int64)
        for number, found in enumerate(_UNSPACED_RUN.finditer(self.read), 1):
            run[found.start() : found.end()] = number
        owners, starts, ends = self.places.T
        is_run = (run[starts] > 0) & (run[starts] == run[ends - 1]) & (ends - starts > 1)
        chosen = np.flatnonzero(is_run & (ends - starts <= _LONGEST_UNSPACED_WORD))
        # Pairs go first: most words are two characters long, and a third joins only where no pair claims it.
        order = np.lexsort((-np.abs(self.amounts[owners[chosen]]), (ends - starts)[chosen]))
        for start, end in self.places[chosen[order], 1:].tolist():
            is_whole = not within[start] and not within[end]
            if is_whole and taken[start:end].sum() <= (0 if end - start == 2 else end - start - 1):
                taken[start:end], within[start + 1 : end] = 1, 1
        return within > 0

    @cached_property
    def _shared(self) -> tuple[Array, Array]:
        """What each word gets, with a feature spread evenly over its letters; and which features lie in no word."""
        size, (starts, ends) = len(self.read), self._spans.T
        is_letter = np.cumsum(np.bincount(starts, minlength=size + 1) - np.bincount(ends, minlength=size + 1))
        before, (owners, first, last) = np.append(0, np.cumsum(is_letter)), self.places.T
        letters = np.bincount(owners, before[last] - before[first], len(self.amounts))
        each = (self.amounts / np.maximum(letters, 1))[owners]
        by_letter = np.cumsum(np.bincount(first, each, size + 1) - np.bincount(last, each, size + 1))
        totals = np.append(0, np.cumsum(by_letter * is_letter, dtype=np.float64))
        return totals[ends] - totals[starts], letters > 0

    @property
    def is_placed(self) -> Array:
        """Whether each feature's contribution has gone to words."""
        return self._shared[1]

    def occurrences(self) -> tuple[Array, Array]:
        """Return where each word stands in the original text, and what it gets there."""
        return self.in_original(self._spans), self._shared[0]

    def in_original(self, spans: Array) -> Array:
        """Turn lines of a start and an end in the text that was read into such lines for the original."""
        if self.origins is None or not len(self.origins):
            return spans
        return np.column_stack([self.origins[:, 0].take(spans[:, 0], mode="clip"), self.origins[spans[:, 1] - 1, 1]])

    def words(self, column: str | None) -> list[Word]:
        """Return each distinct word that contributes, as it was first written, with the total of its occurrences."""
        spans, amounts = self.occurrences()
        found: dict[str, tuple[str, list[float], list[Span]]] = {}
        for (start, end), (first, last), amount in zip(
            self._spans.tolist(), spans.tolist(), amounts.tolist(), strict=True
        ):
            if abs(amount) < _ROUNDING:
                continue
            _, own, places = found.setdefault((word := self.read[start:end]).casefold(), (word, [], []))
            own.append(amount)
            places.append((first, last))
        return [Word(word, sum(own), tuple(places), column) for word, own, places in found.values()]
