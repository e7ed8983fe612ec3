"""The commands that make a model or a config: train, update, shrink and init."""

import json
import re
import signal
import sys
from pathlib import Path

import numpy as np
import pytest

import maxent
from maxent.solvers.methods.lbfgs import LBFGS

FIXED = ("--set", "l2=0.1")
PLUGIN = """
import maxent

@maxent.feature
def opening(doc, count: int = 1):
    "How the text starts."
    yield from doc.tokens[:count]
"""


@pytest.fixture
def plugin(cli):
    Path("mine.py").write_text(PLUGIN)
    yield Path("mine.py")
    forget_plugins()


def forget_plugins():
    maxent.features.plugins.imported.pop("opening", None)
    for name in [name for name in sys.modules if name.startswith("maxent_plugin_")]:
        del sys.modules[name]


def test_it_gives_the_librarys_model(cli, support, support_model):
    summary = cli("train", support, "-o", "new/m", *FIXED).out
    texts = maxent.read_corpus(support).texts
    assert np.array_equal(maxent.load("new/m").predict_proba(texts), maxent.load(support_model).predict_proba(texts))
    assert "420 rows, 6 labels" in summary and "Labels are from column 'queue'" in summary
    assert re.search(r"converged after \d+ iterations, F [\d.]+, gap", summary)


def test_the_summary_has_the_held_out_estimate_and_the_abstention(cli, support):
    summary = cli("train", support, "-o", "m", "--precision", "0.9").out
    training = maxent.load("m").training
    held = training.held_out
    assert f"{held.score:.1%} (95% interval {held.low:.1%} to {held.high:.1%}; majority baseline 21.4%)" in summary
    assert training.abstention.goal == 0.9
    assert f"covers {training.abstention.coverage:.1%}" in summary


def test_flags_and_overrides_take_the_place_of_the_configs_keys(cli, support):
    Path("c.yaml").write_text(f"corpus: {{train: '{support}', label: channel}}\nl2: 3\ntol: 1e-4\nsolver: lbfgs\n")
    cli("train", "--config", "c.yaml", "-o", "m", "--set", "l2=2", "--label", "queue", "--text", "channel,text")
    model = maxent.load("m")
    assert (model.training.l2, model.training.solver) == (2, "lbfgs")
    assert (model.label_column, model.text_columns) == ("queue", ("channel", "text"))


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("l2: 1\nsolvr: gis", r"c\.yaml:2: .*'solver'"),
        ("l2: 1\nl2: 2", r"c\.yaml:2: .*lines 1 and 2"),
        ("l1: 0.1\nsolver: lbfgs", r"c\.yaml:2: .*owlqn"),
    ],
)
def test_a_mistake_in_a_config_has_its_line(cli, support, config, message):
    Path("c.yaml").write_text(config)
    assert re.search(message, cli("train", support, "-o", "m", "--config", "c.yaml", code=2).err)


def test_an_experiments_keys_are_never_silently_ignored(cli, support):
    Path("c.yaml").write_text("l2: 1\nevaluation: {folds: 3}")
    assert "left aside evaluation" in cli("train", support, "-o", "m", "--config", "c.yaml").err
    assert "only `maxent run`" in cli("train", support, "-o", "m", "--set", "evaluation.folds=3", code=2).err


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("one.csv", "text,label\ngood day,a\nbad day,a\n", "label"),
        ("quote.csv", 'text,label\ngood day,a\n"bad day,b\nfine day,a\n', "quote.csv:3"),
        ("nan.libsvm", "0 1:1\n1 3:nan 4:x\n", "nan.libsvm:2.*3:nan"),
    ],
)
def test_faulty_data_is_refused(cli, name, content, message):
    Path(name).write_text(content)
    assert re.search(message, cli("train", name, "-o", "m", code=2).err)
    assert not Path("m").exists()


def test_warnings_go_to_standard_error(cli):
    Path("d.csv").write_text("text,label\nup,a\nup,a\ndown,b\ndown,b\nsideways,\n")
    ending = cli("train", "d.csv", "-o", "m", "--set", "l2=0")
    assert "left out 1 row with no label" in ending.err and "no finite optimum" in ending.err
    assert "warning" not in ending.out


@pytest.mark.parametrize(
    ("name", "rows", "flags", "settings"),
    [
        ("d.libsvm", "+1 1:1 2:0.5\n-1 2:0.5 3:1\n", [], []),
        ("d.events", "outdoor sunny happy\nindoor rainy happy\n", [], []),
        ("d", "eat with V\nslice of N\n", ["--columns", "word,prep,label", "--text", ""], []),
        ("d", "eat with V\nslice of N\n", ["--columns", "word,prep,label"], ["features=[{category: {column: prep}}]"]),
    ],
)
def test_corpora_with_no_text(cli, name, rows, flags, settings):
    Path(name).write_text(rows * 3)
    cli("train", name, "-o", "m", *FIXED, *flags, *(f"--set={each}" for each in settings))
    assert json.loads(cli("evaluate", "m", name, "--json", *flags).out)["accuracy"] == 1
    assert cli("predict", "m", name, *flags).out.count(",ok\n") == 6
    assert cli("predict", "m", *(flags or ["--format", name[2:]]), stdin=rows).out.count(",ok\n") == 2


