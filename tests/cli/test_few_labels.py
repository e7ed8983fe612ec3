"""From a spreadsheet with a few labels to a filled one."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest
import yaml

import maxent

ROOT = Path(__file__).parents[2]
READ = {
    "csv": pd.read_csv,
    "xlsx": lambda path: pd.read_excel(path, engine="calamine"),
    "parquet": pd.read_parquet,
    "jsonl": lambda path: pd.read_json(path, lines=True),
}


def write(frame, path):
    writers = {"csv": frame.to_csv, "xlsx": frame.to_excel, "parquet": frame.to_parquet}
    kind = path.rpartition(".")[2]
    writers[kind](path, index=False) if kind in writers else frame.to_json(path, lines=True, orient="records")


@pytest.fixture
def tickets(support):
    """The whole table, and the same with only the first forty rows labelled."""
    whole = pd.read_csv(support)
    return whole, whole.assign(queue=whole.queue.where(whole.index < 40))


@pytest.mark.parametrize("kind", READ)
def test_suggested_rows_go_back_into_training_and_the_rest_are_filled(cli, tickets, kind):
    (whole, few), data, batch = tickets, f"few.{kind}", f"next.{kind}"
    write(few, data)
    assert "--unlabelled" in cli("train", data, "-o", "m").err
    cli("suggest", "m", data, "-n", 40, "-o", batch)
    suggested = READ[kind](batch)
    assert list(suggested) == ["id", "channel", "text", "picked_by", "proposed_label", "queue"]
    assert suggested.queue.isna().all() and suggested.id.min() > 1040
    write(suggested.assign(queue=suggested.id.map(whole.set_index("id").queue)), batch)
    assert "would be lost" in cli("suggest", "m", data, "-o", batch, code=2).err

    ending = cli("train", data, batch, "--unlabelled", "-o", "m")
    assert "80 labelled rows" in ending.out and "on 46 rows" in ending.out and not ending.err
    cli("suggest", "m", data, batch, "-n", 40, "-o", "again.csv")
    assert list(again := pd.read_csv("again.csv")) == list(suggested) and not set(again.id) & set(suggested.id)

    assert "Filled 380 blank labels" in cli("predict", "m", data, "--fill", "-o", f"filled.{kind}").err
    filled = READ[kind](f"filled.{kind}")
    assert filled.queue[:40].tolist() == whole.queue[:40].tolist() and (filled.queue == whole.queue).mean() > 0.6
    assert filled.filled_label[40:].tolist() == filled.queue[40:].tolist()
    assert filled[["filled_label", "probability", "status"]][:40].isna().all(axis=None)


def test_guesses_are_never_taken_for_the_users_labels(cli, tickets, support_model):
    write(tickets[1], "few.csv")
    cli("predict", support_model, "few.csv", "--fill", "-o", "filled.csv")
    filled = pd.read_csv("filled.csv")
    filled.loc[50, "filled_label"], filled.loc[51, "queue"] = None, "legal"
    write(filled, "filled.csv")
    ending = cli("train", "filled.csv", "--unlabelled", "-o", "m")
    assert "took 378 labels as blank" in ending.err and "42 labelled rows" in ending.out and "on 41 rows" in ending.out
    assert "42 of 420 rows" in cli("evaluate", support_model, "filled.csv").out
    with pytest.warns(maxent.MaxentWarning, match="took 378 labels as blank"):
        assert maxent.train(filled, filled.queue, unlabelled=True).training.held_out.documents == 41
    assert "would be lost" in cli("predict", support_model, "few.csv", "--fill", "-o", "filled.csv", code=2).err


def test_fill_keeps_the_type_of_numbers_and_lists(cli, tickets):
    whole, few = tickets
    numbers = {label: code for code, label in enumerate(whole.queue.unique())}
    maxent.train(whole.text, whole.queue.map(numbers), l2=1).save("numbers")
    write(pd.DataFrame({"text": few.text, "label": few.queue.map(numbers).astype("Int64")}), "a.parquet")
    cli("predict", "numbers", "a.parquet", "--fill", "-o", "b.parquet")
    assert (pd.read_parquet("b.parquet").label == whole.queue.map(numbers)).mean() > 0.9
    maxent.train(whole.text, [[label, "all"] for label in whole.queue], l2=1).save("sets")
    stdin = '{"text": "a", "label": []}\n{"text": "b", "label": null}\n{"text": "c", "label": ["x"]}\n'
    lines = cli("predict", "sets", "-", "--format", "jsonl", "--fill", "--to", "jsonl", stdin=stdin).out.splitlines()
    labels = [json.loads(line)["label"] for line in lines]
    assert labels[0] == [] and "all" in labels[1] and labels[2] == ["x"]


def test_a_file_with_no_label_column_trains_from_keywords(cli, tickets):
    write(tickets[0].drop(columns="queue"), "raw.csv")
    Path("words.yaml").write_text("billing: [invoice, charged]\ndelivery: [parcel, zzyzx]\n")
    ending = cli("train", "raw.csv", "--keywords", "words.yaml", "-o", "m")
    assert "'zzyzx' (delivery)" in ending.err and "no estimate" in ending.out and "calibrated ×" not in ending.out
    assert maxent.load("m").labels == ["billing", "delivery"]
    assert "also an input" in cli("train", "raw.csv", "--keywords", "words.yaml", "-o", "words.yaml", code=2).err
    cli("predict", "m", "raw.csv", "--fill", "-o", "filled.csv")
    assert set(pd.read_csv("filled.csv").label) == {"billing", "delivery"}


def test_a_sparse_label_column_of_any_name_is_found_by_the_keywords(cli, tickets):
    write(tickets[1].rename(columns={"queue": "Dept"}), "few.csv")
    ending = cli("train", "few.csv", "--set", f"keywords=[{', '.join(tickets[0].queue.unique())}]", "-o", "m")
    assert "column 'Dept'" in ending.out and "40 labelled rows" in ending.out


def test_a_report_has_the_models_own_estimate(cli, tickets):
    write(tickets[1].assign(weight=2), "few.csv")
    cli("train", "few.csv", "--unlabelled", "--set", "row_weights=weight", "-o", "m", "--report", "report.html")
    assert f"{maxent.load('m').training.held_out.score:.1%}" in Path("report.html").read_text(encoding="utf-8")


def test_an_experiment_compares_the_ways_and_can_be_run_again(cli, tickets):
    (whole, few), folder = tickets, Path("study")
    folder.mkdir()
    for name, frame in {"few": few[:200], "more": whole[200:320][["text"]], "test": whole[320:]}.items():
        write(frame, f"study/{name}.csv")
    compare = {"unlabelled": [False, True, "more.csv"], "keywords": [None, "names"]}
    config = {"corpus": {"train": "few.csv", "test": "test.csv"}, "compare": compare}
    (folder / "c.yaml").write_text(yaml.dump(config, sort_keys=False))
    cli("run", "study/c.yaml", "-o", "first")
    cli("run", "first/config.yaml", "-o", "second")
    assert Path("first/table.md").read_text() == Path("second/table.md").read_text()
    fits = [each["fits"] for each in json.loads(Path("first/results.json").read_text())["variants"][:6]]
    counts = [(round(fit["unlabelled"], -1), fit["keywords"]) for (fit,) in fits]
    assert counts == [(rows, keywords) for rows in (0, 160, 280) for keywords in (0, 6)]


def test_an_experiment_tests_no_row_that_a_model_picked(tickets, tmp_path):
    frame = tickets[0].assign(picked_by=["model", "chance", None] * 140)
    result = maxent.run({"corpus": {"train": frame}, "l2": 1}, tmp_path / "run")
    assert result.documents == 280 and result.model.training.documents == 420


VOTES = "text,good,bad\n" + "".join(f"fine {n},3,1\nawful {n},,4\n" for n in "abcdef") + "unseen,,\n"


@pytest.mark.parametrize(
    ("name", "content", "flags"),
    [
        ("votes.csv", VOTES, ["--label", "good,bad"]),
        ("shares.csv", VOTES.replace(",", ";").replace("3;1", "0,75;0,25").replace("4", "1"), ["--label", "good,bad"]),
        ("percent.csv", VOTES.replace("3,1", "75%,25%").replace("4", "100%"), ["--label", "good,bad"]),
        ("uneven.csv", VOTES.replace("4", "9"), ["--label", "good,bad", "--set", "loss=soft"]),
        ("dicts.jsonl", "".join(
            f'{{"text": "fine {n}", "label": {{"good": 0.75, "bad": 0.25}}}}\n'
            f'{{"text": "awful {n}", "label": {{"bad": 1}}}}\n'
            for n in "abcdef"
        ), []),
    ],
)  # fmt: skip
def test_soft_labels_in_a_file_are_those_of_python(cli, name, content, flags):
    Path(name).write_text(content)
    cli("train", name, *flags, "--set", "l2=0.1", "-o", "m")
    texts = [f"{word} {n}" for n in "abcdef" for word in ("fine", "awful")]
    expected = maxent.train(texts, [{"good": 3, "bad": 1}, {"bad": 1}] * 6, l2=0.1)
    assert maxent.load("m").predict_proba(texts) == pytest.approx(expected.predict_proba(texts), abs=1e-3)
    assert json.loads(cli("evaluate", "m", name, "--json").out)["accuracy"] == 1


def test_numbers_that_may_not_be_shares_are_refused(cli):
    Path("scores.csv").write_text(VOTES.replace("4", "9"))
    assert "loss=soft" in cli("train", "scores.csv", "--label", "good,bad", "-o", "m", code=2).err


def test_an_experiment_takes_soft_labels(cli):
    Path("votes.csv").write_text(VOTES)
    Path("c.yaml").write_text(
        "corpus: {train: votes.csv, test: votes.csv, label: [good, bad]}\nbaselines: naive_bayes\n"
    )
    assert "100.0%" in cli("run", "c.yaml", "-o", "run").out


def test_the_tutorials_commands_run(cli):
    for folder in ("corpora", "configs"):
        shutil.copytree(ROOT / folder, folder)
    page = (ROOT / "docs" / "few-labels.md").read_text(encoding="utf-8")
    commands = [line for line in re.findall(r"^maxent (.+?)(?: +#.*)?$", page, re.MULTILINE) if "--teacher" not in line]
    assert len(commands) > 4
    for command in commands:
        cli(*shlex.split(command))
    assert READ["xlsx"]("filled.xlsx").queue.notna().all()
