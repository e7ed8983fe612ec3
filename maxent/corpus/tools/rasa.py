"""Rasa's training data: the examples of each intent, without the marks around their entities."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from maxent.corpus.tables.json_cells import as_typed
from maxent.corpus.tables.nested import follow
from maxent.errors import warn, warn_skipped

# [Paris](city), [Paris]{"entity": "city"} and [Paris][{"entity": "city"}, {"entity": "name"}]
_ENTITY = re.compile(r"\[([^\[\]]+)\](?:\([^()]+\)|\{[^{}]+\}|\[\s*\{[^\[\]]*\])")


def is_rasa(document: dict[str, Any]) -> bool:
    """Return whether a document is Rasa's training data, or its domain, whose responses could pass for rows."""
    is_domain = isinstance(document.get("responses"), dict) and not document.keys().isdisjoint(("version", "intents"))
    has_steps = any(follow(document, [key, "0", "steps"]) for key in ("stories", "rules"))
    return "nlu" in document or is_domain or has_steps


def example(text: str, intent: Any) -> dict[str, Any]:
    """Make the row for one example, without the marks around its entities."""
    return {"text": _ENTITY.sub(r"\1", text).strip(), "label": intent}


def bulleted(lines: Iterable[str], source: str) -> Iterator[str]:
    """Yield the examples in a list. As in Rasa, a line with no bullet is not one."""
    filled = [line.strip() for line in lines if line.strip()]
    warn_skipped(source, sum(line[0] not in "-*+" for line in filled), "unbulleted line")
    return (line[1:] for line in filled if line[0] in "-*+")


def examples_in(document: dict[str, Any], source: str) -> list[dict[str, Any]]:
    """Return a row for each example of an intent, and none for synonyms, patterns, lookup tables or stories."""
    rows = []
    for item in document["nlu"] if isinstance(document.get("nlu"), list) else ():
        if isinstance(item, dict) and "intent" in item:
            if isinstance(examples := item.get("examples"), list):
                texts: Iterable[str] = [as_typed(x.get("text") if isinstance(x, dict) else x) for x in examples]
            else:
                texts = bulleted(as_typed(examples).split("\n"), source)
            rows += [example(text, item["intent"]) for text in texts]
    if not rows:
        warn(f"{source}: this Rasa file has no examples of intents, which are listed under 'nlu'.")
    return rows
