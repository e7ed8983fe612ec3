"""What the wheel holds. `.ci/run` also installs it alone, and runs it from outside the checkout."""

import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    (built,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path_factory.mktemp("dist")), versions=["standard"])
    with zipfile.ZipFile(built) as archive:
        yield archive


def test_it_holds_the_package_with_its_data_and_nothing_else(wheel):
    files = [path for path in (ROOT / "maxent").rglob("*") if path.is_file() and "__pycache__" not in path.parts]
    packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert packed == {path.relative_to(ROOT).as_posix() for path in files}
    assert "maxent/py.typed" in packed


@pytest.mark.parametrize(("python", "wanted"), [("3.14", True), ("3.15", False)])
def test_the_test_extra_asks_for_onnx_runtime_only_where_it_has_a_wheel(wheel, python, wanted):
    (metadata,) = (wheel.read(name).decode() for name in wheel.namelist() if name.endswith("/METADATA"))
    markers = [Requirement(line).marker for line in re.findall(r"^Requires-Dist: (onnxruntime.*)", metadata, re.M)]
    assert any(marker.evaluate({"extra": "test", "python_version": python}) for marker in markers) == wanted


def test_the_core_needs_no_extra_and_names_one_that_is_missing():
    extras = ["fastapi", "uvicorn", "sklearn", "onnxruntime", "tokenizers", "huggingface_hub", "dask", "distributed"]
    script = (
        f"import sys; sys.modules.update(dict.fromkeys({[*extras, 'pandas', 'polars']}))\n"
        "import maxent, maxent.features.function as function; from maxent.cli import main\n"
        "[getattr(maxent, name) for name in maxent.__all__]; list(function.FUNCTIONS); main(['serve', 'model.maxent'])"
    )
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert ended.returncode == 2, ended.stderr
    assert re.fullmatch(r"error: This needs the 'serve' extra.*pip install .*\[serve\].*\n", ended.stderr)
