"""N-grams of what kind of word each token is: its shape, or its part of speech."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from maxent.features.builtin.ngrams import TokenNgrams, word_ngrams
from maxent.features.function import FUNCTIONS, Batch, Function, check_range
from maxent.features.terms import Terms
from maxent.features.text import linguistics
from maxent.features.text.tokeniser import Tokens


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
        tokens = replace(
            batch.tokens(self.column, "shape"), find=lambda _: batch.tokens(self.column, "kept").spans[1:-1]
        )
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
