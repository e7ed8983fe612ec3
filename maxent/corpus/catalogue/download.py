"""The catalogue of public corpora: fetching each once, and keeping it as one JSON Lines file for each split."""

import csv
import gzip
import io
import json
import logging
import os
import re
import tarfile
import tomllib
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.resources import files as package_files
from pathlib import Path
from typing import Any, NamedTuple

from maxent import limits
from maxent._util.files import replacing
from maxent.corpus.files import unpacks_too_large
from maxent.errors import MaxentError

Rows = Iterator[tuple[str, dict[str, object]]]


@dataclass(frozen=True)
class CatalogueEntry:
    """A public corpus."""

    name: str
    description: str
    credit: str
    splits: Sequence[str] = ()
    """The splits of the download."""
    files: Sequence[Mapping[str, str]] = ()
    """The name, url and hash of each file to download. There are none if the user must supply the corpus."""
    recipe: str = ""
    pattern: str = ""
    """Matches the names of the files that the recipe needs, and may pick out their `split` and `label`."""
    encoding: str = "utf-8"


def catalogue() -> tuple[CatalogueEntry, ...]:
    """Return the public corpora that are known by name."""
    entries = tomllib.loads((package_files(__package__) / "catalogue.toml").read_text("utf-8"))
    return tuple(CatalogueEntry(name, **entries[name]) for name in sorted(entries))


class Member(NamedTuple):
    """A published file, with what the catalogue's pattern finds in its name."""

    name: str
    split: str
    label: str
    text: str

    @property
    def lines(self) -> list[str]:
        return [line.strip() for line in re.split("[\r\n]+", self.text) if line.strip()]


def folders(members: Sequence[Member]) -> Rows:
    """Yield a row for each file, labelled by its folder."""
    return ((member.split, {"text": member.text, "label": member.label}) for member in members)


def lists(members: Sequence[Member]) -> Rows:
    """Yield a row for each line, labelled by its file."""
    return ((member.split, {"text": line, "label": member.label}) for member in members for line in member.lines)


def intents(members: Sequence[Member]) -> Rows:
    """Yield the rows of CSV files that have a text and a category."""
    for member in members:
        for row in csv.DictReader(io.StringIO(member.text, newline="")):
            yield member.split, {"text": row["text"], "label": row["category"]}


def questions(members: Sequence[Member]) -> Rows:
    """Yield TREC's questions, with their coarse and fine labels."""
    for member in members:
        for line in member.lines:
            fine, text = line.split(" ", 1)
            yield member.split, {"text": text, "label": fine.partition(":")[0], "fine": fine}


def attachments(members: Sequence[Member]) -> Rows:
    """Yield the four head words and the label of each prepositional phrase."""
    for member in members:
        for line in member.lines:
            sentence, *words, label = line.split()
            heads = dict(zip(("verb", "noun1", "prep", "noun2"), words, strict=True))
            yield member.split, {"text": " ".join(words), "label": label, **heads, "id": sentence}


def topics(members: Sequence[Member]) -> Rows:
    """Yield Reuters's stories, with the topics that its index lists for each."""
    index = next(member for member in members if member.name.endswith("cats.txt"))
    labels = {name: found for name, *found in map(str.split, index.lines)}
    for member in members:
        if member is not index:
            yield member.split, {"text": member.text, "labels": labels[member.name.partition("/")[2]]}


RECIPES: dict[str, Callable[[Sequence[Member]], Rows]] = {
    recipe.__name__: recipe for recipe in (folders, lists, intents, questions, attachments, topics)
}


def cache_folder() -> Path:
    """Return the folder in which downloaded corpora are kept."""
    import pooch

    return Path(os.environ.get("MAXENT_CACHE") or pooch.os_cache("maxent")) / "corpora"


def _fetch(file: Mapping[str, str], folder: Path, corpus: str) -> Path:
    import pooch

    logger = pooch.get_logger()
    level = logger.level
    logger.setLevel(logging.WARNING)
    try:
        return Path(pooch.retrieve(file["url"], file["hash"], file["name"], folder))
    except (OSError, ValueError) as error:
        # pooch leaves a refused response open.
        if (response := getattr(error, "response", None)) is not None:
            response.close()
        # pooch raises a plain ValueError for a wrong checksum; the errors of requests are all OSErrors.
        reason = "its checksum is wrong" if type(error) is ValueError else type(error).__name__
        raise MaxentError(
            f"Corpus '{corpus}': cannot download {file['url']} ({reason}). Fetch it another way and save it as "
            f"{folder / file['name']}, or set MAXENT_CORPORA to a folder that holds {corpus}/train.csv and test.csv."
        ) from error
    finally:
        logger.setLevel(level)


def _contents(path: Path) -> Iterator[tuple[str, int, Callable[[], Any]]]:
    """Yield the name, size and opener of each file in an archive, or of a plain file. Nothing is unpacked to disk."""
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as zipped:
            yield from ((each.filename, each.file_size, partial(zipped.open, each)) for each in zipped.infolist())
    elif path.name.endswith(".tar.gz"):
        with tarfile.open(path) as tarred:
            yield from ((each.name, each.size, partial(tarred.extractfile, each)) for each in tarred if each.isfile())
    else:
        yield path.name, path.stat().st_size, partial(path.open, "rb")


def _members(path: Path, entry: CatalogueEntry) -> Iterator[Member]:
    total = 0
    for name, size, open_member in _contents(path):
        total += size
        if total > limits.UNPACKED_BYTES:
            raise unpacks_too_large(path)
        if (match := re.fullmatch(entry.pattern, name.removeprefix("./"))) and (stream := open_member()):
            found = match.groupdict()
            with stream:
                text = stream.read().decode(entry.encoding)
            yield Member(match[0], found.get("split") or "train", found.get("label") or "", text)


def downloaded(entry: CatalogueEntry) -> Path:
    """Return the folder that holds the corpus's splits, which are downloaded, checked and converted on first use."""
    folder = cache_folder() / entry.name
    targets = {split: folder / f"{split}.jsonl.gz" for split in entry.splits}
    if all(target.exists() for target in targets.values()):
        return folder
    paths = [_fetch(file, folder / "downloads", entry.name) for file in entry.files]
    lines = defaultdict(list)
    for split, row in RECIPES[entry.recipe](sorted(member for path in paths for member in _members(path, entry))):
        lines[split].append(json.dumps(row, ensure_ascii=False) + "\n")
    for split, target in targets.items():
        if not lines[split]:
            raise MaxentError(f"{paths[0]}: found no '{split}' split in it. Supply the corpus under MAXENT_CORPORA.")
        with replacing(target) as draft:
            draft.write_bytes(gzip.compress("".join(lines[split]).encode(), compresslevel=1))
    return folder
