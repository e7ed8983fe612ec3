import shutil
import subprocess
import tracemalloc
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from training.corpora import topical

import maxent
from maxent.cli import main
from maxent.experiment.mistakes import explained_mistakes
from maxent.experiment.report.models import write_model_report
from maxent.experiment.report.page import write_drift_report

MARKUP = "</p><img src=x onerror=alert(1)><script>alert(2)</script>"


def opened(browser, path, width=1200):
    """The page, and a list that gathers every sign of a script or of a request for anything else."""
    page, events, address = (
        browser.new_page(viewport={"width": width, "height": 800}),
        [],
        Path(path).resolve().as_uri(),
    )
    for event in "console", "pageerror", "dialog", "requestfailed":
        page.on(event, lambda found: events.append(found))
    page.on("request", lambda request: request.url == address or events.append(request))
    page.goto(address)
    return page, events


def test_markup_stays_text_in_a_browser(run, table, messages, browser):
    names = {"billing": f'">{MARKUP}', "sales": "销售"}
    table(text=[text + MARKUP for text in messages[0]], label=[names.get(label, label) for label in messages[1]])
    result = run(compare={"weighting": {MARKUP: "tfidf", "a_b": "count"}, "l2": [1, 0.1]}, learning_curve=[0.5])
    write_drift_report("drift.html", MARKUP, result.model.monitor([f"{MARKUP} {n}" for n in "ab"], messages[0]))
    page, events = opened(browser, result.folder / "report.html")
    assert not events and page.locator("script, img").count() == 0 and page.locator("svg.plot").count() == 4
    assert all(MARKUP in page.locator(part).first.text_content() for part in ("#variants", "#labels", "article"))
    assert "销售" in page.inner_text("#confusions")
    page, events = opened(browser, "drift.html", 390)
    assert (
        not events and page.locator("script, img").count() == 0 and MARKUP in page.locator("article").first.inner_text()
    )
    assert (
        r"a\_b" in (result.folder / "table.tex").read_text()
        and "<script>" not in (result.folder / "table.md").read_text()
    )


@pytest.fixture(scope="module")
def race(tmp_path_factory):
    """A race of twelve entrants, on labels with long names."""
    rows = maxent.read_corpus(Path(__file__).parents[2] / "corpora" / "support.csv")
    corpus = {
        "train": pa.table({"text": rows.texts, "label": [f"{label}_{'very_long_' * 5}" for label in rows.labels]})
    }
    solvers = {f"entrant {n}": "gd" for n in range(11)} | {"the last": "dual"}
    keys = {"features": ["words"], "l2": 0.01, "evaluation": {"held_out": 0.3}, "learning_curve": [0.5], "threads": 1}
    return maxent.run(
        {"corpus": corpus, "compare": {"solver": solvers}} | keys, tmp_path_factory.mktemp("race") / "run"
    )


def test_a_race_names_the_fastest_and_draws_every_entrant(race, browser):
    page, _ = opened(browser, race.folder / "report.html")
    assert "The fastest to converge is the last" in str(race) and "did best" not in str(race)
    assert page.locator("#variants td[data-title=iterations]").nth(11).inner_text() == str(
        race["the last"].fits[0]["iterations"]
    )
    for title in ("Learning curve", "Convergence"):
        lines = page.locator(f".charts section:has-text('{title}') polyline")
        styles = lines.evaluate_all(
            "all => all.map(each => each.getAttribute('stroke') + each.getAttribute('stroke-dasharray'))"
        )
        assert len(set(styles)) == 12 and lines.last.get_attribute("stroke-width") == "4"


def test_variants_that_tie_are_said_to(run):
    assert "the first of 2 variants that tie" in str(run(compare={"max_iter": [500, 600]}))