def test_a_model_needs_its_own_plugin(cli, support, plugin):
    assert "no feature uses it" in cli("train", support, "-o", "m", "--plugin", plugin, code=2).err
    cli("train", support, "-o", "m", "--plugin", plugin, "--set", "features=[words, opening]", *FIXED)
    assert re.search(r"How the text starts\.\s+Options: count=1", cli("list", "features", "--plugin", plugin).out)
    forget_plugins()
    assert "'opening'" in cli("predict", "m", stdin="refund\n", code=2).err
    assert "opening=refund" in cli("explain", "m", "refund please", "--plugin", plugin, "--json").out
    plugin.write_text(PLUGIN.replace("[:count]", "[-count:]"))
    assert "'opening'" in cli("evaluate", "m", support, "--plugin", plugin, code=2).err


@pytest.mark.parametrize("output", ["d.csv", "link", "c.yaml", "d.csv/m", "."])
def test_the_output_is_checked_before_the_data_is_read(cli, output):
    unreadable = 'text,label\n"never closed,a\nb,c\n'
    Path("d.csv").write_text(unreadable)
    Path("c.yaml").write_text("l2: 1")
    Path("link").symlink_to("d.csv")
    message = cli("train", "d.csv", "--config", "c.yaml", "-o", output, code=2).err
    assert re.match(f"error: {re.escape(output)}: (this is also an input|cannot write)", message)
    assert Path("d.csv").read_text() == unreadable


@pytest.mark.parametrize("penalty", ["0.1", "auto"])
def test_ctrl_c_keeps_the_best_weights_and_the_finished_model(cli, support, support_model, monkeypatch, penalty):
    steps, taken = LBFGS.steps, []

    def interrupted_steps(*arguments):
        for point in steps(*arguments):
            taken.append(point)
            if len(taken) == 4:
                signal.raise_signal(signal.SIGINT)
            yield point

    monkeypatch.setattr(LBFGS, "steps", interrupted_steps)
    Path("m.maxent").write_bytes(support_model.read_bytes())
    settings = ["--set", "solver=lbfgs", "--set", f"l2={penalty}", "--set", "threads=1"]
    ending = cli("train", support, "-o", "m.maxent", *settings, code=130)
    assert len(taken) == 4
    assert "m.maxent is unchanged" in ending.err
    assert Path("m.maxent").read_bytes() == support_model.read_bytes()
    kept = maxent.load("m.interrupted.maxent")
    assert kept.training.status == "interrupted"
    assert kept.evaluate(maxent.read_corpus(support)).accuracy > 0.5


def test_update_learns_a_new_label(cli, support_model):
    rows = [f"{opening} job vacancy application,careers" for opening in ("any", "my", "a", "the", "one", "your")]
    Path("new.csv").write_text("\n".join(["text,queue", *rows]))
    assert "also an input" in cli("update", support_model, "new.csv", "-o", support_model, code=2).err
    assert "New labels  careers" in cli("update", support_model, "new.csv", "-o", "m").out
    assert maxent.load("m").predict(["job vacancy application", "my card was charged twice"]) == ["careers", "billing"]


def test_shrink_reports_sizes_and_where_the_loss_was_measured(cli, support, support_model):
    shrink = ("shrink", support_model, "-o", "small", "--size", "20kB")
    alone = cli(*shrink).out
    assert Path("small").stat().st_size <= 20_000 < support_model.stat().st_size
    assert all(f"{path.stat().st_size / 1000:.1f} kB" in alone for path in (support_model, Path("small")))
    assert "Accuracy" not in alone
    assert "used for refitting" in cli(*shrink, "--data", support).out
    tested = cli(*shrink, "--test", support).out
    assert f"{maxent.load('small').evaluate(maxent.read_corpus(support)).accuracy:.2%} after" in tested
    assert "refitting" not in tested
    assert "--data" in cli(*shrink, "--text", "body", code=2).err


def test_init_writes_a_config_that_works_from_its_own_folder(cli):
    rows = [f"{word} number {n};{word};{'web' if n % 2 else 'app'}" for word in ("up", "down") for n in range(6)]
    Path("my data.csv").write_text("\n".join(["Why, then? #1;null;via: x", *rows]))
    cli("init", "my data.csv", "--text", "Why, then? #1", "--label", "null", "-o", "configs/c.yaml")
    config = Path("configs/c.yaml")
    config.write_text(re.sub(r"# (features:|  - )", r"\1", config.read_text()))
    cli("train", "--config", config, "-o", "m", *FIXED)
    model = maxent.load("m")
    assert (model.labels, model.text_columns, model.columns) == (["down", "up"], ("Why, then? #1",), ("via: x",))
    assert "exists" in cli("init", "my data.csv", "-o", config, code=2).err
