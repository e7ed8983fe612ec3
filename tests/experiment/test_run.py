import csv
import json
import os
import queue
import sys
import threading
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import maxent
from maxent.training.pipeline import Pipeline

pytestmark = pytest.mark.filterwarnings("ignore::maxent.MaxentWarning")
needs_corpora = pytest.mark.skipif(not os.environ.get("MAXENT_CORPORA"), reason="needs MAXENT_CORPORA")


def predictions(result):
    with (result.folder / "predictions.csv").open(encoding="utf-8-sig") as file:
        return [row for row in csv.DictReader(file) if row["variant"] == result.chosen.name]


def test_the_saved_config_reproduces_the_figures_and_replaces_nothing(run):
    first = run(compare={"features.0.words.ngrams": [[1, 1], [1, 2]], "l2": [1, 0.1]}, learning_curve=[0.3])
    again = maxent.run(first.folder / "config.yaml", threads=1)
    assert predictions(first) == predictions(again)
    assert [(each.name, each.curve) for each in first.variants] == [(each.name, each.curve) for each in again.variants]
    right = np.mean([row["label"] == row["predicted"] for row in predictions(first)])
    assert json.loads((first.folder / "results.json").read_text())["accuracy"] == right > 0.7
    with pytest.raises(maxent.MaxentError, match="exists already"):
        run(out=first.folder)


def test_random_labels_stay_at_chance_with_every_row_doubled(run, table, messages):
    labels = np.random.default_rng(0).choice(["a", "b"], len(messages[0])).tolist()
    table(text=messages[0] * 2, label=labels * 2)
    result = run(select={"keep": 200}, weighting="informative")
    assert abs(result.accuracy - 0.5) < 0.07 and result.seen_in_training == 0
    assert "not clearly better" in str(result)
    leaky = run(evaluation={"duplicates": "apart"})
    assert leaky.accuracy > 0.8 and leaky.seen_in_training > 600


def test_a_test_file_is_scored_by_the_saved_model_and_never_chooses_it(run, table, messages):
    texts, labels = messages
    table(text=texts[:300], label=labels[:300])
    table("test.csv", text=texts[290:], label=[*labels[290:-1], "new"])
    result = run(corpus={"train": "data.csv", "test": "test.csv"}, compare={"l2": [1000, 0.1]})
    assert result.chosen.name == "l2=1000" and result["l2=0.1"].differs
    saved = maxent.load(result.folder / "model.maxent")
    assert saved.evaluate(maxent.read_corpus("test.csv")).log_loss == pytest.approx(result.log_loss, rel=1e-5)
    assert result.seen_in_training == 10 and "new" not in saved.labels
    with_dev = run(corpus={"train": "data.csv", "dev": "test.csv", "test": "test.csv"}, compare={"l2": [1000, 0.1]})
    assert (with_dev.chosen.name, with_dev.chosen_on) == ("l2=0.1", "dev")


def test_groups_and_times_shape_the_folds(run, table, messages):
    rows = range(len(messages[0]))
    table(text=messages[0], label=messages[1], who=[i % 20 for i in rows], on=[f"{2500 - i}-01-01" for i in rows])
    grouped = predictions(run(evaluation={"group": "who"}))
    assert len({(int(row["row"]) % 20, row["fold"]) for row in grouped}) == 20
    folds = [row["fold"] for row in predictions(run(evaluation={"time": "on"}))]
    assert folds == sorted(folds, reverse=True) and len(folds) == 350


@pytest.mark.parametrize(("change", "resumed"), [(None, 3), ("data", 0), ("config", 0), ("plug-in", 0)])
def test_a_stopped_run_resumes_only_if_nothing_changed(
    run, table, messages, monkeypatch, forget_plugins, change, resumed
):
    fits, width, real = [], [1], Pipeline.run

    @maxent.feature
    def opening(doc):
        yield from doc.tokens[: width[0]]

    def stopping(*arguments, **keywords):
        fits.append(1)
        if len(fits) == 5:
            raise KeyboardInterrupt
        return real(*arguments, **keywords)

    monkeypatch.setattr(Pipeline, "run", stopping)
    keys = {"features": ["words", opening], "threads": 1, "out": "out"}
    with pytest.raises(KeyboardInterrupt):
        run(**keys)
    assert not Path("out").exists()
    width[0] += change == "plug-in"
    table(text=[messages[0][0] + "!" * (change == "data"), *messages[0][1:]], label=messages[1])
    assert run(**keys, tol=1e-3 if change == "config" else 1e-4).provenance["resumed_fits"] == resumed
    assert len(fits) == 5 + 6 - resumed


def test_a_feature_function_runs_once_for_each_document(run, messages, forget_plugins):
    seen = []

    @maxent.feature
    def spy(doc):
        seen.append(doc.text)
        yield from doc.tokens[:1]

    run(features=["words", spy], ablate=True, compare={"weighting": ["binary", "tfidf"]})
    assert sorted(text for text in seen if text in messages[0]) == sorted(messages[0])


