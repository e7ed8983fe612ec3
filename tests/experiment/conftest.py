import csv
from pathlib import Path

import pytest

import maxent


@pytest.fixture
def configs():
    return Path(__file__).parents[2] / "configs"


@pytest.fixture
def table(tmp_path, monkeypatch):
    """Writes columns as a CSV file in an empty current folder."""
    monkeypatch.chdir(tmp_path)

    def write(name="data.csv", **columns):
        with Path(name).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
        return name

    return write


@pytest.fixture
def run(table, messages):
    """Runs a quick experiment, by default on the support messages."""
    table(text=messages[0], label=messages[1])
    return lambda **keys: maxent.run({"corpus": {"train": "data.csv"}, "features": ["words"], "l2": 0.1}, **keys)
