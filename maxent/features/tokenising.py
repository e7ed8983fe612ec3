"""The options that every function of tokens shares: which column, how to split it, and what to do to the tokens."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from maxent.errors import SettingError
from maxent.features import linguistics
from maxent.features.batch import Batch
from maxent.features.characters import Case, case_folded, normalised
from maxent.features.documents import Documents
from maxent.features.function import Function
from maxent.features.places import align
from maxent.features.tokeniser import encode, require_size, tokenise
from maxent.features.tokens import Tokens, from_lists
from maxent.kernels.jit import Array

if TYPE_CHECKING:
    from maxent.features.specs import Resolver


@dataclass(frozen=True, kw_only=True)
class TokenFunction(Function):
    quotes_text = True

    column: str | None = None
    lowercase: bool = True
    tokeniser: Any = None
    stop_words: str | list[str] | None = None
    stem: str | None = None
    lemmas: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.stem:
            linguistics.stemmer(self.stem)
        if self.stem and not self.lowercase:
            raise SettingError("stemming lowers the case, so lowercase cannot be false with it.", ("lowercase",))

    @classmethod
    def linked(cls, options: dict[str, Any], resolver: "Resolver") -> dict[str, Any]:
        if resolver.stored and isinstance(options.get("stop_words"), str):
            raise SettingError("its stop words are not listed.", ("stop_words",))
        tokeniser = options.get("tokeniser")
        if tokeniser is None or (isinstance(tokeniser, str) and tokeniser in linguistics.TOKENISERS):
            return options
        return options | {"tokeniser": resolver.tokeniser(tokeniser, also=linguistics.TOKENISERS)}

    def fitted(self, documents: Documents, rows: Array) -> Self:
        """The model keeps the stop words themselves, so that serving it needs no NLTK data."""
        if isinstance(self.stop_words, str):
            return replace(self, stop_words=linguistics.stop_words(self.stop_words))
        return self

    @property
    def case(self) -> Case:
        return self.folding if self.lowercase else "kept"

    @property
    def uses_plain_tokens(self) -> bool:
        return not (self.tokeniser or self.stop_words or self.stem or self.lemmas)

    def tokens(self, batch: Batch) -> Tokens:
        if self.uses_plain_tokens:
            return batch.tokens(self.column, self.case)
        key = (self.column, self.case, repr(self.tokeniser), repr(self.stop_words), self.stem, bool(self.lemmas))
        return batch.shared(key, lambda: self._rewritten(self._split(batch)))

    def split_with(self, texts: list[str], rows: Any = None) -> Tokens:
        if self.tokeniser is None:
            return tokenise(texts, self.case)
        require_size(max(map(len, encode(texts)), default=0))
        if isinstance(self.tokeniser, str):
            pieces = list(map(linguistics.TOKENISERS[self.tokeniser](), (normalised(text, "kept") for text in texts)))
        else:
            pieces = self.tokeniser.split([normalised(text, "kept") for text in texts], rows)
        folded = [[normalised(token, self.case) for token in tokens] for tokens in pieces]
        return from_lists(folded, partial(align, texts))

    def tokens_of(self, texts: list[str]) -> Tokens:
        """For phrases in the options, which must be treated as the documents are."""
        return self._rewritten(self.split_with(texts))

    def _split(self, batch: Batch) -> Tokens:
        if self.tokeniser is None:
            return batch.tokens(self.column, self.case)
        key = ("split", self.column, self.case, repr(self.tokeniser))
        return batch.shared(key, lambda: self.split_with(batch.texts(self.column), batch.documents.row_numbers))

    def _rewritten(self, tokens: Tokens) -> Tokens:
        if self.stop_words:
            folding = self.folding
            stops = {normalised(word, folding) for word in self.stop_words}
            tokens = tokens.rewritten(
                lambda words: ["" if case_folded(word, folding) in stops else word for word in words]
            )
        if self.lemmas:
            tokens = tokens.rewritten(partial(map, linguistics.lemmatiser()))
        if self.stem:
            tokens = tokens.rewritten(partial(map, linguistics.stemmer(self.stem)))
        return tokens
