"""Sources that hold their own splits, under names such as train, validation and test."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from maxent.corpus.options import Reading, ReadingFor
from maxent.errors import MaxentError, listed, suggestion, warn

_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "val", "valid", "validation", "eval"), "dev"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def split_called(name: str) -> str | None:
    """Return which of train, dev and test a name is another word for."""
    return _SPLITS.get(name.strip().casefold())


def _words(name: str) -> list[str]:
    return re.split(r"[-_.]", name.casefold())


def split_in(name: str) -> str | None:
    """Return the split that one word of a name stands for, as in news-train or test-00000-of-00002.parquet."""
    found = {_SPLITS[word] for word in _words(name) if word in _SPLITS}
    return found.pop() if len(found) == 1 else None


def split_paths(entries: Sequence[Path]) -> dict[str, list[Path]]:
    """Return a folder's entries by split, or nothing if they are not splits.

    A label may be called train, so folders are splits only if they all are, and differ in nothing else.
    """
    folders = [path for path in entries if path.is_dir()]
    found = defaultdict(list)
    for path in folders or entries:
        if split := split_in(path.name):
            found[split].append(path)
    count = sum(map(len, found.values()))
    if folders:
        stems = {frozenset(_words(path.name)).difference(_SPLITS) for path in folders}
        are_splits = count == len(folders) and len(stems) == 1
    else:
        are_splits = count == len(entries) or (len(found) > 1 and 2 * count >= len(entries))
    return dict(found) if are_splits and ("train" in found or len(found) > 1) else {}


def chosen_split(names: Collection[str], reading: Reading, source: str) -> str:
    """Return the split that `reading` names, or else the one for its purpose. The dev split may serve for testing."""
    purpose = ReadingFor.of(reading).purpose
    wanted = [reading.split] if reading.split is not None else [purpose, "dev"] if purpose == "test" else [purpose]
    for each in wanted:
        kind = split_called(each)
        found = (
            [name for name in names if name.casefold() == each.casefold()]
            or [name for name in names if kind and split_called(name) == kind]
            or [name for name in names if kind and split_in(name) == kind]
        )
        if len(found) == 1:
            if reading.split is None and (others := [name for name in names if name != found[0]]):
                warn(f"{source}: read the split '{found[0]}', and not {listed(others)}. --split names another.")
            return found[0]
    if reading.split is not None:
        raise MaxentError(f"{source}: no split '{reading.split}'. {suggestion(reading.split, names)}")
    raise MaxentError(f"{source}: cannot tell which part to read. It has: {listed(names)}. Name one with --split.")


def refuse_split(reading: Reading, source: str) -> None:
    """Refuse the option `split` for a source that has no splits."""
    if reading.split is not None:
        raise MaxentError(f"{source}: it has no splits, so --split does not apply. Leave it out.")
