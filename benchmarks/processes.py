"""What only a new process can show: start-up, compilation and peak memory. And reading a large file."""

import compileall
import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

import maxent
from benchmarks.harness import WORDS, Figure, Heat, check, corpus, race, timed, warm
from benchmarks.text import L2

ROOT = Path(__file__).parents[1]
PIPELINE = """
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
model = make_pipeline(TfidfVectorizer(ngram_range=(1, 2), min_df=2), LogisticRegression(C=10, solver="newton-cg"))
model.fit(texts, labels)
"""


def python(code: str, **environment: str) -> None:
    subprocess.run(
        [sys.executable, "-c", code], check=True, env=os.environ | environment, capture_output=True, cwd=ROOT
    )


def peak_memory(code: str) -> tuple[float, float]:
    """The most that a new process holds, in MB, sampled every 10 ms: all resident memory, and the anonymous part."""
    process, resident, anonymous = psutil.Popen([sys.executable, "-c", code], cwd=ROOT), 0, 0
    while process.poll() is None:
        memory = process.memory_info()
        resident, anonymous = max(resident, memory.rss), max(anonymous, memory.rss - memory.shared)
        time.sleep(0.01)
    if process.returncode:
        raise RuntimeError(f"the process ended with {process.returncode}")
    return resident / 1e6, anonymous / 1e6


@race("memory", "Peak memory, text to model", "a scikit-learn pipeline", 3, "20newsgroups", unit="MB")
def memory(name: str) -> Heat:
    """Both have word 1–2-grams seen in two documents, and both figures include the interpreter and the texts."""
    maxent.train(*corpus(name), features=WORDS, l2=L2)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "corpus").write_bytes(pickle.dumps(corpus(name)))
        read = f"import pickle; texts, labels = pickle.load(open({folder + '/corpus'!r}, 'rb'))\n"
        ours = peak_memory(f"{read}import maxent; maxent.train(texts, labels, features={WORDS}, l2={L2})")[0]
        return Heat(name, peak_memory(read + PIPELINE)[0], ours)


@race("start", "New process: load a model, label one text", "a scikit-learn pickle", 1.5, "banking77 20newsgroups")
def start_up(name: str) -> Heat:
    compileall.compile_dir(Path(maxent.__file__).parent, quiet=1)
    names = dict(zip(("texts", "labels"), corpus(name), strict=True))
    exec(PIPELINE, names)
    with tempfile.TemporaryDirectory() as folder:
        theirs, ours = str(Path(folder, "peer.pickle")), str(Path(folder, "model.maxent"))
        Path(theirs).write_bytes(pickle.dumps(names["model"]))
        maxent.train(*corpus(name), features=WORDS, l2=L2).save(ours)
        peer = warm(lambda: python(f"import pickle; pickle.load(open({theirs!r}, 'rb')).predict(['my card'])"))[0]
        return Heat(name, peer, warm(lambda: python(f"import maxent; maxent.load({ours!r}).classify('my card')"))[0])


@check("cold")
def cold_start() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        arguments = ["maxent", "run", "configs/quickstart.yaml", "--out", f"{folder}/run"]
        code = f"import sys; from maxent.cli import main; sys.argv = {arguments}; main()"
        seconds = timed(lambda: python(code, NUMBA_CACHE_DIR=folder), most=1)[0]
    yield Figure("The first quickstart, with every kernel to compile, s", seconds, most=20)


@race("csv", "Reading a clean 100 MB CSV", "pyarrow", 1 / 2.5, "imdb banking77 nsmc")
def reading(name: str) -> Heat:
    import pyarrow as pa
    from pyarrow import csv

    table = pa.table(dict(zip(("text", "label"), corpus(name), strict=True)))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "large.csv")
        csv.write_csv(
            pa.concat_tables([table] * (10**8 // table.nbytes + 1)).slice(0, len(table) * 10**8 // table.nbytes), path
        )
        peer = warm(lambda: csv.read_csv(path, parse_options=csv.ParseOptions(newlines_in_values=True)))[0]
        return Heat(name, peer, warm(lambda: maxent.read_corpus(path))[0])
