"""Training on disk and on a cluster gives what training in memory gives."""

import csv
import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager

import numpy as np
import pytest
from distributed import Client, LocalCluster
from training.corpora import topical

import maxent
from maxent._util import progress
from maxent.classifier.file_format import to_bytes
from maxent.config.settings import Settings
from maxent.corpus.tables import arrow
from maxent.data.dataset import dataset_of
from maxent.features.specs import resolved
from maxent.solvers import examples
from maxent.storage import disk
from maxent.training import features

TEXTS, LABELS = topical(1500)
NEW = topical(200, seed=1)[0]
TIGHT = {"l2": 0.3, "tol": 1e-9}
PLUGIN = """
import maxent

@maxent.feature
def opening(doc):
    yield doc.tokens[0][:2]

@maxent.joint_feature
def long_for(doc, label):
    yield "vowels", doc.text.count("a") * int(label[-1]) / 10

@maxent.candidates
def all_labels(doc):
    return None
"""


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    monkeypatch.setattr(disk, "CHARACTERS", 20_000)
    monkeypatch.setattr(examples, "_PART", 50_000)
    monkeypatch.setattr(disk, "_KEYS_AT_ONCE", 10_000)


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(processes=True, **options) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    for part in range(4):
        with (folder / f"part-{part}.csv").open("w", newline="") as file:
            rows = [(TEXTS[i], LABELS[i], i % 7) for i in range(part * 375, (part + 1) * 375)]
            csv.writer(file).writerows([("text", "label", "amount"), *rows])
    (folder / "own.py").write_text(PLUGIN)
    return folder


def assert_alike(model, reference, documents=NEW):
    assert model.training.status == "converged"
    assert model.classifier.features.vectoriser.n_columns == reference.classifier.features.vectoriser.n_columns
    assert model.training.objective == pytest.approx(reference.training.objective, rel=1e-6)
    np.testing.assert_allclose(model.predict_proba(documents), reference.predict_proba(documents), atol=2e-3)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"solver": "lbfgs"},
        {"solver": "newton-cg", "weighting": "tfidf", "class_weights": "balanced"},
        {"l1": 0.3, "features": ["words"]},
        {"pairs": "observed", "select": {"keep": 500}, "min_count": 3},
    ],
)
def test_shards_on_disk_reach_the_same_optimum(options):
    model = maxent.train(TEXTS, LABELS, storage="disk", **TIGHT, **options)
    reference = maxent.train(TEXTS, LABELS, **TIGHT, **options)
    assert model.training.solver == reference.training.solver
    assert_alike(model, reference)


@pytest.mark.parametrize("kinds", [2, None])
def test_the_dual_on_disk_takes_rows_that_are_sorted_by_label(kinds):
    rows = sorted(
        (label, text) for text, label in zip(TEXTS, LABELS, strict=True) if label in sorted(set(LABELS))[:kinds]
    )
    labels, texts = map(list, zip(*rows, strict=True))
    model, reference = (maxent.train(texts, labels, storage=storage, **TIGHT) for storage in ("disk", "memory"))
    assert model.training.iterations <= 1.5 * reference.training.iterations
    assert_alike(model, reference)


def test_candidates_hold_on_disk():
    @maxent.candidates
    def own_or_first(doc):
        return [LABELS[0], *(label for text, label in zip(TEXTS, LABELS, strict=True) if text == doc.text)]

    options = TIGHT | {"candidates": own_or_first}
    on_disk, reference = (maxent.train(TEXTS, LABELS, storage=storage, **options) for storage in ("disk", "memory"))
    assert_alike(on_disk, reference, TEXTS[:50])


@pytest.mark.filterwarnings("ignore::maxent.MaxentWarning")
@pytest.mark.parametrize("solver", ["gis", "iis"])
def test_iterative_scaling_takes_the_same_steps_everywhere(solver, client):
    options = {"solver": solver, "l2": 1.0, "max_iter": 4, "features": ["words"], "weighting": "binary"}
    places = ({}, {"storage": "disk"}, {"client": client})
    here, *others = (maxent.train(TEXTS, LABELS, **options, **place).training.objective for place in places)
    assert others == pytest.approx([here, here], rel=1e-9)


def test_held_out_choices_on_disk_match_those_in_memory():
    model, reference = (maxent.train(TEXTS, LABELS, storage=storage) for storage in ("disk", "memory"))
    assert model.training.held_out.score == pytest.approx(reference.training.held_out.score, abs=0.02)
    assert np.mean(np.array(model.predict(NEW)) == reference.predict(NEW)) > 0.93


def test_several_labels_a_row_reach_the_same_optimum(client):
    tags = [[label, "long"] if text.count("a") > 2 else [label] for text, label in zip(TEXTS, LABELS, strict=True)]
    options = TIGHT | {"features": ["words"], "blend": True, "class_weights": "balanced", "tol": 1e-7}
    on_disk, reference = (maxent.train(TEXTS, tags, storage=storage, **options) for storage in ("disk", "memory"))
    assert on_disk.training.objective == pytest.approx(reference.training.objective, rel=1e-6)
    assert np.abs(on_disk.predict_proba(NEW) - reference.predict_proba(NEW)).mean() < 0.02
    options = {"features": ["words"], "l2": 3.0, "tol": 1e-8}
    assert_alike(maxent.train(TEXTS, tags, client=client, **options), maxent.train(TEXTS, tags, **options))


