"""`maxent monitor`."""

from typing import Annotated

import typer

from maxent.cli.console import say, say_json, say_table, shortened
from maxent.cli.inputs import documents_for
from maxent.cli.options import AsJson, Data, ModelFile, Plugins, Report
from maxent.cli.outputs import REPORT, check_output
from maxent.corpus.options import Reading
from maxent.errors import chance, percent

DRIFTED, _SHOWN = 1, 8


def command(
    model_file: ModelFile,
    data: Data,
    reference: Annotated[
        list[str] | None,
        typer.Option(metavar="DATA", help="Ordinary rows to compare with, in place of the held-out ones. Repeatable."),
    ] = None,
    as_json: AsJson = False,
    report: Report = None,
    plugins: Plugins = None,
    *,
    reading: Reading,
) -> None:
    """Say whether new rows, with no labels, still look like the held-out ones. If not, exit with code 1."""
    import maxent
    from maxent.corpus.sources.paths import source_name
    from maxent.labels import as_cell

    if report:
        check_output(report, [model_file, data, reference, plugins], REPORT)
    model = maxent.load(model_file, plugins or [])
    found = model.monitor(documents_for(model, data, reading), reference and documents_for(model, reference, reading))
    if report:
        from maxent.experiment.report.page import write_drift_report

        write_drift_report(report, source_name(data), found)
    if as_json:
        say_json(found.to_dict())
    else:
        say(f"{found}\n")
        changes = [("unfamiliar", found.unfamiliar), ("uncertain", found.uncertain)]
        changes += [(f"given {label}", change) for label, change in list(found.labels.items())[:_SHOWN]]
        say_table(
            [("share of rows", "before", "now"), *((name, *map(percent, change)) for name, change in changes)], "<>>"
        )
        if len(found.labels) > _SHOWN:
            say(f"These are the {_SHOWN} most changed of {len(found.labels):,} labels. --json and --report have all.")
        say(
            "\nNew words: " + (", ".join(f"{word} ({rows})" for word, rows in found.new_words.items()) or "none") + "\n"
        )
        rows = [
            (each.row, as_cell(each.label), chance(each.probability), each.status, shortened(each.text))
            for each in found.examples
        ]
        say_table([("row", "given", "probability", "status", "text"), *rows], "><>")
    if found.drifted:
        raise typer.Exit(DRIFTED)
