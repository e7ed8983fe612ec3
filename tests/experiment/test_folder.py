"""The run folder: a name that cannot be used, and what a killed run leaves behind."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

import maxent

SCRIPT = """
import signal, sys, maxent, maxent.experiment.folder as folder
if number := int(sys.argv[2]):
    folder.write_report = lambda *_: signal.raise_signal(number)
print(maxent.run(corpus={"train": sys.argv[1]}, features=["words"], l2=1, out="out").provenance["resumed_fits"])
"""


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_resumed_run_leaves_only_its_folder(tmp_path, number):
    command = [sys.executable, "-c", SCRIPT, Path(__file__).parents[2] / "corpora" / "support.csv"]
    assert subprocess.run([*command, str(int(number))], cwd=tmp_path).returncode == -number
    assert bool(list(tmp_path.rglob("predictions.csv"))) == (number == signal.SIGKILL)
    assert int(subprocess.check_output([*command, "0"], cwd=tmp_path)) > 0
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_a_name_that_is_too_long_is_refused_before_the_work(tmp_path):
    with pytest.raises(maxent.MaxentError, match="cannot write the run folder"):
        maxent.run(corpus={"train": "absent.csv"}, out=tmp_path / ("x" * 300))
