"""Training on other tools' files, and using the model on files whose columns differ."""

import csv
import io
import json
from pathlib import Path

import pytest

import maxent

ROWS = [("late box", "delivery"), ("odd fee", "billing")] * 8


def table(name, header, rows):
    with Path(name).open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return name


@pytest.fixture
def train(cli):
    return lambda *arguments: cli("train", *arguments, "-o", "model", "--set", "l2=0.1")


@pytest.fixture
def scores(cli):
    return lambda *arguments: json.loads(cli("evaluate", "model", *arguments, "--json").out)


@pytest.mark.parametrize("command", [["evaluate"], ["update", "-o", "new"]])
@pytest.mark.parametrize(
    ("column", "values"),
    [("channel", ["email", "phone"]), ("topic", ["email", "phone"]), ("predicted", ["delivery", "billing"])],
)
def test_another_column_is_not_taken_for_the_model_s_label(cli, train, command, column, values):
    train(table("a.csv", ["text", "queue"], ROWS))
    other = table("b.csv", ["text", column], [("late box", value) for value in values * 4])
    assert "lacks the model's label column 'queue'" in cli(*command, "model", other, code=2).err
    cli(*command, "model", other, "--label", column)


def test_a_usual_label_column_that_holds_the_model_s_labels_stands_in(cli, train):
    train(table("a.csv", ["text", "queue"], ROWS))
    assert "labels are from 'label'" in cli("evaluate", "model", table("b.csv", ["text", "label"], ROWS)).err


@pytest.mark.parametrize(("first", "second"), [("01", ["0.0", "1.0"]), (["0.0", "1.0"], "01")])
def test_whole_numbers_are_the_model_s_labels_however_they_were_saved(cli, train, scores, first, second):
    train(table("a.csv", ["text", "label"], list(zip(["late box", "odd fee"], first, strict=True)) * 8))
    other = table("b.csv", ["text", "label"], list(zip(["late box", "odd fee"], second, strict=True)) * 8)
    assert scores(other)["accuracy"] == 1
    cli("update", "model", other, "-o", "new")
    assert maxent.load("new").labels == list(first)


def test_predict_s_own_lists_of_labels_are_read_back(cli, train, scores):
    train(
        table(
            "a.csv", ["text", "tags"], [("hot", "['heat']"), ("rye", "['bread']"), ("hot rye", "['heat', 'bread']")] * 8
        )
    )
    cli("predict", "model", "a.csv", "-o", "b.csv")
    assert maxent.load("model").labels == ["bread", "heat"]
    assert scores("b.csv", "--label", "predicted")["micro_f1"] == 1


def test_labels_that_were_said_to_be_whole_stay_whole_for_the_model(train, scores):
    data = table("a.csv", ["text", "label"], [("hot", "a"), ("rye", "b"), ("tea", "a;b")] * 8)
    train(data, "--label-separator", "none")
    assert scores(data)["accuracy"] == 1


def test_a_model_trained_on_nested_tasks_reads_more_of_them(cli, train, scores):
    tasks = [
        {"data": {"text": text}, "annotations": [{"result": [{"from_name": "team", "value": {"choices": [label]}}]}]}
        for text, label in ROWS
    ]
    Path("a.json").write_text(json.dumps(tasks))
    train("a.json")
    assert scores("a.json")["accuracy"] == 1
    answers = [json.loads(line) for line in cli("predict", "model", "a.json", "--to", "jsonl").out.splitlines()]
    assert [(row["data"]["text"], row["predicted"]) for row in answers] == ROWS
    assert list(answers[0]) == ["data", "annotations", "predicted", "probability", "status"]


def test_training_takes_the_train_split_and_the_other_commands_the_test_split(cli, train):
    Path("data").mkdir()
    table("data/train.csv", ["text", "label"], ROWS)
    table("data/test.csv", ["text", "label"], ROWS[:2])
    train("data")
    assert maxent.load("model").training.documents == len(ROWS)
    assert "read the split 'test'" in cli("evaluate", "model", "data").err
    assert len(list(csv.DictReader(io.StringIO(cli("predict", "model", "data").out)))) == 2
