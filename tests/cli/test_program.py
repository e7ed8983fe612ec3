"""What every command shares: starting, ending, printing and the reading flags."""

import os
import pty
import re
import signal
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest

import maxent
from maxent._util.extras import require
from maxent.corpus.options import Reading

MAXENT = [sys.executable, "-m", "maxent"]
ESCAPE = "\x1b]0;title\x07"


def on_a_terminal(command, typed=b""):
    """Everything that a command shows on a terminal."""
    screen, terminal = pty.openpty()
    environment = {name: value for name, value in os.environ.items() if name != "NO_COLOR"} | {"TERM": "xterm-256color"}
    process = subprocess.Popen(command, stdin=terminal, stdout=terminal, stderr=terminal, env=environment)
    os.close(terminal)
    os.write(screen, typed)
    shown = b""
    try:
        while chunk := os.read(screen, 2**16):
            shown += chunk
    except OSError:  # How Linux says that the other end has closed.
        pass
    os.close(screen)
    assert process.wait() == 0, shown
    return shown.decode()


@pytest.mark.parametrize("arguments", [["-c", "import maxent"], ["-m", "maxent", "--help"]])
def test_starting_loads_no_heavy_library(arguments):
    ended = subprocess.run([sys.executable, "-X", "importtime", *arguments], capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip().split(".")[0] for line in ended.stderr.splitlines()}
    assert "maxent" in loaded
    assert not loaded & {"numba", "nltk", "pyarrow", "scipy", "numpy"}


def test_version(cli):
    assert cli("--version").out == f"maxent {maxent.__version__}\n"


@pytest.mark.parametrize("command", ["train", "predict", "evaluate", "update", "shrink", "init"])
def test_commands_that_read_data_have_every_reading_flag(cli, command):
    words = cli(command, "--help").out.split()
    assert {f"--{field.name.replace('_', '-')}" for field in fields(Reading)} <= set(words)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "absent.csv", "-o", "m"], "absent.csv: no such file"),
        (["train", "-o", "m"], "nothing to train on"),
        (["train", "[/bold].csv", "-o", "m"], "[/bold].csv"),
        (["train", "--[/bold]"], "No such option"),
        (["predict", "absent.maxent"], "cannot read the model"),
        (["train", "d.csv", "-o", "m", "--precision", "95"], "such as 0.95"),
        (["serve", "m", "--allow-host", "a.example:80"], "no port"),
        (["trian"], "train"),
        (["list", "solvers", "--plugin", "mine.py"], "Leave it out"),
    ],
)
def test_a_mistake_exits_2_with_a_message(cli, arguments, message):
    ending = cli(*arguments, code=2)
    assert message in ending.err
    assert not ending.out


def test_users_text_is_neither_markup_nor_an_escape(cli):
    label = f"[bold]{ESCAPE}:smile:"
    Path("data.csv").write_text(f"text,label\n{ESCAPE} up,{label}\n{ESCAPE} up up,{label}\ndown,b\ndown down,b\n")
    cli("train", "data.csv", "-o", "m", "--set", "l2=1")
    for arguments in ["evaluate", "m", "data.csv"], ["inspect", "m"], ["explain", "m", f"{ESCAPE} up"]:
        assert "[bold]\\x1b]0;title\\x07:smile:" in cli(*arguments).out
    assert "\x1b" not in cli("train", f"{ESCAPE}.csv", "-o", "m", code=2).err
    shown = on_a_terminal([*MAXENT, "predict", "m", "data.csv"])
    assert "\\x1b]0;title\\x07 up" in shown
    assert ESCAPE not in shown


def test_a_terminal_gets_answers_to_typed_lines(support_model):
    shown = on_a_terminal([*MAXENT, "predict", support_model], b"my card was charged twice\n\x04")
    assert "my card was charged twice,billing," in shown


def test_only_long_work_gets_a_progress_bar():
    script = (
        "import time; from maxent._util import progress; from maxent.cli.console import progress_bars\n"
        "with progress_bars():\n"
        "    with progress.task('Quick', 1) as advance: advance()\n"
        "    with progress.task('Slow [/x]', 2) as advance: advance(); time.sleep(1)"
    )
    shown = on_a_terminal([sys.executable, "-c", script])
    assert "Slow [/x]" in shown and "50%" in shown
    assert "Quick" not in shown


def test_an_output_never_replaces_the_file_behind_standard_input(tmp_path, support_model):
    path = tmp_path / "d.csv"
    path.write_text("my card\n")
    with path.open() as redirected:
        ended = subprocess.run([*MAXENT, "predict", support_model, "-o", path], stdin=redirected, capture_output=True)
    assert (ended.returncode, path.read_text()) == (2, "my card\n")
    assert b"also an input" in ended.stderr


def test_a_closed_pipe_ends_quietly(support_model, support):
    reader, writer = os.pipe()
    os.close(reader)
    ended = subprocess.run([*MAXENT, "predict", support_model, support], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (ended.returncode, ended.stderr) == (141, b"")


@pytest.mark.parametrize(
    ("kind", "expected"),
    [("features", "ngrams=[2,5]"), ("solvers", "owlqn"), ("corpora", "Credit: Casanueva")],
)
def test_list(cli, kind, expected):
    assert expected in cli("list", kind).out


def test_a_missing_extra_names_the_install_command():
    with pytest.raises(maxent.MaxentError, match=r"no_such_module is not installed.*pip install .*\[serve\]"):
        require("no_such_module", "serve")


def run_on_a_full_disk(arguments, path, unbuffered):
    """With standard output on a file that takes only its first ten bytes, so that one write is cut short."""
    program = (
        "import resource, sys; from maxent.cli import main\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10)); main(sys.argv[1:])"
    )
    environment = os.environ | {"PYTHONUNBUFFERED": unbuffered, "PYTHONDONTWRITEBYTECODE": "1"}
    with path.open("wb") as file:
        command = [sys.executable, "-c", program, *arguments]
        return subprocess.run(command, input=b"", stdout=file, stderr=subprocess.PIPE, env=environment)


@pytest.mark.parametrize(
    ("arguments", "unbuffered"),
    [
        ("predict MODEL DATA --to jsonl", "1"),
        ("predict MODEL DATA", ""),
        ("predict MODEL DATA --to parquet", "1"),
        ("inspect MODEL --json", "1"),
        ("--version", "1"),
        ("--version", ""),
        ("train --help", "1"),
    ],
)
def test_output_that_is_cut_short_is_an_error(tmp_path, support_model, support, arguments, unbuffered):
    named = [{"MODEL": support_model, "DATA": support}.get(word, word) for word in arguments.split()]
    ended = run_on_a_full_disk(named, tmp_path / "out", unbuffered)
    assert ended.returncode == 2
    assert re.fullmatch(rb"error: standard output: cannot write it: .* incomplete.*\n", ended.stderr)


@pytest.mark.parametrize(("number", "name"), [(signal.SIGTERM, "out.csv"), (signal.SIGHUP, "out.xlsx")])
def test_a_stopped_command_leaves_none_of_its_rows(tmp_path, support_model, number, name):
    command = [*MAXENT, "predict", support_model, "-o", tmp_path / name]
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=os.environ | {"TMPDIR": str(tmp_path)}) as process:
        while not any(path.is_file() and path.stat().st_size for path in tmp_path.rglob("*")):
            process.stdin.write((b"my card" + b" " * 1000 + b"\n") * 1000)
        process.send_signal(number)
        assert process.wait(20) == -number
    assert not list(tmp_path.iterdir())
