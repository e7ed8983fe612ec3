"""`maxent audit`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from maxent.cli.console import note, say, say_table, shortened
from maxent.cli.options import ConfigFile, Data, Overrides, Raw, reading_for
from maxent.cli.outputs import check_output, table_of
from maxent.corpus.options import Reading
from maxent.errors import MaxentError, SettingError, counted

_SHOWN = 10


def command(
    data: Data,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Save every finding, as a table.")
    ] = None,
    config_file: ConfigFile = None,
    overrides: Overrides = None,
    raw: Raw = False,
    *,
    reading: Reading,
) -> None:
    """Find probable mislabels, duplicates, and look-alike and rare labels."""
    import pyarrow as pa

    from maxent.corpus.outputs.writer import output_for, table_writer
    from maxent.corpus.reading import read_whole
    from maxent.corpus.tables.arrow import beside
    from maxent.data.dataset import reading_to_train
    from maxent.experiment.audit import Finding, audit
    from maxent.experiment.config.loading import load_config

    config = load_config(config_file, overrides or [])
    if output:
        check_output(output, [data, config_file, config.settings.plugins], table_of("findings", Finding._fields))
        output_for(output)
    corpus, plan = (
        read_whole(data, reading_to_train(reading_for(config, reading), [config.settings])),
        config.settings.evaluation,
    )
    with config.locating():
        if plan.held_out or plan.time or config.settings.time is not None or plan.repeats > 1:
            raise SettingError("an audit tests every row once. Remove held_out, time and repeats.", ("evaluation",))
        if unused := [key for key in config.experiment_keys if key != "evaluation"]:
            raise SettingError(f"only `maxent run` uses {unused[0]}. Remove it for an audit.", (unused[0],))
        if config.settings.needs_more_rows:
            raise MaxentError("An audit judges the labelled rows alone. Remove unlabelled, keywords and the like.")
        findings = audit(corpus, config.settings, plan)
    for sentence in corpus.notes:
        note(sentence)
    say(f"{corpus.source}: {counted(len(findings), 'finding')} in {counted(len(corpus), 'row')}.")
    for kind, count in Counter(each.finding for each in findings).items():
        say(f"\n{kind}: {counted(count, 'row')}" + (f", of which the first {_SHOWN} are" if count > _SHOWN else ""))
        shown = [each for each in findings if each.finding == kind][:_SHOWN]
        rows = [(each.row, each.label, each.suggested or "", shortened(each.text), each.detail) for each in shown]
        say_table([("row", "label", "suggested", "text", ""), *rows], ">", indent=2)
    if output is None:
        note("To save every finding, add -o findings.csv.")
        return
    kinds = {"row": pa.int64(), "probability": pa.float64()}
    schema = pa.schema((name, kinds.get(name, pa.string())) for name in Finding._fields)
    with table_writer(output, raw=raw) as writer:
        rows = corpus.numbered([each.row for each in findings])
        others = [name for name in rows.column_names if name != corpus.label and (name,) != corpus.text]
        writer.write(beside(pa.Table.from_pylist([each._asdict() for each in findings], schema), rows.select(others)))
    escaped = f", with {counted(writer.escaped, 'formula-like cell')} escaped" if writer.escaped else ""
    say(f"\nSaved in {output}{escaped}.")
