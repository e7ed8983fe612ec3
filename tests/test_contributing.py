"""What docs/contributing.md promises: one new file adds a solver, a feature function, a format, a loss or a store."""

import math
import random
import re
import subprocess
import sys
from pathlib import Path

import pytest

import maxent
from maxent.corpus.formats import FORMATS

PAGE = Path(__file__).parents[1] / "docs" / "contributing.md"
NEW_FILE = re.compile(r"`(maxent/[\w/]+\.py)`:\n\n<!--.*-->\n```python\n((?s:.*?))^```$", re.MULTILINE)
# In a process of its own, so that nothing stays registered for other tests.
TRIAL = """
import importlib, pathlib, pyarrow as pa, maxent

for file in pathlib.Path("new").rglob("*.py"):
    importlib.import_module(".".join(file.parent.parts[1:])).__path__.append(str(file.parent.resolve()))

table = pa.table({"text": ["hello"] * 4, "sender": ["a@x.org", "b@y.org"] * 2, "label": ["ham", "spam"] * 2})
with pa.ipc.new_file("mail.arrow", table.schema) as writer:
    writer.write_table(table)
corpus = maxent.read_corpus("mail.arrow", text="text", label="label")
options = {"solver": "scaled-gd", "loss": "smoothed", "storage": "mapped", "l2": 1e-6}
maxent.train(corpus, features=[{"domain": {"column": "sender"}}], **options).save("mail.maxent")
model = maxent.load("mail.maxent")
print(model.training.solver, model.training.status, *model.classify({"text": "", "sender": "c@Y.org"})[:2])
print(model.training.log_likelihood)
"""


def test_the_example_files_work_together(tmp_path):
    for name, code in NEW_FILE.findall(PAGE.read_text(encoding="utf-8")):
        (path := tmp_path / "new" / name).parent.mkdir(parents=True)
        path.write_text(code, encoding="utf-8")
    trial = subprocess.run([sys.executable, "-c", TRIAL], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert trial.stdout.split()[:3] == ["scaled-gd", "converged", "spam"], trial.stderr
    assert float(trial.stdout.split()[3]) == pytest.approx(0.95, abs=0.005)
    assert float(trial.stdout.split()[4]) == pytest.approx(4 * math.log(0.95), rel=0.1)


@pytest.mark.filterwarnings("ignore::maxent.MaxentWarning")
@pytest.mark.parametrize("content", [b"", random.Random(0).randbytes(3000)], ids=["empty", "noise"])
@pytest.mark.parametrize("name", FORMATS)
def test_every_format_refuses_a_file_with_no_data_by_its_name(name, content, tmp_path):
    (path := tmp_path / "faulty").write_bytes(content)
    with pytest.raises(maxent.MaxentError, match="faulty"):
        maxent.read_corpus(path, format=name)
