"""A corpus of many files, each read by a worker. Only the labels come to this machine."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from maxent._util.types import Array
from maxent.corpus.options import Reading
from maxent.data.documents import Documents, as_documents
from maxent.errors import MaxentError, listed, warn
from maxent.labels import warn_of_look_alikes, whole_number_spellings
from maxent.storage.dask.cluster import ClusterShards, equal_shares
from maxent.storage.dask.recovery import client_for
from maxent.storage.disk import DiskStore, shard_slices
from maxent.storage.memory import MemoryStore
from maxent.storage.shards import LocalShards


@dataclass(frozen=True, eq=False)
class RemoteDocuments(Documents):
    """Some documents on a cluster, in the store `items`. Rows and columns are fetched when they are asked for."""

    @cached_property
    def columns(self) -> list[str]:
        return list(self[np.arange(1)].columns)

    def __getitem__(self, rows: slice | Array) -> Documents:
        from maxent.corpus.tables.arrow import concatenated, take_rows

        chosen = np.arange(len(self))[rows]
        positions, own = self.items.split(chosen)
        table = concatenated(list(self.items.shards.gather(_rows, own=own)), "The corpus")
        return Documents(take_rows(table, np.argsort(np.concatenate(positions))), self.text, self.row_numbers[chosen])

    def column(self, name: str) -> list[Any]:
        return [cell for cells in self.items.shards.gather(_column, self.require(name)) for cell in cells]


def _rows(shard: MemoryStore, rows: Array) -> Any:
    return shard.documents[rows].items


def _column(shard: MemoryStore, name: str) -> list[Any]:
    return shard.documents.column(name)


@dataclass(frozen=True, eq=False)
class RemoteCorpus:
    """What training and its summary need of a Corpus."""

    documents: RemoteDocuments
    labels: list[Any] = field(repr=False)
    label: str
    multilabel: bool
    notes: tuple[str, ...]
    source: str

    def __len__(self) -> int:
        return len(self.labels)


@dataclass(frozen=True)
class _Report:
    """What a worker found in one file."""

    path: str
    columns: tuple[str, ...]
    text: tuple[str, ...]
    label: str
    multilabel: bool
    notes: tuple[str, ...]
    warnings: tuple[str, ...]


class _FileShard(MemoryStore):
    """A shard that a worker read, which also keeps its rows' labels until they are fetched."""

    def __init__(self, documents: Documents, threads: int, labels: Sequence[Any], report: _Report) -> None:
        super().__init__(documents, threads, on_disk=True)
        self.labels, self.report = labels, report


def _read(recipe: tuple[Sequence[Path], Reading], threads: int) -> LocalShards:
    from maxent.corpus.reading import read_part

    shards = []
    for path in recipe[0]:
        with warnings.catch_warnings(record=True, action="always") as caught:
            corpus = read_part(path, recipe[1])
        said = tuple(str(each.message) for each in caught)
        columns = tuple(sorted(corpus.table.column_names))
        report = _Report(str(path), columns, corpus.text, corpus.label, corpus.multilabel, corpus.notes, said)
        documents = as_documents(corpus)
        shards += [
            _FileShard(documents[rows], threads, corpus.labels[rows], report) for rows in shard_slices(documents)
        ]
    return LocalShards(shards, threads)


def _found(shard: _FileShard) -> tuple[_Report, Sequence[Any]]:
    return shard.report, shard.labels


def read_on_cluster(source: Any, reading: Reading, scheduler: Any) -> Any:
    """Have workers read a corpus's files, which they must see at the same paths. Any other source is read here."""
    from maxent.corpus.reading import read_whole
    from maxent.corpus.sources.paths import source_name, table_files

    if len(paths := [path.resolve() for path in table_files(source, reading)]) < 2:
        return read_whole(source, reading)
    client = client_for(scheduler)
    shares = equal_shares(np.array([path.stat().st_size + 1 for path in paths]), client)
    shards = ClusterShards.made_by(client, _read, [(paths[first:last], reading) for first, last in shares])
    found = list(shards.gather(_found))
    reports, labels = list(dict.fromkeys(report for report, _ in found)), [label for _, some in found for label in some]
    first, name = reports[0], source_name(source)
    for report in reports:
        if (report.columns, report.text, report.label) != (first.columns, first.text, first.label):
            raise MaxentError(
                f"{report.path} has the columns {listed(report.columns)}, and {first.path} has "
                f"{listed(first.columns)}. On a cluster, every file needs the same columns, text and label."
            )
        for message in report.warnings:
            warn(message)
    if not (multilabel := any(report.multilabel for report in reports)):
        if whole_number_spellings(set(labels)):
            raise MaxentError(f"{name}: some files spell labels as 1 and others as 1.0. Save them alike.")
        warn_of_look_alikes(set(labels), name)
    documents = RemoteDocuments(None, first.text, np.arange(1, len(labels) + 1))
    documents = replace(documents, items=DiskStore(documents, 1, shards))
    notes = tuple(dict.fromkeys(note for report in reports for note in report.notes))
    return RemoteCorpus(documents, labels, first.label, multilabel, notes, name)