@pytest.mark.parametrize(("width", "media"), [(1200, "screen"), (390, "screen"), (690, "print")])
def test_nothing_is_lost_at_any_width(race, browser, width, media):
    page, _ = opened(browser, race.folder / "report.html", width)
    page.emulate_media(media=media)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    for title in ("accuracy", "difference", "p (Holm)", "finding"):
        box = page.locator(f"#variants td[data-title='{title}']").nth(1).bounding_box()
        assert box["width"] > 20 and box["x"] + box["width"] <= width
    assert page.locator("svg.plot text").first.bounding_box()["height"] >= 12
    assert page.locator("article").first.evaluate("each => each.checkVisibility()") == (media == "print")


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext")
def test_the_first_printed_page_stands_alone_and_charts_keep_their_titles(race, browser, tmp_path):
    opened(browser, race.folder / "report.html")[0].pdf(path=tmp_path / "report.pdf", format="A4")
    first, *rest = subprocess.check_output(["pdftotext", tmp_path / "report.pdf", "-"], text=True).split("\f")
    assert (
        all(part in first for part in ("accuracy is", "weakest", "commonest", "is how often"))
        and "Variants" not in first
    )
    for title, axis in (
        ("Learning curve", "training rows"),
        ("Convergence", "from the optimum"),
        ("Reliability", "share right"),
    ):
        assert any(title in page and axis in page for page in rest)


def test_every_label_leads_to_all_its_confusions_and_their_messages(table, browser):
    texts, labels = topical(3000, labels=250, words=2000, signal=0.5)
    model, corpus = (
        maxent.train(texts[:2000], labels[:2000]),
        maxent.read_corpus(table(text=texts[2000:], label=labels[2000:])),
    )
    write_model_report("a.html", model, corpus, predictions := model.decide(corpus))
    wrong = [(true, given) for true, given in zip(corpus.labels, predictions.labels, strict=True) if true != given]
    page, _ = opened(browser, "a.html")
    assert page.locator("details").count() == 250 and "Every mistake is quoted" in page.inner_text("#labels > .note")
    assert page.locator("details h3").count() == len(set(wrong)) > 50 and page.locator("article").count() == len(wrong)
    link = page.locator("#summary a[href^='#confusion']").first
    link.click()
    true, given = link.inner_text().split(" taken for ")
    shown = page.locator("details[open]")
    assert shown.count() == 1 and shown.locator("article:visible").count() == sum(each == true for each, _ in wrong)
    assert (
        f"Blue speaks for {given}, and orange for the true label" in shown.inner_text()
        and "Strongest words" in shown.inner_text()
    )


def test_what_is_cut_is_counted(table, messages, monkeypatch):
    monkeypatch.setattr("maxent.experiment.report.labels._MOST_EACH", 2)
    model, corpus = (
        maxent.train(*messages, l2=1),
        maxent.read_corpus(table(text=["my parcel"] * 5, label=["billing"] * 5)),
    )
    write_model_report("a.html", model, corpus, model.decide(corpus))
    page = Path("a.html").read_text(encoding="utf-8")
    assert "2 of the 5 mistakes are quoted" in page and "5 rows, of which 2 are quoted" in page


def test_a_mistake_is_explained_against_its_true_label(messages):
    model, text = maxent.train(*messages, l2=1), "the courier lost my parcel"
    last = model.predict_top([text], 6).labels[0][-1]
    (found,) = explained_mistakes(model.classifier, model.documents([text]), np.arange(1), [last], model.decide([text]))
    expected = model.explain(text, "delivery", against=last)
    assert found["words"][0] == [expected.words[0].word, expected.words[0].contribution] and expected.runner_up == last


def test_with_several_labels_the_one_at_fault_is_explained(table, messages, browser):
    model = maxent.train(messages[0], [[label, "any"] for label in messages[1]], l2=0.1)
    corpus = maxent.read_corpus(
        table(text=["the courier lost my parcel"] * 2, label=["any;billing", "any;delivery"]), label_separator=";"
    )
    write_model_report("a.html", model, corpus, model.decide(corpus))
    page, _ = opened(browser, "a.html")
    assert page.locator("details h3").all_text_contents() == [
        "billing was missed: 1 row",
        "delivery was wrongly given: 1 row",
    ]
    assert "Blue speaks for billing, and orange against it" in page.locator("details").first.text_content()
    assert "exact match" in page.inner_text("#summary") and "accuracy" not in page.inner_text("#summary").lower()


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
    assert f"the 20 of {len(labels) + len(model.labels):,} labels" in Path("a.html").read_text(encoding="utf-8")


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
