"""The majority baseline means one thing, wherever it is shown."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

import maxent
from maxent.cli.commands.evaluate import command as evaluate_command
from maxent.corpus.options import Reading

# "b" is commonest in training, and "a" among the tested rows.
LABELS, TRUTH = ["a"] * 10 + ["b"] * 30 + ["c"] * 20, ["a"] * 5 + ["b"] * 2 + ["c"] * 3
TEXTS, ASKED = ([f"{label} text x{row}" for row, label in enumerate(labels)] for labels in (LABELS, TRUTH))


@maxent.candidates
def b_only_if_named(doc):
    return None if "b" in doc.tokens else ["a", "c"]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, 0.2),
        ({"class_weights": {"a": 50}}, 0.2),
        ({"row_weights": "weight"}, 0.3),
        ({"candidates": b_only_if_named}, 0.5),
    ],
)
def test_run_evaluate_and_the_report_give_the_label_that_was_commonest_in_training(table, capsys, keys, expected):
    train = table("train.csv", text=TEXTS, label=LABELS, weight=[1 + (label == "c") for label in LABELS])
    corpus = {
        "train": train,
        "test": table("test.csv", text=ASKED, label=TRUTH, weight=[1] * 10),
        "text": "text",
        "label": "label",
    }
    result = maxent.run(corpus=corpus, l2=0.1, **keys)
    assert result["majority"].score("accuracy") == result.evaluation.majority_accuracy == expected
    for model in (result.model, result.model.shrink("20kB")):
        model.save("model.maxent")
        assert maxent.load("model.maxent").evaluate(ASKED, TRUTH).majority_accuracy == expected
    evaluate_command(Path("model.maxent"), ["test.csv"], as_json=True, report=Path("report.html"), reading=Reading())
    assert json.loads(capsys.readouterr().out)["majority_accuracy"] == expected
    assert f"scores {expected:.1%}" in Path("report.html").read_text(encoding="utf-8")
    assert maxent.run(corpus=corpus, l2=0.1, evaluation={"folds": 2}, **keys).final_test.majority_accuracy == expected


def test_the_held_out_baseline_keeps_to_the_candidates():
    model = maxent.train(TEXTS, LABELS, candidates=b_only_if_named)
    assert model.training.held_out.majority == pytest.approx(50 / 60)


def test_an_update_adds_its_rows_to_the_counts():
    model = maxent.train(TEXTS, LABELS, l2=0.1, class_weights="balanced").update(ASKED[:3], ["a", "a", "0"])
    assert model.training.label_counts == (1, 12, 30, 20)


@pytest.mark.parametrize(("class_weights", "expected"), [(None, 0.2), ("balanced", None), ({"a": 50}, None)])
def test_a_model_with_no_counts_gives_the_true_baseline_or_none(class_weights, expected):
    model = maxent.train(TEXTS, LABELS, l2=0.1, class_weights=class_weights)
    old = maxent.Model(replace(model.classifier, training=replace(model.training, label_counts=())))
    assert old.evaluate(ASKED, TRUTH).majority_accuracy == expected
