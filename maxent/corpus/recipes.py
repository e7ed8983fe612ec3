"""How the files that each public corpus is published as become rows."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple


class Member(NamedTuple):
    """A published file, with what the catalogue's pattern finds in its name."""

    name: str
    split: str
    label: str
    text: str

    @property
    def lines(self) -> list[str]:
        return [line.strip() for line in re.split("[\r\n]+", self.text) if line.strip()]


Rows = Iterator[tuple[str, dict[str, object]]]


def folders(members: Sequence[Member]) -> Rows:
    return ((member.split, {"text": member.text, "label": member.label}) for member in members)


def lists(members: Sequence[Member]) -> Rows:
    return ((member.split, {"text": line, "label": member.label}) for member in members for line in member.lines)


def intents(members: Sequence[Member]) -> Rows:
    for member in members:
        for row in csv.DictReader(io.StringIO(member.text, newline="")):
            yield member.split, {"text": row["text"], "label": row["category"]}


def questions(members: Sequence[Member]) -> Rows:
    for member in members:
        for line in member.lines:
            fine, text = line.split(" ", 1)
            yield member.split, {"text": text, "label": fine.partition(":")[0], "fine": fine}


def attachments(members: Sequence[Member]) -> Rows:
    for member in members:
        for line in member.lines:
            sentence, *words, label = line.split()
            heads = dict(zip(("verb", "noun1", "prep", "noun2"), words, strict=True))
            yield member.split, {"text": " ".join(words), "label": label, **heads, "id": sentence}


def topics(members: Sequence[Member]) -> Rows:
    index = next(member for member in members if member.name.endswith("cats.txt"))
    labels = {name: found for name, *found in map(str.split, index.lines)}
    for member in members:
        if member is not index:
            yield member.split, {"text": member.text, "labels": labels[member.name.partition("/")[2]]}


RECIPES: dict[str, Callable[[Sequence[Member]], Rows]] = {
    recipe.__name__: recipe for recipe in (folders, lists, intents, questions, attachments, topics)
}
