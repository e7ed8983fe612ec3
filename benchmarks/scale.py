"""Growth with the corpus: ten times the rows, five million rows on disk, and a second worker."""

import pickle
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

import maxent
from benchmarks.harness import WORDS, Figure, Heat, check, corpus, race, warm
from benchmarks.processes import peak_memory
from benchmarks.text import L2


@check("growth")
def growth() -> Iterator[Figure]:
    texts, labels = corpus("nsmc")
    for title, options in (("l2 given", {"features": WORDS, "l2": L2}), ("all defaults", {})):
        seconds, memory = [], []
        for rows in (len(texts) // 10, len(texts) // 10 * 10):
            part = texts[:rows], labels[:rows]
            seconds.append(warm(lambda part=part, options=options: maxent.train(*part, **options))[0])
            with tempfile.NamedTemporaryFile() as file:
                Path(file.name).write_bytes(pickle.dumps(part))
                code = f"import pickle, maxent; maxent.train(*pickle.load(open({file.name!r}, 'rb')), **{options})"
                memory.append(peak_memory(code)[0])
        yield Figure(
            f"nsmc, {title}: time for ten times the rows ({seconds[1]:.1f} s), ×", seconds[1] / seconds[0], most=12
        )
        yield Figure(
            f"nsmc, {title}: memory for ten times the rows ({memory[1]:,.0f} MB), ×", memory[1] / memory[0], most=12
        )


def varied(texts: list[str], random: np.random.Generator) -> list[str]:
    """Each text with one of its words replaced by a word of another."""
    result = []
    for text, other, draw in zip(
        texts, random.permutation(len(texts)).tolist(), random.integers(99, size=len(texts)).tolist(), strict=True
    ):
        words, others = text.split() or [""], texts[other].split() or [""]
        words[draw % len(words)] = others[draw % len(others)]
        result.append(" ".join(words))
    return result


@check("disk")
def five_million_rows() -> Iterator[Figure]:
    """Through the command line, which must choose the disk by itself."""
    (texts, labels), random = corpus("nsmc"), np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        path, model = Path(folder, "large.csv"), Path(folder, "large.maxent")
        with csv.CSVWriter(path, pa.schema({"text": pa.string(), "label": pa.string()})) as writer:
            for copy in range(9):
                writer.write(pa.table({"text": varied(texts, random) if copy else texts, "label": labels}))
        arguments = ["maxent", "train", str(path), "-o", str(model)]
        began = time.perf_counter()
        anonymous = peak_memory(f"import sys; from maxent.cli import main; sys.argv = {arguments}; main()")[1]
        seconds, trained = time.perf_counter() - began, maxent.load(model)
    found = trained.evaluate(*corpus("nsmc", "test"))
    what = (
        f"{9 * len(texts):,} rows, all defaults ({trained.training.status}, {found.accuracy:.1%} on nsmc's test rows)"
    )
    yield Figure(f"{what}: peak anonymous memory, MB", anonymous, most=2000)
    yield Figure(f"The same, with {trained.training.solver} at l2 = {trained.training.l2:g}: time, s", seconds)


@race("workers", "Two one-thread Dask workers", "one worker", 1.5, "nsmc")
def second_worker(name: str) -> Heat:
    """From files to model, with the default features. The scheduler and the client share the workers' cores."""
    from distributed import Client, LocalCluster

    table, seconds = pa.table(dict(zip(("text", "label"), corpus(name), strict=True))), []
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"part-{part}.csv") for part in range(8)]
        for path, rows in zip(paths, np.array_split(np.arange(len(table)), len(paths)), strict=True):
            csv.write_csv(table.take(rows), path)
        for workers in (1, 2):
            options = {"n_workers": workers, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
            with LocalCluster(**options) as cluster, Client(cluster) as client:
                maxent.train(*(each[:2000] for each in corpus(name)), client=client, l2=1.0)
                began = time.perf_counter()
                model = maxent.train(paths, client=client, l2=1.0)
                seconds.append(time.perf_counter() - began)
    return Heat(
        name, *seconds, f"{model.classifier.weights.pairs.size:,} weights, {model.training.iterations} iterations"
    )
