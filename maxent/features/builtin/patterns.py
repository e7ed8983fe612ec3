"""Regular expressions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from maxent._util.types import Array
from maxent._util.unicode import normal_form
from maxent.errors import SettingError
from maxent.features.function import FUNCTIONS, Batch, Function, Kind
from maxent.features.terms import Terms, terms_named
from maxent.features.text.alignment import Places, before_composing, placed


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

    @cached_property
    def _names(self) -> Terms:
        return terms_named(list(self._compiled), ())

    def terms(self, batch: Batch) -> Sequence[Terms]:
        written, patterns = batch.texts(self.column), list(self._compiled.values())
        texts = [text if text.isascii() else normal_form(text) for text in written]
        counts = np.array([list(map(len, map(pattern.findall, texts))) for pattern in patterns]).T
        rows, chosen = counts.nonzero()

        def locate(terms: Array) -> Places:
            matches = (
                (t, *match.span()) for t, k in enumerate(chosen[terms]) for match in patterns[k].finditer(texts[0])
            )
            places = np.array(list(matches), np.int64).reshape(-1, 3)
            if texts[0] == written[0]:
                return places
            places = places[places[:, 1] < places[:, 2]]
            return placed(places[:, 0], before_composing(written[0], places[:, 1:]))

        names, indptr = self._names, np.searchsorted(rows, np.arange(len(texts) + 1))
        values = counts[rows, chosen].astype(np.float32)
        return [Terms(names.data, names.starts[chosen], names.ends[chosen], indptr, values, locate)]
