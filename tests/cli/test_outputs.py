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
