"""`maxent run`."""

from pathlib import Path
from typing import Annotated

import typer

from maxent.cli.console import say, say_table
from maxent.cli.options import Overrides
from maxent.cli.summaries import say_per_label, training_rows


def command(
    config_file: Annotated[Path, typer.Argument(metavar="CONFIG", help="A YAML file that describes the experiment.")],
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", metavar="DIR", help="A new or empty folder. By default, a fresh one under runs/."),
    ] = None,
    overrides: Overrides = None,
) -> None:
    """Run an experiment: train, evaluate, compare, and write a report."""
    from maxent.experiment.config.loading import load_config
    from maxent.experiment.report.tables import cells
    from maxent.experiment.run import run_config

    result = run_config(load_config(config_file, overrides or []), out)
    say_per_label(result.chosen.evaluation)
    say()
    say_table(table := cells(result), "<" + ">" * (len(table[0]) - 2))
    say()
    say_table([*training_rows(result.model), *(("", sentence) for sentence in result.notes)])
    say(f"\n{result}\n\nThe model, the figures and report.html are in {result.folder}")
