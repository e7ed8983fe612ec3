"""Corpora by name: from the user's MAXENT_CORPORA folder, or else from the catalogue."""

import os
from collections import defaultdict
from pathlib import Path
from typing import Any

from maxent.corpus.catalogue.download import CatalogueEntry, catalogue, downloaded
from maxent.corpus.corpus import Corpus
from maxent.corpus.reading import read_corpus
from maxent.corpus.sources.folders import is_documentation, visible_entries
from maxent.errors import MaxentError, suggestion


def _own_corpora() -> dict[str, Path]:
    root = os.environ.get("MAXENT_CORPORA")
    if not root:
        return {}
    if not (folder := Path(root).expanduser()).is_dir():
        raise MaxentError(f"MAXENT_CORPORA is '{root}', which is not a folder. Correct it, or unset it.")
    return {path.name: path for path in visible_entries(folder) if path.is_dir()}


def _find(name: str) -> Path | CatalogueEntry:
    own, entries = _own_corpora(), {entry.name: entry for entry in catalogue()}
    if name in own:
        return own[name]
    if name not in entries:
        raise MaxentError(f"There is no corpus named '{name}'. {suggestion(name, sorted({*own, *entries}))}")
    if not entries[name].files:
        raise MaxentError(
            f"Corpus '{name}' ({entries[name].credit}) has no download address. Set MAXENT_CORPORA to a folder that "
            f"holds {name}/train.jsonl.gz and {name}/test.jsonl.gz (or .csv, or another format), with text and label."
        )
    return entries[name]


def _split_paths(folder: Path) -> dict[str, list[Path]]:
    paths = defaultdict(list)
    for path in visible_entries(folder):
        if not is_documentation(path):
            paths[path.name.partition(".")[0]].append(path)
    return paths


def splits_of(name: str) -> tuple[str, ...]:
    """Return the names of a corpus's splits, such as train and test. Nothing is downloaded."""
    found = _find(name)
    splits = found.splits if isinstance(found, CatalogueEntry) else _split_paths(found)
    return tuple(sorted(splits, key=lambda split: (split != "train", split)))


def named_corpus(name: str, split: str = "train", **reading: Any) -> Corpus:
    """Return one split of a corpus under MAXENT_CORPORA or in the catalogue. `reading` is as for `read_corpus`."""
    return read_corpus(named_files(name, split), **reading)


def named_files(name: str, split: str) -> list[Path]:
    """Return the files of one split of a named corpus, which is downloaded if need be."""
    found, splits = _find(name), splits_of(name)
    if split not in splits:
        advice = suggestion(split, splits) if splits else f"Put {split}.csv, or another format, in {found}."
        raise MaxentError(f"Corpus '{name}' has no split '{split}'. {advice}")
    paths = _split_paths(downloaded(found) if isinstance(found, CatalogueEntry) else found)[split]
    if len(paths) > 1:
        raise MaxentError(
            f"Corpus '{name}' has several files for its '{split}' split: {paths[0]} and {paths[1]}. Keep one."
        )
    return paths
