import csv
import os
import shutil
import signal
from pathlib import Path

import pytest

# Numba reads this when it is first imported. Kernels compiled with it are cached apart from the others.
os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")


def read_support():
    with (Path(__file__).parents[1] / "corpora" / "support.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    return rows, [row.pop("queue") for row in rows]


@pytest.fixture(scope="session")
def support():
    """The rows of the small corpus of support messages as dicts, and their queues."""
    return read_support()


@pytest.fixture(scope="session")
def messages():
    """The same corpus as texts and labels."""
    rows, queues = read_support()  # The command-line tests have a `support` fixture of their own, which is a path.
    return [row["text"] for row in rows], queues


@pytest.fixture(scope="session")
def public_corpus():
    """Reads a split of a public corpus from MAXENT_CORPORA, or skips the test."""

    def read(name, split="train"):
        from maxent.corpus.catalogue.named import named_corpus

        folder = os.environ.get("MAXENT_CORPORA")
        if not folder or not Path(folder, name).is_dir():
            pytest.skip(f"needs {name} under MAXENT_CORPORA")
        return named_corpus(name, split)

    return read


@pytest.fixture
def forget_plugins(monkeypatch):
    """Keeps the plug-ins that a test defines from other tests. Calling it forgets them, as a new process would."""
    from maxent.features import plugins

    monkeypatch.setattr(plugins, "imported", {})
    return plugins.imported.clear


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_is_heard():
    """A shell starts background jobs with Ctrl-C ignored, and several tests press it."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.fixture(scope="module")
def browser():
    """Chromium. Playwright holds the thread's event loop, so modules that use this run no asyncio of their own."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])
