"""Where tokens lie in the text as the user wrote it, before normalising and folding."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import TypeAlias

import numpy as np

from maxent._util.types import Array
from maxent._util.unicode import normal_form
from maxent.features.text.characters import combines, kind_of, normalised
from maxent.kernels.jit import kernel

Span: TypeAlias = tuple[int, int]  # Positions of characters, as in text[start:end].
Places: TypeAlias = Array  # int64, with a line for each place: which of some terms lies there, its start and its end.
_LONGEST_CLUSTER = 32
# A token that is not in the text costs a search to its end. After this many, only the next characters are searched.
_FULL_SEARCHES, _NEARBY = 256, 1024
_SPACE = 0x20


@lru_cache(2**14)
def _may_join(character: str) -> bool:
    first = normalised(character, "kept")[0]
    return combines(first) or kind_of(first) == "ignored"


def _clusters(text: str) -> Array:
    """Return the edges of the shortest runs of characters that normalise independently of their neighbours."""
    is_edge, start = np.ones(len(text) + 1, bool), 0
    joining = "".join(filter(_may_join, set(text)))
    for at in (match.start() for match in re.finditer(f"[{re.escape(joining)}]", text)) if joining else ():
        start = at - 1 if is_edge[at - 1] else start
        run, following = text[start:at], text[at]
        joins = kind_of(normalised(following, "kept")[0]) in ("mark", "ignored") or (
            normalised(run + following, "folded") != normalised(run, "folded") + normalised(following, "folded")
        )
        is_edge[at] = not (at and joins) or at - start > _LONGEST_CLUSTER
    return np.flatnonzero(is_edge)


def _pieces(text: str, edges: Array) -> Sequence[str]:
    return (
        text
        if len(edges) > len(text)
        else list(map(text.__getitem__, map(slice, edges[:-1].tolist(), edges[1:].tolist())))
    )


def _origins(edges: Array, pieces: list[str]) -> Array:
    """Return the span of the cluster behind each character of the clusters' rewritten pieces."""
    return np.repeat(
        np.column_stack([edges[:-1], edges[1:]]), np.fromiter(map(len, pieces), np.int64, len(pieces)), axis=0
    )


def _comparable(text: str) -> str:
    if text.isascii():
        return text.lower()
    visible = (character for character in normalised(text, "folded") if kind_of(character) != "ignored")
    # Decomposed, because a mark may reach its letter only once an ignored character between them has gone.
    return normal_form("".join(visible), "NFD").encode(errors="replace").decode().replace("\ufffd", "?")


_comparable_piece = lru_cache(2**14)(_comparable)  # For clusters and words, which are short and often the same.


def before_composing(text: str, spans: Array) -> Array:
    """Turn lines of a start and a later end in normal_form(text) into such lines for `text`."""
    origins = _origins(edges := _clusters(text), list(map(normal_form, _pieces(text, edges))))
    return np.column_stack(
        [origins[:, 0].take(spans[:, 0], mode="clip"), origins[:, 1].take(spans[:, 1] - 1, mode="clip")]
    )


def align(texts: Sequence[str], tokens: Sequence[str]) -> Array:
    """Return each token's start and end in the first text, or −1 for one that a tokeniser has rewritten."""
    text, origins = texts[0], None
    if text.isascii():
        folded = text.lower()
    else:
        pieces = list(map(_comparable_piece, _pieces(text, edges := _clusters(text))))
        folded, origins = "".join(pieces), _origins(edges, pieces)
    found, position, misses = list[int](), 0, 0
    for token in tokens:
        token = (_comparable_piece if len(token) <= _LONGEST_CLUSTER else _comparable)(token)
        end = None if misses < _FULL_SEARCHES else position + len(token) + _NEARBY
        if token and (start := folded.find(token, position, end)) >= 0:
            found += start, (position := start + len(token))
        else:
            found += -1, -1
            misses += 1
    spans = np.array(found, np.int64).reshape(-1, 2)
    if origins is not None:
        own = spans[:, 0] >= 0
        spans[own, 0], spans[own, 1] = origins[spans[own, 0], 0], origins[spans[own, 1] - 1, 1]
    return spans


def placed(terms: Array, spans: Array) -> Places:
    """Return the places of terms, from a line of a start and an end for each, where −1 stands for none."""
    return np.column_stack([terms, spans])[spans[:, 0] >= 0]


@kernel
def _place_slices(
    data: Array, tokens: Array, spans: Array, starts: Array, ends: Array, before: Array, places: Array
) -> int:
    """`before` is scratch, for the number of the token and of the character that each byte is in."""
    token = characters = count = 0
    for at in range(tokens[-1]):
        token += at == tokens[token + 1]
        characters += data[at] & 0xC0 != 0x80
        before[at, 0], before[at, 1] = token, characters - 1
    for t in range(len(starts)):
        start, end = starts[t] + (data[starts[t]] == _SPACE), ends[t] - (data[ends[t] - 1] == _SPACE)
        first, last = before[start, 0], before[end - 1, 0]
        is_one = first == last
        while first <= last and spans[first, 0] < 0:
            first += 1
        while first <= last and spans[last, 0] < 0:
            last -= 1
        if first > last:
            continue
        places[count, 0], places[count, 1], places[count, 2] = t, spans[first, 0], spans[last, 1]
        opening, closing = before[tokens[first], 1], before[tokens[first + 1] - 1, 1]
        if is_one and closing - opening == spans[first, 1] - spans[first, 0]:
            places[count, 1] += before[start, 1] - opening
            places[count, 2] -= closing - before[end, 1]
        count += 1
    return count


def place_slices(data: Array, tokens: Array, spans: Array, starts: Array, ends: Array) -> Places:
    """Return where slices of one document's tokens lie in its text, given the tokens' starts and spans.

    A part of a token has a place of its own only if the token has as many characters as its span.
    """
    before, places = np.empty((tokens[-1], 2), np.int32), np.empty((len(starts), 3), np.int64)
    return places[: _place_slices(data, tokens, spans, starts, ends, before, places)]
