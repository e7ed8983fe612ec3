"""N-grams of what kind of word each token is: its shape, or its part of speech."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from maxent._util.types import Array
from maxent.features.builtin.ngrams import TokenNgrams, word_ngrams
from maxent.features.function import FUNCTIONS, Batch, Function, check_range
from maxent.features.terms import Terms
from maxent.features.text import linguistics
from maxent.features.text.tokeniser import SPACE, Tokens
from maxent.kernels.jit import kernel

_LONGEST_RUN = 4


@kernel
def _shorten_runs(data: Array, size: int, shortened: Array, starts: Array) -> None:
    written = count = run = 0
    for at in range(size):
        byte = shortened[np.uint64(written)] = data[at]
        run = (run + 1) * (byte == data[max(at - 1, 0)])
        written += run < _LONGEST_RUN
        starts[np.uint64(count)] = written
        count += byte == SPACE


@FUNCTIONS.register
@dataclass(frozen=True, kw_only=True)
class Shape(Function):
    """N-grams of word shapes: X for a capital, x for a small letter, d for a digit, o for a letter with no case."""

    name = "shape"

    column: str | None = None
    ngrams: tuple[int, int] = (1, 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range(self.ngrams, "ngrams", 8)

    def terms(self, batch: Batch) -> Sequence[Terms]:
        full = batch.tokens(self.column, "shape")
        data, starts = np.empty_like(full.data), np.empty_like(full.starts)
        _shorten_runs(full.data, int(full.starts[-1]), data, starts)
        tokens = Tokens(data, starts, full.indptr, lambda _: batch.tokens(self.column, "kept").spans[1:-1])
        return [word_ngrams(tokens, *self.ngrams)]


@FUNCTIONS.register
@dataclass(frozen=True, kw_only=True)
class PartsOfSpeech(TokenNgrams):
    """N-grams of English part-of-speech tags, from NLTK's tagger."""

    name = "pos"
    quotes_text = False

    lowercase: bool = False
    tokeniser: Any = "treebank"

    def tokens(self, batch: Batch) -> Tokens:
        return super().tokens(batch).rewritten(linguistics.tagger())
