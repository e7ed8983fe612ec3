import csv
import os
from pathlib import Path

import pytest

from maxent.cli import main


def test_planted_faults_are_found_by_row(table, messages):
    texts, labels = messages
    added = [(texts[0], labels[0]), (texts[1].upper(), "sales"), ("my invoice is wrong", "Billing"), ("no label", "")]
    added.append(("I was charged twice on my card, please correct the invoice", "delivery"))
    table(text=[*texts, *(text for text, _ in added)], label=[*labels, *(label for _, label in added)])
    with pytest.raises(SystemExit, match="0"):
        main(["audit", "data.csv", "-o", "found.csv", "--set", "l2=0.1"])
    with Path("found.csv").open(encoding="utf-8-sig") as file:
        found = [(int(row["row"]), row["finding"]) for row in csv.DictReader(file)]
    assert (425, "mislabel") in found[:5]
    others = [(2, "conflict"), (422, "conflict"), (421, "duplicate"), (423, "look_alike"), (423, "rare_label")]
    assert [each for each in found if each[1] != "mislabel"] == others


@pytest.mark.skipif(not os.environ.get("MAXENT_CORPORA"), reason="needs MAXENT_CORPORA")
def test_changed_labels_top_the_audit_of_banking77(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    from benchmarks.experiments import audit_precision

    assert audit_precision() >= 0.88


def test_near_copies_are_reported_and_vouch_for_no_wrong_label(table, messages):
    wrong = "I was charged twice on my card, please correct the invoice"
    added = [wrong, f"Re: {wrong}", f"{wrong} ticket 88213", f"Any update on this? > {messages[0][1]}"]
    table(text=[*messages[0], *added], label=[*messages[1], *["delivery"] * 3, "sales"])
    with pytest.raises(SystemExit, match="0"):
        main(["audit", "data.csv", "-o", "found.csv"])
    with Path("found.csv").open(encoding="utf-8-sig") as file:
        found = [(int(row["row"]), row["finding"], row["detail"]) for row in csv.DictReader(file)]
    assert {421, 422, 423} <= {row for row, _, _ in found[:8]}
    assert (422, "duplicate", "a near-copy of row 421") in found
    assert (424, "conflict", "near-copies, several labels (row 2: billing, row 424: sales)") in found
