import signal
import subprocess
import sys

import pytest

from maxent._util.files import check_writable, replacing
from maxent.errors import MaxentError


def write(path):
    with replacing(path) as draft:
        draft.write_text("new")


@pytest.mark.parametrize("attempt", [write, check_writable])
@pytest.mark.parametrize(
    ("name", "message"), [("x" * 300, "cannot write it"), ("~/model", "a folder named ~"), (".", "not an ordinary")]
)
def test_a_bad_path_is_refused_and_nothing_is_made(tmp_path, monkeypatch, attempt, name, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(MaxentError, match=message):
        attempt(name)
    assert not list(tmp_path.iterdir())


def test_a_link_that_leads_to_itself_is_replaced(tmp_path):
    (link := tmp_path / "loop").symlink_to(link)
    write(link)
    assert link.read_text() == "new"


def test_a_path_that_ends_like_a_folder_is_not_made_a_file(tmp_path):
    with pytest.raises(MaxentError, match="Name a file"), replacing(f"{tmp_path}/models/"):
        pass
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("before", "during", "code", "content"),
    [
        ("pass", "signal.raise_signal(signal.SIGTERM)", -signal.SIGTERM, "old"),
        ("signal.signal(signal.SIGHUP, signal.SIG_IGN)", "signal.raise_signal(signal.SIGHUP)", 0, "new"),
        ("signal.signal(signal.SIGTERM, lambda *_: sys.exit(7))", "signal.raise_signal(signal.SIGTERM)", 7, "old"),
        ("pass", "os.wait() if os.fork() else signal.raise_signal(signal.SIGTERM)", 0, "new"),
    ],
    ids=["stopped", "under nohup", "with the program's own handler", "a forked child is stopped"],
)
def test_a_signal_leaves_no_draft_and_keeps_its_meaning(tmp_path, before, during, code, content):
    (path := tmp_path / "out").write_text("old")
    script = (
        f"import os, signal, sys; from maxent._util.files import replacing; {before}\n"
        f"with replacing(sys.argv[1]) as draft: draft.write_text('new'); {during}\n"
        "assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL"
    )
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == code
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], content)
