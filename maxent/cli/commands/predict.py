"""`maxent predict`."""

import os
import stat
import sys
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from maxent.cli.console import note
from maxent.cli.options import ModelFile, Plugins, Raw, given_options
from maxent.cli.outputs import check_output, table_of
from maxent.corpus.options import Reading, ReadingFor
from maxent.errors import MaxentError, counted

_COLUMNS = ("predicted", "probability", "status")


def command(
    model_file: ModelFile,
    data: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="DATA", help="Files, folders or globs. With none, each line of standard input is a text."
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="A .csv, .tsv, .jsonl, .parquet or .xlsx file."),
    ] = None,
    to: Annotated[
        str | None, typer.Option(metavar="FORMAT", help="The output's format, whatever its name. CSV by default.")
    ] = None,
    top: Annotated[int | None, typer.Option(min=1, metavar="K", help="Also list the K most probable labels.")] = None,
    fill: Annotated[
        bool, typer.Option("--fill", help="Fill the blank cells of the label column, and no others.")
    ] = False,
    raw: Raw = False,
    plugins: Plugins = None,
    *,
    reading: Reading,
) -> None:
    """Give each row a label, a probability and a status."""
    import maxent
    from maxent._util import progress
    from maxent.cli.answers import PredictionColumns, inert_cells, typed_lines
    from maxent.corpus.outputs.writer import table_writer
    from maxent.corpus.reading import read_batches
    from maxent.corpus.sources.paths import source_name

    output = None if str(output) == "-" else output
    if output:
        # A filled file is there to be corrected, so it is never replaced.
        check_output(output, [model_file, data, plugins], None if fill else table_of("predictions", _COLUMNS, to))
    on_screen = output is None and sys.stdout.isatty()
    if on_screen and to and to.lower() not in ("csv", "tsv", "jsonl"):
        raise MaxentError(f"A terminal can show csv, tsv or jsonl, not {to}. Name a file with -o.")
    with table_writer(output, format=to, raw=raw) as writer:
        model, source = maxent.load(model_file, plugins or []), data or ["-"]
        answers = PredictionColumns(model, reading, source_name(source), top, fill)
        are_lines = not data and model.text_columns and given_options(reading).keys() <= {"encoding", "label_separator"}
        if are_lines and sys.stdin.isatty():
            tables = typed_lines(reading.encoding)
        else:
            options = ReadingFor(**vars(reading), purpose="test")
            tables = read_batches(source, replace(options, format="lines") if are_lines else options)
        # A bar would be drawn over the rows, whether they reach the terminal directly or through a pipe.
        bar = progress.listening(None) if output is None and not _stdout_is_a_file() else nullcontext()
        with bar, progress.task("Classifying") as advance:
            for table in answers.added_to(tables):
                writer.write(inert_cells(table) if on_screen else table)
                advance(len(table))
    if output:
        note(f"Wrote {counted(writer.rows, 'row')} to {output}.")
    if fill:
        note(f"Filled {counted(answers.filled, 'blank label')}.")
    for status, rows in answers.doubts.items():
        note(f"{counted(rows, 'row')} marked {status}.")
    if writer.escaped:
        note(
            f"Escaped {counted(writer.escaped, 'cell')} with an apostrophe, as a spreadsheet would run such text as a "
            "formula. --raw leaves it as it is."
        )


def _stdout_is_a_file() -> bool:
    try:
        return stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode)
    except OSError:
        return False
