"""Word and character n-grams, as slices of the tokens' buffer."""

from typing import Any

import numpy as np

from maxent.features.terms import Terms, room_for, slices_of
from maxent.features.tokens import Tokens
from maxent.kernels.jit import Array, inline, kernel


@kernel
def find_word_ngrams(
    tokens: Array,
    documents: Array,
    shortest: int,
    longest: int,
    markers: bool,
    starts: Array,
    ends: Array,
    indptr: Array,
) -> None:
    count = indptr[0] = 0
    for i in range(len(documents) - 1):
        for n in range(shortest, longest + 1):
            inset = 0 if markers and n > 1 and documents[i + 1] - documents[i] > 2 else 1
            first = documents[i] + inset
            found = max(documents[i + 1] - inset - n + 1 - first, 0)
            for t in range(found):
                starts[np.uint64(count + t)] = tokens[np.uint64(first + t)]
                ends[np.uint64(count + t)] = tokens[np.uint64(first + t + n)] - 1
            count += found
        indptr[i + 1] = count


@inline
def next_character(data: Array, at: Any) -> Any:
    lead = data[np.uint64(at)]
    return at + 1 + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0)


@kernel
def find_char_ngrams(
    data: Array, tokens: Array, documents: Array, shortest: int, longest: int, starts: Array, ends: Array, indptr: Array
) -> None:
    """Within each word and the spaces on its two sides."""
    count = indptr[0] = 0
    for i in range(len(documents) - 1):
        for t in range(documents[i] + 1, documents[i + 1] - 1):
            opening, closing = np.int64(tokens[t]) - 1, np.int64(tokens[t + 1])
            start = opening
            while start < closing:
                end = start
                for n in range(1, longest + 1):
                    end = next_character(data, min(end, closing))
                    starts[np.uint64(count)], ends[np.uint64(count)] = start, end
                    count += (n >= shortest) & (end <= closing) & ((n > 1) | ((start > opening) & (end < closing)))
                start = next_character(data, start)
        indptr[i + 1] = count


def word_ngrams(tokens: Tokens, shortest: int = 1, longest: int = 1, markers: bool = False) -> Terms:
    room = room_for(len(tokens.starts) * (longest - shortest + 1), len(tokens))
    find_word_ngrams(tokens.starts, tokens.indptr, shortest, longest, markers, *room)
    return slices_of(tokens, *room)


def char_ngrams(tokens: Tokens, shortest: int, longest: int) -> Terms:
    room = room_for(len(tokens.data) * (longest - shortest + 1), len(tokens))
    find_char_ngrams(*tokens.arrays, shortest, longest, *room)
    return slices_of(tokens, *room)
