"""Word and character n-grams."""

from collections.abc import Sequence
from dataclasses import dataclass

from maxent.features.batch import Batch
from maxent.features.function import Kind, check_range, register
from maxent.features.ngrams import char_ngrams, word_ngrams
from maxent.features.terms import Terms
from maxent.features.tokenising import TokenFunction


@dataclass(frozen=True, kw_only=True)
class TokenNgrams(TokenFunction):
    ngrams: tuple[int, int] = (1, 2)
    markers: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range(self.ngrams, "ngrams", 8)

    def terms(self, batch: Batch) -> Sequence[Terms]:
        return [word_ngrams(self.tokens(batch), *self.ngrams, bool(self.markers))]


@register
@dataclass(frozen=True, kw_only=True)
class Words(TokenNgrams):
    """Word n-grams. With markers, those of two words or more include the text's start and end."""

    name = "words"


@register
@dataclass(frozen=True, kw_only=True)
class Chars(TokenFunction):
    """Character n-grams inside words, with a space for each word boundary."""

    name = "chars"
    kinds = (Kind.FRAGMENTS,)

    ngrams: tuple[int, int] = (2, 5)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range(self.ngrams, "ngrams", 12)

    def terms(self, batch: Batch) -> Sequence[Terms]:
        return [char_ngrams(self.tokens(batch), *self.ngrams)]
