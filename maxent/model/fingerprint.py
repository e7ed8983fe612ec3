"""A digest of what a plug-in does, so that a model notices a changed one but not an edited comment.

The plug-in runs on made-up documents: some fixed ones, and some strung together from the model's own sorted words.
"""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from maxent.features.plugins.plugin import Plugin
from maxent.features.text.characters import Case
from maxent.features.text.tokeniser import SPACE, tokenise
from maxent.model.scorer import Scorer

# Changing anything below changes the fingerprints in saved models, and needs a new version of the model file.
_TEXTS = (
    "",
    "Hello",
    "Why was my card declined twice? I am NOT happy, and I want a refund of $25.50 by 3 March!",
    "thanks - the running shoes arrived early :) see https://example.com/a or write to help@example.com #great",
    "Die Lieferung kam zu spät; l'été à Genève. 这家店的菜很好吃。 किताब अच्छी है 👍",
    "The committee's unexpectedly long report, published in 1999, didn't change anything.\nIt was ignored. " * 6,
)
_CELLS = ("email", "3", 3, "Some More Words", 250.5, None)
_WORDS_PER_TEXT, _MOST_WORDS, _MOST_LABELS = 20, 3000, 12


class _Probe:
    """A document that has every column."""

    def __init__(self, text: str, cell: Any, folding: Case) -> None:
        self.text, self.tokens, self._cell = text, tokenise([text], folding).of(0), cell

    def __getitem__(self, column: str) -> Any:
        return self._cell

    def get(self, column: str, default: Any = None) -> Any:
        return default if self._cell is None else self._cell

    def __contains__(self, column: str) -> bool:
        return True


def probe_texts(scorer: Scorer, labels: Sequence[Any]) -> list[str]:
    """The scorer's names must be sorted, as they are in a file."""
    names, words = scorer.vectoriser.names, [str(label) for label in labels[:_MOST_WORDS]]
    single = ~names.holding(SPACE)
    for (first, last), function in zip(scorer.vectoriser.spans(), scorer.vectoriser.owners, strict=True):
        if function.name != "chars":
            found = first + np.flatnonzero(single[first:last])
            words += [names[column] for column in found[:: 1 + len(found) // _MOST_WORDS]]
    strung = (" ".join(words[start : start + _WORDS_PER_TEXT]) for start in range(0, len(words), _WORDS_PER_TEXT))
    return [*_TEXTS, *strung]


def fingerprint(plugin: Plugin, texts: Sequence[str], labels: Sequence[Any], folding: Case = "folded") -> str:
    digest = hashlib.sha256()
    for arguments in _calls(plugin, texts, labels, folding):
        try:
            outcome = _canonical(plugin.call(*arguments), ordered=plugin.mark.role == "tokeniser")
        except Exception as error:
            outcome = type(error).__name__
        digest.update(f"{outcome}\n".encode(errors="replace"))
    return digest.hexdigest()[:32]


def _calls(plugin: Plugin, texts: Sequence[str], labels: Sequence[Any], folding: Case) -> Iterator[tuple[Any, ...]]:
    for position, text in enumerate(texts):
        cells = _CELLS if position < len(_TEXTS) else (text.partition(" ")[0],)
        if plugin.mark.role == "tokeniser":
            yield (text,)
        elif plugin.mark.role == "joint_feature":
            yield from ((_Probe(text, cell, folding), label) for cell in cells for label in labels[:_MOST_LABELS])
        else:
            yield from ((_Probe(text, cell, folding),) for cell in cells)


def _canonical(result: Any, ordered: bool) -> str:
    """The same for a list, a set, a generator or a dict of the same items, and across small rounding differences."""
    if result is None or isinstance(result, str | Real):
        result = [] if result is None else [result]
    items: Iterable[Any] = result.items() if isinstance(result, Mapping) else result
    parts = [" ".join(map(_shown, item)) if isinstance(item, tuple | list) else _shown(item) for item in items]
    return "\t".join(parts if ordered else sorted(parts))


def _shown(value: Any) -> str:
    return f"{float(value):.6g}" if isinstance(value, Real | np.bool_) else str(value)