def test_the_model_on_disk_does_not_depend_on_threads():
    one, many = (maxent.train(TEXTS, LABELS, storage="disk", l2=0.3, threads=threads) for threads in (1, 5))
    assert to_bytes(one.classifier) == to_bytes(many.classifier)


def test_a_large_corpus_goes_to_disk_by_itself(monkeypatch, files):
    monkeypatch.setattr(features, "_SURELY_SMALL", 1000)
    monkeypatch.setattr(features, "MOST_ENTRIES_IN_MEMORY", 1000)
    monkeypatch.setattr(arrow, "LOT_BYTES", 30_000)
    corpus = maxent.read_corpus(str(files / "*.csv"))
    assert (corpus.texts, corpus.labels) == (TEXTS, LABELS)
    assert to_bytes(maxent.train(corpus, l2=0.3).classifier) == to_bytes(
        maxent.train(corpus, l2=0.3, storage="disk").classifier
    )
    for storage, name in ("auto", "disk"), ("memory", "memory"):
        settings = resolved(Settings(storage=storage))
        assert features.store_for(dataset_of(corpus, None, settings), settings).name == name


def test_the_dual_refuses_a_cluster(client):
    with pytest.raises(maxent.MaxentError, match=r"'dual' needs every row on this machine.*'lbfgs'"):
        maxent.train(TEXTS, LABELS, solver="dual", l2=1, client=client)


@pytest.mark.parametrize("options", [{}, {"solver": "newton-cg"}, {"l1": 0.3, "l2": 1.0, "features": ["words"]}])
def test_a_cluster_reaches_the_same_optimum(client, options):
    options = TIGHT | options
    assert_alike(maxent.train(TEXTS, LABELS, client=client, **options), maxent.train(TEXTS, LABELS, **options))


def test_workers_read_their_own_files_and_get_the_plugins(client, files, monkeypatch):
    features = ["words", "opening", "long_for", {"number": {"column": "amount"}}]
    options = TIGHT | {"features": features, "plugins": [files / "own.py"], "candidates": "all_labels"}
    reference = maxent.train(maxent.read_corpus(str(files / "*.csv")), **options)
    monkeypatch.setattr("maxent.corpus.reading.read_table", None)
    model = maxent.train(str(files / "*.csv"), label="label", scheduler=client.scheduler.address, **options)
    assert_alike(model, reference, [{"text": text, "amount": 3} for text in NEW])


def test_defaults_work_on_a_cluster(client, files):
    model = maxent.train(sorted(files.glob("*.csv")), client=client, features=["words"])
    assert model.training.held_out.score > model.training.held_out.majority + 0.2


def test_the_command_line_trains_on_many_files(client, files, tmp_path):
    options = ["--plugin", files / "own.py", "--set", "features=[words, opening]", "--set", "l2=0.3"]
    command = [sys.executable, "-m", "maxent", "train", files / "*.csv", "-o", tmp_path / "own.maxent", *options]
    subprocess.run([*command, "--set", f"scheduler={client.scheduler.address}"], check=True, timeout=90)
    summary = maxent.load(tmp_path / "own.maxent", plugins=[files / "own.py"]).training
    assert (summary.documents, summary.solver, summary.status) == (1500, "lbfgs", "converged")


def test_an_experiments_folds_and_variants_run_on_a_cluster(client, files, tmp_path):
    config = f"""
corpus: {{train: "{files / "*.csv"}"}}
plugins: ["{files / "own.py"}"]
features: [words, opening]
tol: 1.0e-8
evaluation: {{folds: 2}}
compare: {{l2: [0.3, 3.0]}}
"""
    fits = {}
    for place, extra in {"memory": "", "cluster": f"scheduler: {client.scheduler.address}"}.items():
        (tmp_path / f"{place}.yaml").write_text(config + extra)
        command = [sys.executable, "-m", "maxent", "run", tmp_path / f"{place}.yaml", "--out", tmp_path / place]
        subprocess.run(command, check=True, timeout=90)
        variants = json.loads((tmp_path / place / "results.json").read_text())["variants"]
        fits[place] = [fit for variant in variants for fit in variant["fits"] if "objective" in fit]
    assert [fit["solver"] for fit in fits["cluster"]] == ["lbfgs"] * 4
    objectives = {place: [fit["objective"] for fit in found] for place, found in fits.items()}
    assert objectives["cluster"] == pytest.approx(objectives["memory"], rel=1e-6)


def test_a_workers_error_reaches_the_user(client, files, tmp_path):
    (tmp_path / "odd.csv").write_text("text,label,size\nhello there,a,1\ngood bye now,b,2\n")
    with pytest.raises(maxent.MaxentError, match=r"odd.csv has the columns .* every file needs the same columns"):
        maxent.train([files / "part-0.csv", tmp_path / "odd.csv"], client=client)


def test_killing_a_worker_gives_the_same_model(client, files):
    options, killed = {"features": ["words"], "l2": 0.3, "tol": 1e-7, "client": client}, threading.Event()

    @contextmanager
    def killer(description, total):
        steps = iter(range(10_000))

        def advance(amount=1, note=""):
            if description.startswith("Training") and next(steps) == 3:
                os.kill(next(iter(client.run(os.getpid).values())), signal.SIGKILL)
                killed.set()

        yield advance

    undisturbed = maxent.train(str(files / "*.csv"), **options)
    with progress.listening(killer):
        disturbed = maxent.train(str(files / "*.csv"), **options)
    assert killed.is_set()
    assert to_bytes(disturbed.classifier) == to_bytes(undisturbed.classifier)
    client.wait_for_workers(2, timeout=60)
