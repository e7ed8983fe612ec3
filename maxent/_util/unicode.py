"""Unicode normalisation in linear time."""

import re
import unicodedata
from functools import partial
from itertools import groupby
from typing import Literal

_RUN = 32
# All that decomposes into marks alone lies past U+02FF and is no letter or digit, but for two half-width letters.
_MARK = r"(?:[^\0-\u02ff\w]|[\uff9e\uff9f])"
_LONG_RUN = re.compile(f"{_MARK}{{{_RUN},}}+")

# In code points. A family of four with their skin tones has eleven.
_LONGEST_CHARACTER = 64


def normal_form(text: str, form: Literal["NFC", "NFD", "NFKC"] = "NFC") -> str:
    """Return what `unicodedata.normalize` would. That sorts each run of marks by insertion, which takes quadratic
    time, so long runs are sorted here first."""
    if len(text) >= _RUN and not text.isascii():
        text = _LONG_RUN.sub(partial(_in_canonical_order, "NFKD" if form == "NFKC" else "NFD"), text)
    return unicodedata.normalize(form, text)


def _in_canonical_order(form: Literal["NFD", "NFKD"], run: re.Match[str]) -> str:
    decomposed = "".join(map(partial(unicodedata.normalize, form), run[0]))
    groups = groupby(decomposed, lambda character: unicodedata.combining(character) > 0)
    return "".join("".join(sorted(group, key=unicodedata.combining)) for _, group in groups)


def characters(text: str) -> list[str]:
    """Split a text into what a reader takes for single characters, such as an emoji with its skin tone."""
    import regex

    found: list[str] = regex.findall(r"\X", text)
    return found


def character_edge(text: str, at: int) -> int:
    """Return the last position up to `at` where a text can be cut without splitting such a character."""
    start = max(at - _LONGEST_CHARACTER, 0)
    if at >= len(text) or text[start : at + 1].isascii():
        return min(at, len(text))
    return at + 1 - len(characters(text[start : at + 1])[-1])
