"""Part-of-speech tags."""

from dataclasses import dataclass
from typing import Any

from maxent.features.builtin.ngrams import TokenNgrams
from maxent.features.function import FUNCTIONS, Batch
from maxent.features.text import linguistics
from maxent.features.text.tokeniser import Tokens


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
