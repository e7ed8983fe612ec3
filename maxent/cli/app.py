"""The `maxent` program: its commands, and how any of them ends."""

import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import TextIOWrapper
from typing import Annotated

import typer

import maxent
from maxent.cli.commands import (
    audit,
    compare,
    evaluate,
    explain,
    init,
    inspect,
    monitor,
    predict,
    run,
    serve,
    shrink,
    suggest,
    train,
    update,
)
from maxent.cli.commands import list as listing
from maxent.cli.console import checked_stdout, note, progress_bars
from maxent.cli.options import with_reading_flags
from maxent.errors import MaxentError, MaxentWarning

# In the order of --help.
COMMANDS = (
    run,
    train,
    predict,
    suggest,
    evaluate,
    compare,
    monitor,
    audit,
    explain,
    inspect,
    update,
    shrink,
    serve,
    init,
    listing,
)
MISTAKE, INTERRUPTED, PIPE_CLOSED = 2, 130, 141


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command in `arguments`, or on the command line, and exit."""
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        # Typer's own messages quote the arguments, which must not be read as markup.
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback()(_program)
    for module in COMMANDS:
        command = with_reading_flags(module.command)
        app.command(module.__name__.rpartition(".")[2])(_ending()(_reporting()(command)))
    # Commands end before Typer can put its own exit codes in place of ours. This ending is for --help and --version.
    with checked_stdout(), _ending():
        app(arguments, prog_name="maxent")


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"maxent {maxent.__version__}")
        raise typer.Exit


def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Maximum-entropy text classification, in any script."""


@contextmanager
def _reporting() -> Iterator[None]:
    """Send a command's progress and warnings to standard error."""
    with warnings.catch_warnings(), progress_bars():
        warnings.simplefilter("default", MaxentWarning)
        warnings.showwarning = lambda message, *_, **__: note(message, "warning")
        yield


@contextmanager
def _ending() -> Iterator[None]:
    """Turn whatever a user can cause into a message and an exit code, with no traceback."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        sys.exit(PIPE_CLOSED)
    except KeyboardInterrupt:
        note("Interrupted.")
        sys.exit(INTERRUPTED)
    except MemoryError:
        note("There is not enough memory for this. Use fewer rows or features, or a larger machine.", "error")
        sys.exit(MISTAKE)
    except (MaxentError, OSError) as error:
        note(error, "error")
        sys.exit(MISTAKE)
