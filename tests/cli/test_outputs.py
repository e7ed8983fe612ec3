"""What the commands check before they write."""

from pathlib import Path

import pytest

from maxent.cli.outputs import check_output
from maxent.errors import MaxentError


def test_an_input_is_recognised_under_any_name(tmp_path):
    (tmp_path / "in").mkdir()
    (path := tmp_path / "in" / "data.csv").write_text("before")
    (tmp_path / "link.csv").symlink_to(path)
    for source in (path, tmp_path / "link.csv", tmp_path / "in", str(tmp_path / "in" / "*.csv")):
        with pytest.raises(MaxentError, match="also an input"):
            check_output(path, [source])


def test_an_audit_refuses_an_unknown_ending_before_it_starts(cli, support):
    ending = cli("audit", support, "-o", "findings.txt", code=2)
    assert "cannot tell which format" in ending.err
    assert not ending.out


def test_an_audit_needs_no_text_if_no_feature_reads_it(cli):
    Path("rows.csv").write_text("sky,wind,label\n" + "".join(f"s{n % 2},w{n},l{n % 2}\n" for n in range(40)))
    cli("audit", "rows.csv", "--set", "features=[{category: {column: sky}}]", "--set", "l2=0.1", "-o", "found.csv")
    assert Path("found.csv").read_text().count("\n") == 1


def writers(model, data):
    """For each kind of output, the commands that write it, up to its name."""
    quick = ["--set", "l2=0.1", "--set", "features=[words]"]
    return {
        "train": ["train", data, *quick, "-o"],
        "update": ["update", model, data, "-o"],
        "shrink": ["shrink", model, "--size", "10MB", "-o"],
        "predict": ["predict", model, data, "-o"],
        "audit": ["audit", data, *quick, "-o"],
        "train --report": ["train", data, *quick, "-o", "new.maxent", "--report"],
        "evaluate --report": ["evaluate", model, data, "--report"],
    }


@pytest.mark.parametrize("command", writers(None, None))
def test_an_output_replaces_an_empty_file_or_its_own_kind_and_nothing_else(cli, support_model, support, command):
    arguments, path = writers(support_model, support)[command], Path("last_year.csv")
    others = [support.read_bytes(), b"<!doctype html><title>Mine</title>", bytes(range(256))]
    for content in others + [support_model.read_bytes()] * (command not in ("train", "update", "shrink")):
        path.write_bytes(content)
        assert "would be lost" in cli(*arguments, path, code=2).err
        assert path.read_bytes() == content
    path.write_bytes(b"")
    cli(*arguments, path)
    first = path.stat().st_ino
    cli(*arguments, path)
    assert path.stat().st_ino != first


@pytest.mark.parametrize("rows", ["", 'open,"my card; \n=1"\n'], ids=["no rows", "one row"])
@pytest.mark.parametrize(
    "output", ["o.csv", "o.tsv.gz", "o.jsonl", "o.jsonl.gz", "o.parquet", "o.xlsx", "o.txt --to jsonl", "o --to xlsx"]
)
def test_predictions_replace_earlier_ones_in_any_format(cli, support_model, output, rows):
    Path("new.csv").write_text(f"Status,text\n{rows}")
    for _ in range(2):
        assert "Wrote" in cli("predict", support_model, "new.csv", "-o", *output.split()).err
