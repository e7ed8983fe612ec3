"""Where tokens lie in the text as the user wrote it, before normalising and folding."""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

from maxent._util.unicode import normal_form
from maxent.features.text.characters import kind_of, normalised

Span: TypeAlias = tuple[int, int]  # Positions of characters, as in text[start:end].
_LONGEST_CLUSTER = 32
# A token that is not in the text costs a search to its end. After this many, only the next characters are searched.
_FULL_SEARCHES, _NEARBY = 256, 1024


def _clusters(text: str) -> Iterator[Span]:
    """Yield the shortest runs of characters that normalise independently of their neighbours."""
    start = 0
    for end in range(1, len(text)):
        run, following = text[start:end], text[end]
        joins = not following.isascii() and (
            kind_of(normalised(following, "kept")[0]) in ("mark", "ignored")
            or normalised(run + following, "folded") != normalised(run, "folded") + normalised(following, "folded")
        )
        if not joins or end - start > _LONGEST_CLUSTER:
            yield start, end
            start = end
    if text:
        yield start, len(text)


def _comparable(text: str) -> str:
    if text.isascii():
        return text.lower()
    visible = (character for character in normalised(text, "folded") if kind_of(character) != "ignored")
    # Decomposed, because a mark may reach its letter only once an ignored character between them has gone.
    return normal_form("".join(visible), "NFD").encode(errors="replace").decode().replace("\ufffd", "?")


def before_composing(text: str, spans: Sequence[Span]) -> list[Span]:
    """Turn spans of normal_form(text) into spans of `text`."""
    origins = [(start, end) for start, end in _clusters(text) for _ in normal_form(text[start:end])]
    return [(origins[start][0], origins[end - 1][1]) for start, end in spans if start < end <= len(origins)]


def align(texts: Sequence[str], tokens: Sequence[str]) -> list[Span | None]:
    """Return the place of each token of the first text, or None for one that a tokeniser has rewritten."""
    pieces = [(_comparable(texts[0][start:end]), (start, end)) for start, end in _clusters(texts[0])]
    folded, origins = "".join(piece for piece, _ in pieces), [place for piece, place in pieces for _ in piece]
    spans: list[Span | None] = []
    position = misses = 0
    for token in map(_comparable, tokens):
        end = None if misses < _FULL_SEARCHES else position + len(token) + _NEARBY
        found = folded.find(token, position, end) if token else -1
        misses += found < 0
        if found >= 0:
            position = found + len(token)
        spans.append((origins[found][0], origins[position - 1][1]) if found >= 0 else None)
    return spans
