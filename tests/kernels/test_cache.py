"""The compile cache spares a compilation when it can, and never stops or misleads the program."""

import importlib
import os
import subprocess
import sys

import numba
import pytest

SOURCES = {
    "toy_constants": "import numpy as np\nSTEP = 1\nSCALE = 10\nTABLE = np.zeros(5000, np.int64)\n",
    "toy_helpers": (
        "import toy_constants\nfrom maxent.kernels.jit import inline\n"
        "@inline\ndef scaled(x, extra=0):\n    return x * toy_constants.SCALE + extra\n"
    ),
    "toy_kernels": (
        "from toy_constants import STEP, TABLE\nfrom toy_helpers import scaled\nfrom maxent.kernels.jit import kernel\n"
        "@kernel\ndef toy(x):\n    return scaled(x) + STEP + TABLE[2500]\n"
    ),
}
COMPILED, LOADED = (21, "compiled"), (21, "loaded")


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Imports and calls the toy kernel afresh, as a new process would. Gives its answer, and its code's origin."""
    for name, source in SOURCES.items():
        (tmp_path / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "user")

    def call():
        toy = importlib.import_module("toy_kernels").toy
        answer = toy(2)
        for name in SOURCES:
            del sys.modules[name]
        return answer, "loaded" if toy.stats.cache_hits else "compiled"

    return call


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def refuse_writing(monkeypatch, error):
    """Permissions would not stop root."""

    def refuse(*_, **__):
        raise error

    monkeypatch.setattr(os, "open", refuse)


def test_a_second_start_loads_the_kernel(start):
    assert [start(), start()] == [COMPILED, LOADED]


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[: len(data) // 2], lambda data: data[:999] + bytes(500) + data[1499:]],
    ids=["empty", "cut short", "overwritten"],
)
def test_a_damaged_file_is_replaced(start, tmp_path, damage):
    start()
    for path in files_in(tmp_path / "cache"):
        path.write_bytes(damage(path.read_bytes()))
    assert [start(), start()] == [COMPILED, LOADED]


def test_a_full_disk_only_means_compiling(start, tmp_path):
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, before[1]))
    try:
        found = [start(), start()]
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert found == [COMPILED, COMPILED]
    assert not files_in(tmp_path / "cache")


def test_a_warm_cache_is_used_though_it_is_read_only(start, monkeypatch):
    start()
    refuse_writing(monkeypatch, PermissionError())
    assert start() == LOADED


def test_the_users_cache_serves_when_the_first_cannot_be_written(start, tmp_path):
    (tmp_path / "cache").write_text("not a folder")
    assert [start(), start()] == [COMPILED, LOADED]
    assert files_in(tmp_path / "user")


@pytest.mark.parametrize(
    ("module", "old", "new", "answer"),
    [
        ("toy_constants", "STEP = 1", "STEP = 2", 22),
        ("toy_constants", "SCALE = 10", "SCALE = 20", 41),
        ("toy_constants", "int64)\n", "int64)\nTABLE[2500] = 5\n", 26),
        ("toy_helpers", "x * toy", "x + toy", 13),
        ("toy_helpers", "extra=0", "extra=3", 24),
        ("toy_kernels", "+ STEP", "- STEP", 19),
    ],
)
def test_a_change_to_anything_that_it_uses_compiles_it_again(start, tmp_path, module, old, new, answer):
    start()
    (tmp_path / f"{module}.py").write_text(SOURCES[module].replace(old, new))
    assert start() == (answer, "compiled")


def test_without_numbas_private_names_it_compiles_plainly(start, monkeypatch):
    start()
    monkeypatch.delattr(numba.core.compiler.CompileResult, "_rebuild")
    assert start() == COMPILED


def test_a_private_name_that_has_changed_its_meaning_only_means_compiling(start, monkeypatch):
    start()
    for name in "_rebuild", "_reduce":
        monkeypatch.setattr(numba.core.compiler.CompileResult, name, lambda: None)
    assert start() == COMPILED


def test_every_kernel_has_the_same_fingerprint_in_every_process():
    """An address or the order of a set in one would silently have it compiled at each start."""
    script = (
        "import importlib, pathlib, maxent; from numba.extending import is_jitted\n"
        "from maxent.kernels.cache import code_digest\n"
        "root = pathlib.Path(maxent.__file__).parent\n"
        "for path in sorted(path for path in root.rglob('*.py') if b'kernel(' in (text := path.read_bytes()) "
        "or b'@kernel' in text):\n"
        "    module = importlib.import_module('.'.join(path.relative_to(root.parent).with_suffix('').parts))\n"
        "    print(*(f'{name}:{code_digest(each)}' for name, each in vars(module).items() if is_jitted(each)))"
    )
    first, second = (
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed}).split()
        for seed in "12"
    )
    assert first == second
    assert len(first) > 40
