"""What the tokeniser does with each code point, as a table that is filled in as scripts are met.

An entry holds the folded character's UTF-8 bytes and their number, and its moves in a machine with three states:
between tokens, inside a word, and after a character that is a token by itself.
"""

import re
import unicodedata
from functools import cache
from typing import Literal, TypeAlias

import numpy as np

from maxent.kernels.jit import Array
from maxent.unicode import normal_form

Case: TypeAlias = Literal["folded", "unicode_folded", "kept", "shape"]

CODE_POINTS = 0x110000
PAGE_BITS = 7
SIZE_SHIFT, OPENS_SHIFT, NEXT_SHIFT = 32, 36, 44
KNOWN = 1 << 56
STABLE = 1 << 57  # The table can fold it: it becomes one character, which never combines with the one before.

# Scripts written without spaces: Thai and Lao, Myanmar, Khmer, then Han, kana and Bopomofo.
_UNSPACED = (
    (0x0E00, 0x0EFF), (0x1000, 0x109F), (0xA9E0, 0xA9FF), (0xAA60, 0xAA7F), (0x1780, 0x17FF),
    (0x2E80, 0x312F), (0x31A0, 0x31FF), (0x3400, 0x9FFF), (0xF900, 0xFAFF), (0x1AFF0, 0x1B16F), (0x20000, 0x3FFFF),
)  # fmt: skip
_VARIATION_SELECTORS = ((0xFE00, 0xFE0F), (0xE0100, 0xE01EF))
_COMBINING_LETTERS = ((0x1161, 0x11C2), (0x16D67, 0x16D68))  # Hangul vowels and finals, and Kirat Rai vowels.

# Phones and word processors put these in place of what was typed.
_STRAIGHTENED = tuple(zip("‘’“”‐–—", "''\"\"---", strict=True))

_BETWEEN, _IN_WORD, _AFTER_SINGLE = range(3)
# For each kind of character and each state: whether it opens a token, and the next state.
_MOVES = {
    "space": ((0, _BETWEEN), (0, _BETWEEN), (0, _BETWEEN)),
    "ignored": ((0, _BETWEEN), (0, _IN_WORD), (0, _AFTER_SINGLE)),
    "word": ((1, _IN_WORD), (0, _IN_WORD), (1, _IN_WORD)),
    "single": ((1, _AFTER_SINGLE), (1, _AFTER_SINGLE), (1, _AFTER_SINGLE)),
    "mark": ((1, _IN_WORD), (0, _IN_WORD), (0, _AFTER_SINGLE)),
}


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
    text = normal_form(text, "NFKC")
    for curly, straight in _STRAIGHTENED:
        text = text.replace(curly, straight)
    folded = case_folded(text, case)
    return text if folded == text else normal_form(folded, "NFKC")


def _within(character: str, ranges: tuple[tuple[int, int], ...]) -> bool:
    code = ord(character)
    return any(first <= code <= last for first, last in ranges)


def kind_of(character: str) -> str:
    category = unicodedata.category(character)
    if category[0] == "Z" or category == "Cc" or character == "\u200b":
        return "space"
    if category == "Cf" or (category == "Mn" and _within(character, _VARIATION_SELECTORS)):
        return "ignored"
    if category[0] == "M":
        return "mark"
    return "word" if category[0] in "LN" and not _within(character, _UNSPACED) else "single"


@cache
def _moves(kind: str) -> int:
    """States are stored doubled, so that one shift finds either field."""
    moves = enumerate(_MOVES[kind])
    return sum(
        opens << (OPENS_SHIFT + 2 * state) | after << (NEXT_SHIFT + 2 * state) for state, (opens, after) in moves
    )


def _shape(character: str) -> str:
    if character.isalnum() or kind_of(character) == "mark":
        return "d" if character.isnumeric() else "X" if character.isupper() else "x" if character.islower() else "o"
    return character


def _entry(code: int, case: Case) -> int:
    folded = normalised("\ufffd" if 0xD800 <= code <= 0xDFFF else chr(code), case)
    character = folded if len(folded) == 1 else chr(code)
    kind = kind_of(character)
    # A mark can fold to a letter, as the Greek iota subscript does, so the original's kind counts too.
    stable = len(folded) == 1 and "mark" not in (kind, kind_of(chr(code))) and not _within(folded, _COMBINING_LETTERS)
    written = b"" if kind in ("space", "ignored") else (_shape(character) if case == "shape" else character).encode()
    return int.from_bytes(written, "little") | len(written) << SIZE_SHIFT | _moves(kind) | KNOWN | STABLE * stable


def learn(table: Array, page: int, case: Case) -> None:
    """Threads may race here harmlessly: they write the same values."""
    codes = range(page << PAGE_BITS, (page + 1) << PAGE_BITS)
    table[codes.start : codes.stop] = [_entry(code, case) for code in codes]


_tables: dict[Case, Array] = {}


def character_table(case: Case) -> Array:
    """Every thread must get the one table, or a page that it learnt could be missing when it next looks.
    `functools.cache` does not promise that to threads that call together."""
    if case not in _tables:
        table = np.zeros(CODE_POINTS, np.uint64)
        learn(table, 0, case)
        _tables.setdefault(case, table)
    return _tables[case]
