"""Every call, command and reader, on a small corpus and on large ones, so that none can be slow unseen."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

import maxent
from benchmarks.harness import Figure, check, corpus, timed, warm
from benchmarks.processes import ROOT
from maxent.corpus.catalogue.named import named_corpus
from maxent.corpus.corpus import Corpus


def _corpora() -> Iterator[tuple[str, Corpus]]:
    yield "200 rows", named_corpus("trec").take(np.arange(200))
    yield "a9a", maxent.read_corpus(Path(os.environ["MAXENT_CORPORA"], "libsvm", "a9a"))
    for name in ("langid75", "nsmc", "reuters21578", "wordnet_nouns"):
        yield name, named_corpus(name)


def _calls(data: Corpus, folder: Path) -> Iterator[tuple[str, float]]:
    from maxent.sklearn import TextVectorizer

    seconds, model = timed(lambda: maxent.train(data))
    yield "`train`", seconds
    path, tenth = folder / "model.maxent", data.take(np.arange(0, len(data), 10))
    some = (data.texts if data.text else data.table.to_pylist())[:200]
    calls = {
        "`predict`": lambda: model.predict(data),
        "`evaluate`": lambda: model.evaluate(data),
        "`classify`, 200 times": lambda: list(map(model.classify, some)),
        "`explain`, 200 times": lambda: list(map(model.explain, some)),
        "`inspect`": model.inspect,
        "`save`": lambda: model.save(path),
        "`load`": lambda: maxent.load(path),
        "`update`, with a tenth of the rows": lambda: model.update(tenth),
        "`shrink` to a tenth": lambda: model.shrink(max(path.stat().st_size // 10, 20_000)),
        "`run`, with a test split and the report": lambda: maxent.run(
            {"corpus": {"train": data.table, "test": tenth.table, "text": list(data.text), "label": data.label}},
            tempfile.mkdtemp(dir=folder),
        ),
    }
    if data.text:
        calls["`TextVectorizer.fit_transform`"] = lambda: TextVectorizer().fit_transform(data.texts)
    yield from ((name, timed(call)[0]) for name, call in calls.items())


@check("calls")
def python_calls() -> Iterator[Figure]:
    for name, data in _corpora():
        with tempfile.TemporaryDirectory() as folder:
            yield from (Figure(call, seconds, column=name) for call, seconds in _calls(data, Path(folder)))


def _files(texts: list[str], labels: list[Any], folder: Path) -> Iterator[tuple[str, Path]]:
    from maxent.corpus.outputs.writer import table_writer

    table = pa.table({"text": texts, "label": labels})
    for ending in ("csv", "csv.gz", "jsonl", "parquet", "xlsx"):
        with table_writer(path := folder / f"data.{ending}") as writer:
            writer.write(table)
        yield ending, path
    (path := folder / "data.json").write_text(json.dumps(table.to_pylist()))
    yield "json", path
    rows = [(label, " ".join(text.split())) for text, label in zip(texts, labels, strict=True)]
    for kind, prefix in (("fasttext", "__label__"), ("label-first", ""), ("events", "")):
        (path := folder / f"data.{kind}").write_text(
            "".join(f"{prefix}{label} {text}\n" for label, text in rows), "utf-8"
        )
        yield kind, path


@check("readers")
def readers() -> Iterator[Figure]:
    for name, rows in (("200 rows", [each[:200] for each in corpus("trec")]), ("nsmc", corpus("nsmc"))):
        with tempfile.TemporaryDirectory() as folder:
            for kind, path in _files(*rows, Path(folder)):
                options = {"format": kind} if kind in ("label-first", "events") else {}
                yield Figure(kind, timed(partial(maxent.read_corpus, path, **options))[0], column=name)


@check("commands")
def commands() -> Iterator[Figure]:
    """Each is a new process, on the first 200 rows of the quickstart corpus and on a tenth of nsmc."""
    small, large = maxent.read_corpus(ROOT / "corpora" / "support.csv").table[:200], named_corpus("nsmc").table
    for name, table, size in (
        ("200 rows", small, "20kB"),
        ("57,000 rows", large.take(np.arange(0, len(large), 10)), "1MB"),
    ):
        with tempfile.TemporaryDirectory() as folder:
            csv.write_csv(table, Path(folder, "data.csv"))
            Path(folder, "run.yaml").write_text("corpus: {train: data.csv}\n")
            for command in (
                "--help", "train data.csv -o m", "predict m data.csv", "evaluate m data.csv", "explain m refund",
                "inspect m", "update m data.csv -o n", f"shrink m -o s --size {size}", "audit data.csv",
                "run run.yaml",
            ):  # fmt: skip
                arguments = [sys.executable, "-m", "maxent", *command.split()]
                run = partial(subprocess.run, arguments, cwd=folder, check=True, capture_output=True)
                yield Figure(f"`maxent {command.split()[0]}`", warm(run, budget=1.5)[0], column=name)
