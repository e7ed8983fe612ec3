"""Normalising and case-folding text, and the kinds of character that the tokeniser tells apart."""

import re
import unicodedata
from typing import Literal, TypeAlias

from maxent._util.unicode import normal_form

Case: TypeAlias = Literal["folded", "unicode_folded", "kept", "shape"]


# Scripts written without spaces: Thai and Lao, Myanmar, Khmer, then Han, kana and Bopomofo.
_UNSPACED = (
    (0x0E00, 0x0EFF), (0x1000, 0x109F), (0xA9E0, 0xA9FF), (0xAA60, 0xAA7F), (0x1780, 0x17FF),
    (0x2E80, 0x312F), (0x31A0, 0x31FF), (0x3400, 0x9FFF), (0xF900, 0xFAFF), (0x1AFF0, 0x1B16F), (0x20000, 0x3FFFF),
)  # fmt: skip
UNSPACED = "".join(f"{low:c}-{high:c}" for low, high in _UNSPACED)  # As a regular expression lists them.
_COMBINING_LETTERS = ((0x1161, 0x11C2), (0x16D67, 0x16D68))  # Hangul vowels and finals, and Kirat Rai vowels.
_VARIATION_SELECTORS = ((0xFE00, 0xFE0F), (0xE0100, 0xE01EF))

# Phones and word processors put these in place of what was typed.
_STRAIGHTENED = tuple(zip("‘’“”‐–—", "''\"\"---", strict=True))


def case_folded(text: str, case: Case) -> str:
    """Fold case, if `case` asks for it.

    Unicode's folding pairs I with i, but Turkish pairs I with ı and İ with i. A text does not say which language it is
    in, so "folded" makes one letter of all four.
    """
    if case not in ("folded", "unicode_folded"):
        return text
    text = text.casefold()
    if case == "folded" and ("ı" in text or "\u0307" in text):
        return re.sub("[iı]\u0307+|ı", "i", text)  # Unicode folds İ to i and a combining dot.
    return text


def normalised(text: str, case: Case) -> str:
    """Return text in NFKC with straight quotes and dashes, and with its case folded if `case` asks for it."""
    text = normal_form(text, "NFKC")
    for curly, straight in _STRAIGHTENED:
        text = text.replace(curly, straight)
    folded = case_folded(text, case)
    return text if folded == text else normal_form(folded, "NFKC")


def in_ranges(character: str, ranges: tuple[tuple[int, int], ...]) -> bool:
    """Return whether a character's code point lies in any of some ranges, ends included."""
    code = ord(character)
    return any(first <= code <= last for first, last in ranges)


def kind_of(character: str) -> str:
    """Return how the tokeniser treats a character: as "space", "ignored", "mark", "word" or "single"."""
    category = unicodedata.category(character)
    if category[0] == "Z" or category == "Cc" or character == "\u200b":
        return "space"
    if category == "Cf" or (category == "Mn" and in_ranges(character, _VARIATION_SELECTORS)):
        return "ignored"
    if category[0] == "M":
        return "mark"
    return "word" if category[0] in "LN" and not in_ranges(character, _UNSPACED) else "single"


def combines(character: str) -> bool:
    """Return whether normalising may join a character, which is normal itself, to the one before it."""
    return kind_of(character) == "mark" or in_ranges(character, _COMBINING_LETTERS)


def as_written(name: str) -> str:
    """Return tokens that are joined by spaces as people write them: with none in Chinese and the like."""
    return re.sub(f"(?<=[{UNSPACED}]) (?=[{UNSPACED}])", "", name)
