"""Whether a plug-in's options come back from a model file as they went in.

JSON has no tuples, sets or keys other than strings, so only a parameter's annotation can restore them.
"""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from maxent.errors import MaxentError, SettingError
from maxent.features.plugins.plugin import Plugin, plain
from maxent.features.specs import with_options
from maxent.model.fingerprint import fingerprint


def require_storable_options(plugin: Plugin, texts: Sequence[str], labels: Sequence[Any]) -> None:
    """A tuple may come back as a list if the plug-in's results on the probe `texts` stay the same."""
    if (stored := plain(plugin.options)) == plugin.options:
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
    """At every depth. The probes may never look up a key that has turned into a string."""
    if isinstance(value, Mapping):
        yield from value
        value = list(value.values())
    if isinstance(value, list | tuple):
        for part in value:
            yield from _keys(part)
