"""Hits in lists of words and phrases, and the files that hold such lists."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from maxent import limits
from maxent._util.types import Array
from maxent._util.unicode import normal_form
from maxent.data.documents import Documents
from maxent.errors import MaxentError, SettingError, warn
from maxent.features.builtin.ngrams import word_ngrams
from maxent.features.function import FUNCTIONS, Batch, Kind, TokenFunction
from maxent.features.key_tables import MISSING, KeyTable
from maxent.features.terms import Terms, terms_named
from maxent.linear.sparse import offsets, ranges_of

_PHRASE_HEADINGS = ("word", "words", "phrase", "term", "token")
_VALUE_HEADINGS = ("category", "class", "label", "polarity", "score", "sentiment", "value", "weight")
_SCORE = r"[-+−]?\d*[.,]?\d+([eE][-+]?\d+)?"


def _rows(path: Path) -> list[list[str]]:
    """Return the cells of each line, without comments, empty cells or a header."""
    from maxent.corpus.options import Reading
    from maxent.corpus.reading import read_batches

    try:
        lines = [line or "" for table in read_batches(path, Reading(format="lines")) for line in table[0].to_pylist()]
    except MaxentError as error:
        raise SettingError(str(error), ("file",)) from None
    lines = [normal_form(line) for line in lines if line.strip(" \t,;") and not line.startswith(("# ", "; ", "sep="))]
    separator = next((mark for mark in "\t;," if 2 * sum(mark in line for line in lines) > len(lines)), "\t")
    quoting: Any = csv.QUOTE_NONE if separator == "\t" else csv.QUOTE_MINIMAL
    try:
        cells = list(csv.reader(lines, delimiter=separator, skipinitialspace=True, quoting=quoting, strict=True))
    except csv.Error as error:
        raise SettingError(f"{path}: {error}. Check its quotes, or separate the values with tabs.", ("file",)) from None
    rows = [filled for row in cells if (filled := [cell.strip() for cell in row if cell.strip()])]
    header = [cell.casefold() for cell in rows[0]] if rows else []
    if len(header) == 2 and header[0] in _PHRASE_HEADINGS and not re.fullmatch(_SCORE, header[1]):
        return rows[1:]
    if len(header) == 2 and header[1] in _PHRASE_HEADINGS and header[0] in _VALUE_HEADINGS:
        return [row[::-1] for row in rows[1:]]
    return rows[1:] if len(header) == 2 and header[1] in _VALUE_HEADINGS else rows


def read_lexicon(path: Path) -> dict[str, Any]:
    """Return the option of `lexicon` that stands for the file: `entries` or `scores`."""
    from maxent.labels import warn_of_look_alikes

    if not (rows := _rows(path)):
        raise SettingError(f"{path} has no phrases. Give one a line.", ("file",))
    if all(len(row) == 1 for row in rows):
        return {"entries": {path.stem: [row[0] for row in rows]}}
    if odd := next((row for row in rows if len(row) != 2), None):
        raise SettingError(
            f"{path}: the line with '{odd[0]}' has {len(odd)} values. Give each line a phrase and one category or "
            "score, or give every line a phrase alone.",
            ("file",),
        )
    unscored = [row for row in rows if not re.fullmatch(_SCORE, row[1])]
    if not unscored:
        return {"scores": {phrase: float(value.replace(",", ".").replace("−", "-")) for phrase, value in rows}}
    if 2 * len(unscored) <= len(rows):
        phrase, value = unscored[0]
        raise SettingError(
            f"{path}: '{phrase}' has '{value}' where other lines have a number. Mend that line.", ("file",)
        )
    entries: dict[str, list[str]] = {}
    for phrase, category in rows:
        entries.setdefault(category, []).append(phrase)
    warn_of_look_alikes(list(entries), str(path))
    return {"entries": entries}


@FUNCTIONS.register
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
    def index(self) -> tuple[KeyTable, int, Terms]:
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
        categories = terms_named(names, offsets(np.array([len(meaning) for meaning in meanings.values()])), values)
        return KeyTable.of_phrases(list(meanings)), max(longest, 1), categories

    def terms(self, batch: Batch) -> Sequence[Terms]:
        phrases, longest, categories = self.index
        ngrams = word_ngrams(self.tokens(batch), 1, longest)
        found = phrases.find(ngrams)
        hits = np.flatnonzero(found != MISSING)
        sizes = np.diff(categories.indptr)[found[hits]]
        meanings, hits = ranges_of(categories.indptr[found[hits]], sizes), np.repeat(hits, sizes)
        terms = ngrams.take(hits, np.searchsorted(hits, ngrams.indptr)).renamed(categories, meanings)
        return [replace(terms, values=categories.values[meanings])]
