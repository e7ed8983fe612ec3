import shutil
import tracemalloc
from pathlib import Path

import pytest

import maxent
from maxent.cli import main
from maxent.experiment.report.models import write_model_report

MARKUP = "</p><img src=x onerror=alert(1)><script>alert(2)</script>"


def test_markup_stays_text_in_a_browser(run, table, messages):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    playwright = pytest.importorskip("playwright.sync_api")
    names = {"billing": f'">{MARKUP}', "sales": "销售"}
    table(text=[text + MARKUP for text in messages[0]], label=[names.get(label, label) for label in messages[1]])
    result = run(compare={"weighting": {MARKUP: "tfidf", "a_b": "count"}, "l2": [1, 0.1]}, learning_curve=[0.5])
    events = []
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium, args=["--disable-background-networking"]).new_page()
        for event in "console", "pageerror", "dialog", "requestfailed":
            page.on(event, lambda found: events.append(found))
        page.goto((result.folder / "report.html").resolve().as_uri())
        assert not events and page.locator("script, img").count() == 0 and page.locator("svg").count() == 4
        assert all(MARKUP in page.inner_text(part) for part in ("#variants", "#labels", "#mistakes"))
        assert "销售" in page.inner_text("#confusions")
    assert (
        r"a\_b" in (result.folder / "table.tex").read_text()
        and "<script>" not in (result.folder / "table.md").read_text()
    )


def test_training_reports_held_out_figures_and_evaluation_its_own(run):
    train = ["train", "data.csv", "-o", "m.maxent", "--set", "l2=0.1", "--set", "features=words", "--report", "a.html"]
    for arguments in train, ["evaluate", "m.maxent", "data.csv", "--report", "b.html"]:
        with pytest.raises(SystemExit, match="0"):
            main(arguments)
    held_out = f"Accuracy is {run().accuracy:.1%}"
    assert held_out in Path("a.html").read_text(encoding="utf-8")
    assert "Accuracy is" in (own := Path("b.html").read_text(encoding="utf-8")) and held_out not in own


def test_a_report_needs_no_matrix_of_all_the_labels_met(run, table):
    model, labels = run().model, [f"new {i}" for i in range(5000)]
    corpus = maxent.read_corpus(table(text=["invoice"] * 3 * len(labels), label=labels * 3), text="text", label="label")
    decisions = model.decide(corpus)
    tracemalloc.start()
    try:
        write_model_report("a.html", model, corpus, decisions)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 4 * len(labels) ** 2
    assert f"the 24 of {len(labels) + len(model.labels)} labels" in Path("a.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("flags", [[], ["--group", "customer"], ["--time", "day"], ["--set", "class_weights=balanced"]])
def test_the_report_has_the_figure_that_training_printed(table, messages, capsys, flags):
    rows = range(len(messages[0]))
    table(text=messages[0], label=messages[1], customer=[row // 3 for row in rows], day=rows)
    with pytest.raises(SystemExit, match="0"):
        main(["train", "data.csv", "-o", "m.maxent", "--report", "a.html", "--text", "text", *flags])
    estimate, page = maxent.load("m.maxent").training.held_out, Path("a.html").read_text(encoding="utf-8")
    figure = f"{estimate.score:.1%} (95% interval {estimate.low:.1%} to {estimate.high:.1%}"
    assert figure in capsys.readouterr().out
    assert f"Accuracy is {figure}) on {estimate.documents} documents" in page
    assert f"commonest label scores {estimate.majority:.1%}" in page
