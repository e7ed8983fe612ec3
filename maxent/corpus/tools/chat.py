"""Conversations saved to fine-tune a chat model: the user's turn is the text, and the assistant's reply the label."""

from typing import Any

import pyarrow as pa

from maxent.corpus.tables.arrow import folded_name
from maxent.corpus.tables.columns import LABEL_NAMES
from maxent.corpus.tables.json_cells import as_typed, values_of
from maxent.corpus.tables.nested import follow, is_nested, with_values

# As OpenAI and Anthropic, ShareGPT, Gemini and TRL name them.
_COLUMNS = ("messages", "conversations", "conversation", "contents", "prompt", "completion")
_USERS, _ASSISTANTS = ("user", "human"), ("assistant", "gpt", "model", "bot")
_LABEL_WORDS = 3


def _first(turn: Any, *keys: str) -> Any:
    return next((found for key in keys if (found := follow(turn, [key])) is not None), None)


def _role(turn: Any) -> str:
    return folded_name(as_typed(_first(turn, "role", "from", "author")))


def _words(turn: Any) -> str:
    """Return what a turn says, which may come in parts, some of them images."""
    content = _first(turn, "content", "value", "parts", "text")
    parts = [content]
    if isinstance(content, list):
        parts = [part.get("text") if isinstance(part, dict) else part for part in content]
    return "\n".join(as_typed(part) for part in parts if part is not None)


def _is_label(reply: str | None) -> bool:
    return bool(reply and len(reply.split()) <= _LABEL_WORDS and not reply.rstrip().endswith(tuple(".?!。？！")))


def _exchange(turns: list[Any]) -> tuple[str, str | None]:
    """Return what the user said, and the last reply. An earlier reply that is a bare label ends an example."""
    said: list[str] = []
    reply = None
    for turn in turns:
        if _role(turn) in _USERS:
            if _is_label(reply):
                said = []
            said, reply = [*said, _words(turn)], None
        elif _role(turn) in _ASSISTANTS:
            reply = _words(turn)
    return "\n".join(said), reply


def with_exchanges(table: pa.Table, source: str) -> pa.Table:
    """Return a table of conversations with a column `text`, and `label` unless another holds the labels."""
    own = set(map(folded_name, table.column_names))
    names = [
        name for key in _COLUMNS for name in table.column_names if folded_name(name) == key and is_nested(table, name)
    ]
    if "text" in own or not names:
        return table
    rows = zip(*(values_of(table, name) for name in names), strict=True)
    conversations = [[turn for cell in row if isinstance(cell, list) for turn in cell] for row in rows]
    if not any(_role(turn) in _USERS for turns in conversations for turn in turns):
        return table
    texts, replies = zip(*map(_exchange, conversations), strict=True)
    table = with_values(table, "text", [texts], source)
    has_labels = "label" in own or (own.intersection(LABEL_NAMES) and sum(map(_is_label, replies)) <= len(replies) / 2)
    return table if has_labels else with_values(table, "label", [replies], source)
