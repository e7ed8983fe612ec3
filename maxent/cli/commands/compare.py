"""`maxent compare`."""

from pathlib import Path
from typing import Annotated

import typer

from maxent.cli.console import note, say, say_json, say_table, shortened
from maxent.cli.inputs import corpus_for
from maxent.cli.options import AsJson, Data, Plugins, Raw
from maxent.cli.outputs import check_output, table_of
from maxent.corpus.options import Reading, ReadingFor
from maxent.errors import counted

_SHOWN = 10
_COLUMNS = ("row", "change", "a", "b")


def command(
    first: Annotated[Path, typer.Argument(metavar="A", help="A model file, such as the one in use.")],
    second: Annotated[Path, typer.Argument(metavar="B", help="Another, such as its successor.")],
    data: Data,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Save every row that changed, as a table.")
    ] = None,
    as_json: AsJson = False,
    raw: Raw = False,
    plugins: Plugins = None,
    *,
    reading: Reading,
) -> None:
    """Test whether two models differ on labelled data, and show the rows that changed."""
    import numpy as np
    import pyarrow as pa

    import maxent
    from maxent.corpus.outputs.writer import output_for, table_writer
    from maxent.corpus.tables.arrow import beside
    from maxent.labels import as_cell

    if output:
        check_output(output, [first, second, data, plugins], table_of("changed rows", _COLUMNS))
        output_for(output)
    a, b = (maxent.load(path, plugins or []) for path in (first, second))
    corpus = corpus_for(a, data, ReadingFor(**vars(reading), purpose="test"))
    found = maxent.compare(a, b, corpus)
    for sentence in corpus.notes:
        note(sentence)
    if output:
        numbers = np.array([each.row for each in found.changed], np.int64)
        answers = {
            name: pa.array([as_cell(getattr(each, name)) for each in found.changed], pa.string())
            for name in _COLUMNS[1:]
        }
        with table_writer(output, raw=raw) as writer:
            writer.write(beside(pa.table({"row": numbers} | answers), corpus.numbered(numbers)))
        note(f"Wrote {counted(len(numbers), 'row')} to {output}.")
    if as_json:
        say_json(found.to_dict())
        return
    say_table([("a", first), ("b", second)])
    say(f"\n{found}")
    for kind in ("broken", "fixed", "still wrong"):
        if own := [each for each in found.changed if each.change == kind]:
            say(f"\n{kind}" + f": the first {_SHOWN} of {len(own):,}" * (len(own) > _SHOWN))
            rows = [
                (each.row, *map(as_cell, (each.label, each.a, each.b)), shortened(each.text)) for each in own[:_SHOWN]
            ]
            say_table([("row", "label", "a", "b", "text"), *rows], ">", indent=2)
