"""Watching new rows for drift, comparing two models, and checking promises."""

import json
from pathlib import Path

import pandas as pd
import pytest
from scipy.stats import ttest_rel
from training.corpora import topical

import maxent

TEXTS, LABELS = topical(3000, labels=12, words=1200, signal=0.5)
KNOWN = [row for row, label in enumerate(LABELS) if label != "topic 11"]


def stream(seed, rows=1000, unseen=0):
    """Rows of the known labels, the last of which are of one that the model has not seen."""
    pairs = list(zip(*topical(3000, labels=12, words=1200, signal=0.5, seed=seed), strict=True))
    usual, new = ([text for text, label in pairs if (label == "topic 11") == wanted] for wanted in (False, True))
    return usual[: rows - unseen] + new[:unseen]


@pytest.fixture(scope="module")
def model():
    return maxent.train(*([each[row] for row in KNOWN] for each in (TEXTS, LABELS)))


def test_ordinary_rows_seldom_raise_an_alarm(model):
    assert sum(model.monitor(stream(seed, rows)).drifted for seed in range(1, 11) for rows in (5, 100, 2000)) <= 1


def test_rows_of_an_unseen_label_are_noticed_and_shown(model):
    found = model.monitor(stream(1, unseen=150))
    assert "no label yet" in str(found) and sum(each.row > 850 for each in found.examples) >= 3


def test_each_kind_of_change_is_named(model):
    usual = stream(1)
    surge = [text for text, label in zip(*topical(3000, 12, 2, 1200, signal=0.5), strict=True) if label == "topic 3"]
    assert "given topic 3 has gone" in str(model.monitor(usual + surge))
    assert "unfamiliar rows has risen" in str(
        model.monitor(usual + [f"陌生 {chr(0x4E00 + n) * 2}" for n in range(100)])
    )
    worded = model.monitor([f"{text} outage" for text in usual[:30]] + [f"{text} 2027" for text in usual[30:]])
    assert worded.findings == ["Many rows have words that training rows hardly had: 'outage'."]
    assert next(iter(worded.new_words.items())) == ("outage", 30)
    assert not model.monitor(usual + usual[:1] * 500).drifted


def test_a_model_with_no_held_out_rows_needs_a_reference(model):
    for changed in (maxent.train(TEXTS, LABELS, l2=1), model.shrink("50kB"), model.update(TEXTS[:20], LABELS[:20])):
        with pytest.raises(maxent.MaxentError, match="--reference"):
            changed.monitor(stream(1))
        assert not changed.monitor(stream(1), reference=stream(2)).drifted


def test_a_multilabel_model_is_monitored():
    model = maxent.train([TEXTS[row] for row in KNOWN], [[LABELS[row], "any"] for row in KNOWN])
    assert not model.monitor(stream(1)).drifted and model.monitor(stream(1, 400, 200)).drifted


def test_monitor_has_an_exit_code_for_scripts(cli, model):
    model.save("m")
    for name, unseen in (("same.csv", 0), ("new.csv", 200)):
        pd.DataFrame({"text": stream(1, unseen=unseen)}).to_csv(name, index=False)
    assert "no clear change" in cli("monitor", "m", "same.csv").out
    found = json.loads(cli("monitor", "m", "new.csv", "--json", "--report", "a.html", code=1).out)
    assert found["drifted"] and found["findings"][0] in Path("a.html").read_text(encoding="utf-8")
    assert "differ from the 1,000" in cli("monitor", "m", "new.csv", "--reference", "same.csv", code=1).out


def test_compare_is_a_paired_test_with_the_rows_that_changed():
    a, b = (maxent.train(TEXTS[:size], LABELS[:size], l2=0.1) for size in (700, 1000))
    texts, labels = TEXTS[2000:], LABELS[2000:]
    found = maxent.compare(a, b, iter(texts), labels)
    first, second = ([float(x == y) for x, y in zip(each.predict(texts), labels, strict=True)] for each in (a, b))
    assert found.p_value == pytest.approx(ttest_rel(first, second).pvalue)
    assert found.difference == pytest.approx((sum(second) - sum(first)) / 1000)
    changes = [each.change for each in found.changed]
    assert changes.count("fixed") - changes.count("broken") == sum(second) - sum(first)
    assert all((each.text, each.b) == (texts[each.row - 1], b.classify(each.text).label) for each in found.changed)
    assert maxent.compare(a, a, texts, labels).p_value == 1


def test_a_model_that_merges_labels_is_compared_on_the_merged_ones(messages):
    a, b = (maxent.train(*messages, l2=0.1, relabel=each) for each in (None, {"sales": "billing"}))
    for found in (maxent.compare(a, b, *messages), maxent.compare(b, a, *messages)):
        assert found.a.accuracy == found.b.accuracy == 1 and not found.changed
    with pytest.raises(maxent.MaxentError, match="cannot be compared"):
        maxent.compare(a, maxent.train(messages[0], [[each] for each in messages[1]], l2=1), *messages)


def test_compare_reads_each_models_own_text_and_keeps_the_other_columns(cli, support, support_model):
    cli("train", support, "--text", "channel", "--label", "queue", "--set", "l2=1", "-o", "weak")
    ending = cli("compare", support_model, "weak", support, "-o", "changed.csv")
    changed = pd.read_csv("changed.csv")
    assert (
        "b is clearly worse" in ending.out
        and (changed.id == changed.row + 1000).all()
        and (changed.a == changed.queue).all()
    )
    assert json.loads(cli("compare", "weak", support_model, support, "--json").out)["difference"] > 0.5


def test_an_audit_keeps_the_inputs_other_columns(cli, support):
    cli("audit", support, "--set", "l2=1", "-o", "findings.csv")
    findings = pd.read_csv("findings.csv")
    assert list(findings)[-3:] == ["text", "id", "channel"] and (findings.id == findings.row + 1000).all()


def test_the_policy_is_set_by_flags_and_checked_by_evaluate(cli, support):
    flags = ["--precision", 0.8, "--recall", "billing=0.7", "--min-probability", 0.3, "--strip", "html,quotes"]
    trained = cli("train", support, "-o", "m", *flags, "--set", "relabel={sales: billing}").out
    assert (
        "70% for billing is promised" in trained
        and "for all labels together" in trained
        and "sales as billing" in trained
    )
    evaluated = cli("evaluate", "m", support).out
    assert "80% precision held" in evaluated and "70% recall for billing held" in evaluated
    assert "precision if ok" in evaluated and "sales" not in evaluated
    assert "--recall spam=0.95" in cli("train", support, "-o", "m", "--recall", "0.9", code=2).err
