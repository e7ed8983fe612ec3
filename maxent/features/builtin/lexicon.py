"""Lists of words and phrases."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from maxent import limits
from maxent.corpus.messages import warn
from maxent.errors import MaxentError, SettingError
from maxent.features.batch import Batch
from maxent.features.documents import Documents
from maxent.features.function import Kind, register
from maxent.features.keys import MISSING
from maxent.features.lexicon_file import read_lexicon
from maxent.features.ngrams import word_ngrams
from maxent.features.phrases import Phrases
from maxent.features.terms import Terms, named
from maxent.features.tokenising import TokenFunction
from maxent.kernels.jit import Array
from maxent.kernels.sparse import offsets, ranges_of


@register
@dataclass(frozen=True, kw_only=True)
class Lexicon(TokenFunction):
    """Hits in word lists. Each line of `file` is a phrase, then perhaps a tab or comma and its category or score."""

    name = "lexicon"
    quotes_text = False

    file: Path | None = None
    entries: dict[str, list[str]] | None = None
    """The phrases of each category, in place of a file. A model keeps them here, so it needs no file."""
    scores: dict[str, float] | None = None
    """A number for each phrase. A document's are added up."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if sum(bool(source) for source in (self.file, self.entries, self.scores)) != 1:
            raise SettingError("a lexicon needs exactly one of file, entries and scores.")
        if self.entries and not any(self.entries.values()):
            raise SettingError("the lexicon has no phrases.", ("entries",))
        if not all(abs(score) <= limits.FEATURE_VALUE for score in (self.scores or {}).values()):
            raise SettingError(f"a lexicon's scores must be within ±{limits.FEATURE_VALUE:g}.", ("scores",))

    @classmethod
    def linked(cls, options: dict[str, Any], resolver: Any) -> dict[str, Any]:
        if options.get("file") and not resolver.stored and not (options.get("entries") or options.get("scores")):
            options = options | read_lexicon(options["file"]) | {"file": None}
        elif options.get("file"):
            raise SettingError("a lexicon needs exactly one of file, entries and scores.", ("file",))
        return super().linked(options, resolver)

    def fitted(self, documents: Documents, rows: Array) -> Self:
        fitted = super().fitted(documents, rows)
        if clash := fitted._first_clash:
            warn(
                f"The lexicon's phrases '{clash[0]}' and '{clash[1]}' have the same tokens but different scores, and "
                "only the last such score counts. Remove one, or check lowercase, stop_words, lemmas and stem."
            )
        return fitted

    @cached_property
    def _first_clash(self) -> tuple[str, str] | None:
        if not self.scores:
            return None
        tokens, first = self.tokens_of(list(self.scores)), dict[str, str]()
        for position, (phrase, score) in enumerate(self.scores.items()):
            spelling = " ".join(tokens.of(position))
            if spelling and self.scores[first.setdefault(spelling, phrase)] != score:
                return first[spelling], phrase
        return None

    @property
    def kinds(self) -> tuple[Kind, ...]:  # type: ignore[override]
        return (Kind.MEASURED if self.scores else Kind.HITS,)

    @cached_property
    def _index(self) -> tuple[Phrases, int, Terms]:
        """The phrases, the most tokens in one, and each one's categories as the terms of a document."""
        listed = [(phrase, name, 1.0) for name, phrases in (self.entries or {}).items() for phrase in phrases]
        listed += [(phrase, "score", score) for phrase, score in (self.scores or {}).items()]
        tokens, meanings = self.tokens_of([phrase for phrase, _, _ in listed]), dict[str, dict[str, float]]()
        if (longest := int(tokens.sizes.max())) > limits.PHRASE_TOKENS:
            raise MaxentError(
                f"The lexicon's phrase {listed[tokens.sizes.argmax()][0]!r:.40} has {longest:,} tokens, and the "
                f"limit is {limits.PHRASE_TOKENS}. Give one phrase a line."
            )
        for position, (_, name, value) in enumerate(listed):
            meanings.setdefault(" ".join(tokens.of(position)), {})[name] = value
        names = [name for meaning in meanings.values() for name in meaning]
        values = [value for meaning in meanings.values() for value in meaning.values()]
        categories = named(names, offsets(np.array([len(meaning) for meaning in meanings.values()])), values)
        return Phrases(list(meanings)), max(longest, 1), categories

    def terms(self, batch: Batch) -> Sequence[Terms]:
        phrases, longest, categories = self._index
        ngrams = word_ngrams(self.tokens(batch), 1, longest)
        found = phrases.find(ngrams)
        hits = np.flatnonzero(found != MISSING)
        sizes = np.diff(categories.indptr)[found[hits]]
        meanings, hits = ranges_of(categories.indptr[found[hits]], sizes), np.repeat(hits, sizes)
        terms = ngrams.take(hits, np.searchsorted(hits, ngrams.indptr)).renamed(categories, meanings)
        return [replace(terms, values=categories.values[meanings])]
