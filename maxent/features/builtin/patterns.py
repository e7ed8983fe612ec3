"""Regular expressions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from maxent._util.unicode import normal_form
from maxent.errors import SettingError
from maxent.features.function import FUNCTIONS, Batch, Function, Kind
from maxent.features.terms import Terms, terms_from_table
from maxent.features.text.alignment import Span, before_composing


@FUNCTIONS.register
@dataclass(frozen=True, kw_only=True)
class Regex(Function):
    """How often each of Python's regular expressions matches. `patterns` is a list, or a name for each."""

    name = "regex"
    kinds = (Kind.HITS,)

    patterns: dict[str, str] | list[str]
    column: str | None = None
    ignore_case: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self._compiled:
            raise SettingError("patterns is empty. Give at least one regular expression.", ("patterns",))

    @cached_property
    def _compiled(self) -> dict[str, re.Pattern[str]]:
        patterns = self.patterns if isinstance(self.patterns, dict) else {each: each for each in self.patterns}
        try:
            flags = re.IGNORECASE if self.ignore_case else re.NOFLAG
            return {name: re.compile(normal_form(each), flags) for name, each in patterns.items()}
        except (re.error, OverflowError, RecursionError, ValueError) as error:
            which = f"'{error.pattern!s}'" if isinstance(error, re.error) else "one pattern"
            raise SettingError(f"{which} is not a regular expression: {error}.", ("patterns",)) from None

    def terms(self, batch: Batch) -> Sequence[Terms]:
        written, patterns = batch.texts(self.column), list(self._compiled.values())
        texts = [text if text.isascii() else normal_form(text) for text in written]
        counts = np.array([list(map(len, map(pattern.findall, texts))) for pattern in patterns]).T
        chosen = np.nonzero(counts)[1]

        def locate(term: int) -> list[Span]:
            spans = [match.span() for match in patterns[chosen[term]].finditer(texts[0])]
            return spans if texts[0] == written[0] else before_composing(written[0], spans)

        terms = terms_from_table(list(self._compiled), chosen, np.count_nonzero(counts, axis=1), counts[counts > 0])
        return [replace(terms, locate=locate)]
