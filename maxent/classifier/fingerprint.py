"""A digest of what a plug-in does, so that a model notices a changed one but not an edited comment.

The plug-in runs on made-up documents: some fixed ones, and some strung together from the model's own sorted words.
"""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from maxent.errors import MaxentError, SettingError
from maxent.features.plugins import Plugin, plain_data
from maxent.features.space import FeatureSpace
from maxent.features.specs import with_options
from maxent.features.text.characters import Case
from maxent.features.text.tokeniser import SPACE, tokenise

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


def probe_texts(features: FeatureSpace, labels: Sequence[Any]) -> list[str]:
    """Make up texts on which to try plug-ins. The features' names must be sorted, as they are in a file."""
    names, words = features.vectoriser.names, [str(label) for label in labels[:_MOST_WORDS]]
    single = ~names.holding(SPACE)
    for (first, last), function in zip(features.vectoriser.spans(), features.vectoriser.owners, strict=True):
        if function.name != "chars":
            found = first + np.flatnonzero(single[first:last])
            words += [names[column] for column in found[:: 1 + len(found) // _MOST_WORDS]]
    strung = (" ".join(words[start : start + _WORDS_PER_TEXT]) for start in range(0, len(words), _WORDS_PER_TEXT))
    return [*_TEXTS, *strung]


def fingerprint(plugin: Plugin, texts: Sequence[str], labels: Sequence[Any], folding: Case = "folded") -> str:
    """Return a digest of what a plug-in gives for these texts."""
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
    """Spell a plug-in's result alike whether it is a list, a set, a generator or a dict, and despite rounding."""
    if result is None or isinstance(result, str | Real):
        result = [] if result is None else [result]
    items: Iterable[Any] = result.items() if isinstance(result, Mapping) else result
    parts = [" ".join(map(_shown, item)) if isinstance(item, tuple | list) else _shown(item) for item in items]
    return "\t".join(parts if ordered else sorted(parts))


def _shown(value: Any) -> str:
    return f"{float(value):.6g}" if isinstance(value, Real | np.bool_) else str(value)


def require_storable_options(plugin: Plugin, texts: Sequence[str], labels: Sequence[Any]) -> None:
    """Refuse a plug-in whose options would not come back from a model file as they went in.

    JSON has no tuples, sets or keys other than strings, so only a parameter's annotation can restore them. A tuple may
    come back as a list if the plug-in's results on the probe `texts` stay the same.
    """
    if (stored := plain_data(plugin.options)) == plugin.options:
        return
    try:
        loaded = with_options(plugin.target, stored, Path())
    except SettingError as error:
        raise MaxentError(f"Cannot save the model, as it could not be loaded again: {error}") from None
    changed = [name for name, value in plugin.options.items() if loaded.options[name] != value]
    if changed and (
        list(_keys(loaded.options)) != list(_keys(plugin.options))
        or fingerprint(loaded, texts, labels) != fingerprint(plugin, texts, labels)
    ):
        raise MaxentError(
            f"Cannot save the model: the option '{changed[0]}' of the plug-in '{plugin.mark.name}' would be loaded as "
            f"{loaded.options[changed[0]]!r:.60}. Annotate the parameter with its type, such as set[str] or "
            "dict[int, str], and train again."
        )


def _keys(value: Any) -> Iterator[Any]:
    """Yield the keys at every depth. The probes may never look up a key that has turned into a string."""
    if isinstance(value, Mapping):
        yield from value
        value = list(value.values())
    if isinstance(value, list | tuple):
        for part in value:
            yield from _keys(part)