@pytest.mark.parametrize("multilabel", [False, True])
def test_baselines_beat_the_majority(run, table, messages, multilabel):
    pytest.importorskip("sklearn")
    corpus = {"train": "data.csv"}
    if multilabel:
        table(
            text=messages[0], label=[label + ";question" * ("?" in text) for text, label in zip(*messages, strict=True)]
        )
        corpus["label_separator"] = ";"
    result = run(corpus=corpus, baselines=["naive_bayes", "lda", "least_squares"], evaluation={"held_out": 0.3})
    *others, majority = (entry.score(result.metric) for entry in result.variants)
    assert len(others) == 4 and min(others) > majority + 0.1 and result.model.multilabel == multilabel


@needs_corpora
def test_pp_attachment_with_its_penalty_chosen_on_dev(configs, tmp_path):
    result = maxent.run(configs / "ppattach.yaml", tmp_path)
    assert result.chosen_on == "dev" and result.accuracy >= 0.835


def test_a_corpus_of_categories_needs_no_text(run, table):
    rows = range(60)
    table(sky=[f"s{i % 2}" for i in rows], day=[f"d{i}" for i in rows], label=[f"l{i % 2}" for i in rows])
    result = run(features=[{"category": {"column": "sky"}}])
    assert result.accuracy == maxent.run(result.folder / "config.yaml").accuracy == 1


def test_true_and_false_match_however_a_program_saved_them(run, table, messages):
    texts, flags = messages[0], [label == "billing" for label in messages[1]]
    model = maxent.train(maxent.read_corpus(pa.table({"text": texts, "label": flags})), features=["words"], l2=0.1)
    assert model.labels == [False, True]
    table(text=texts, label=flags)
    shouted = maxent.read_corpus(table("excel.csv", text=texts, label=[str(flag).upper() for flag in flags]))
    assert model.evaluate(shouted).accuracy == model.evaluate(texts, flags).accuracy > 0.9
    assert model.update(shouted).labels == [False, True]
    assert run(corpus={"train": "data.csv", "test": "excel.csv"}).accuracy > 0.9


def test_ctrl_c_stops_the_fits_on_other_threads(run, monkeypatch):
    started, ended, real = threading.Event(), queue.Queue(), Pipeline.run

    def interrupted_here(*arguments, **keywords):
        if threading.current_thread() is threading.main_thread():
            started.wait(30)
            raise KeyboardInterrupt
        started.set()
        try:
            return real(*arguments, **keywords)
        finally:
            ended.put(sys.exc_info()[0])

    monkeypatch.setattr(Pipeline, "run", interrupted_here)
    with pytest.raises(KeyboardInterrupt):
        run(solver="gis", tol=1e-12, max_iter=5000, threads=2)
    assert ended.get(timeout=30) is KeyboardInterrupt


def test_row_weights_are_compared_by_column_and_never_ignored(run, table, messages):
    weights = [0.01 if label == "billing" else 1 for label in messages[1]]
    with pytest.raises(maxent.MaxentError, match="compared by column"):
        run(compare={"row_weights": {"none": None, "some": weights}})
    table(text=messages[0], label=messages[1], weight=weights)
    result = run(compare={"row_weights": [None, "weight"]})
    assert result["row_weights=weight"].differs


def test_overlap_between_a_corpus_own_splits_is_in_the_verdict(run, table, messages):
    texts, labels = messages
    table(text=texts[:300], label=labels[:300], who=range(300))
    table("test.csv", text=texts[300:340], label=labels[300:340], who=range(293, 333))
    table("dev.csv", text=texts[:3], label=labels[:3], who=range(3))
    result = run(corpus={"train": "data.csv", "dev": "dev.csv", "test": "test.csv"}, evaluation={"group": "who"})
    assert "The test split has 7 rows in groups by who that also occur in training." in result.verdict
    assert "The dev split has 3 rows whose text, or a near-copy, also occurs in training." in result.verdict


def test_the_recorded_seed_is_the_one_that_dealt_the_folds(run):
    result = run(compare={"seed": [3, 4]})
    assert result.provenance["seed"] == 3
    with pytest.raises(maxent.MaxentError, match="Did you mean 'seed=3'"):
        result["seed 3"]


def test_lda_refuses_rows_that_do_not_vary(run, table):
    table(text=["same"] * 20, label=["a", "b"] * 10)
    with pytest.raises(maxent.MaxentError, match="vary within a label"):
        run(evaluation={"duplicates": "apart"}, baselines=["lda"], weighting="binary")


def test_near_copies_stay_in_one_fold_and_the_group_of_training_is_that_of_the_folds(run, table, messages):
    texts = [f"{text} ticket {7919 * row}" for row, text in enumerate(messages[0] * 2)]
    plain = run().accuracy
    table(text=texts, label=messages[1] * 2, who=[row % 420 // 10 for row in range(840)])
    assert run().accuracy < plain + 0.03 < run(evaluation={"duplicates": "apart"}).accuracy
    grouped = run(group="who")
    assert grouped.method.endswith("grouped by who") and grouped.accuracy == run(evaluation={"group": "who"}).accuracy
    with pytest.raises(maxent.MaxentError, match="differ"):
        run(group="who", evaluation={"group": "text"})
