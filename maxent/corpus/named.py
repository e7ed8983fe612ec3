"""Corpora by name."""

import os
from pathlib import Path
from typing import Any

from maxent.corpus.corpus import Corpus
from maxent.corpus.reading import read_corpus


def _folder(name: str) -> Path:
    return Path(os.environ["MAXENT_CORPORA"]) / name


def splits_of(name: str) -> tuple[str, ...]:
    return tuple(path.name.partition(".")[0] for path in sorted(_folder(name).iterdir()))


def named_corpus(name: str, split: str = "train", **reading: Any) -> Corpus:
    return read_corpus(_folder(name) / f"{split}.jsonl.gz", **reading)
