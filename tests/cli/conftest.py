import io
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from maxent.cli import main

SUPPORT = Path(__file__).parents[2] / "corpora" / "support.csv"


@dataclass
class Ending:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Runs a command in this process, in an empty folder, and checks its exit code."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, stdin="", code=0):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(stdin.encode()))))
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        ending = Ending(ended.value.code, *capsys.readouterr())
        assert ending.code == code, ending.err
        return ending

    return run


@pytest.fixture(scope="session")
def support():
    return SUPPORT


@pytest.fixture(scope="session")
def support_model(tmp_path_factory):
    import maxent

    path = tmp_path_factory.mktemp("models") / "support.maxent"
    maxent.train(maxent.read_corpus(SUPPORT), l2=0.1).save(path)
    return path
