"""`maxent suggest`."""

from pathlib import Path
from typing import Annotated

import typer

from maxent.cli.console import note
from maxent.cli.options import Data, ModelFile, Plugins, Raw
from maxent.cli.outputs import check_output
from maxent.corpus.options import Reading
from maxent.errors import MaxentError, counted


def command(
    model_file: ModelFile,
    data: Data,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="A new .xlsx, .csv, .tsv, .jsonl or .parquet file.")
    ],
    count: Annotated[int, typer.Option("--rows", "-n", min=1, metavar="N", help="How many rows to suggest.")] = 100,
    random_share: Annotated[
        float, typer.Option(min=0, max=1, metavar="SHARE", help="How many are drawn at random, for an honest estimate.")
    ] = 0.15,
    raw: Raw = False,
    plugins: Plugins = None,
    *,
    reading: Reading,
) -> None:
    """Write the unlabelled rows that are most worth labelling next."""
    import numpy as np
    import pyarrow as pa

    import maxent
    from maxent.cli.answers import label_cells
    from maxent.cli.inputs import label_column_of, text_columns, with_model_paths
    from maxent.corpus.marks import BY_CHANCE, FILLED, PICKED_BY, PROPOSED, marks_among, without_guesses
    from maxent.corpus.outputs.writer import output_for, table_writer
    from maxent.corpus.reading import read_table
    from maxent.corpus.sources.paths import source_name
    from maxent.corpus.tables.arrow import folded_name, take_rows, with_columns
    from maxent.corpus.tables.json_cells import values_of
    from maxent.data.documents import Documents
    from maxent.labels import clean_label

    # An earlier file of suggestions may have been filled in, so none is ever replaced.
    check_output(output, [model_file, data, plugins])
    output_for(output)
    model, source, table = maxent.load(model_file, plugins or []), source_name(data), read_table(data, reading)
    wider = with_model_paths(model, table, reading, source)
    label, text = label_column_of(model, wider, reading, source), text_columns(model, wider, reading, source)
    cells = values_of(wider, label) if label in wider.column_names else [None] * len(table)
    for name in (name for name in table.column_names if folded_name(name) == FILLED):
        cells = without_guesses(values_of(table, name), cells, source)
    documents = Documents(wider, text, np.arange(1, len(table) + 1))
    found = model.suggest(documents, count, list(map(clean_label, cells)), random_share)
    if not found:
        raise MaxentError(f"{source}: every row has a label in '{label}', or is blank or a copy of one that has.")
    rows = take_rows(table, np.array(found))
    kept = [name for name in rows.column_names if name not in (label, *marks_among(rows.column_names))]
    blanks = pa.nulls(len(found), table[label].type if label in table.column_names else pa.string())
    added = {PICKED_BY: pa.array(found.picked_by), PROPOSED: label_cells(model, found.proposed, reading), label: blanks}
    with table_writer(output, raw=raw) as writer:
        writer.write(with_columns(rows.select(kept), added))
    fewer = ", which is all that are left apart from copies" * (len(found) < count)
    note(
        f"Wrote {counted(len(found), 'row')} to {output}{fewer}. Fill in column '{label}' from the top, and train on "
        f"this file with the others. Keep column '{PICKED_BY}': the estimate of accuracy needs to know the "
        f"{counted(found.picked_by.count(BY_CHANCE), 'row')} picked by chance."
    )
