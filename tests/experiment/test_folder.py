"""What a run leaves behind when it is killed while it writes its folder."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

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
