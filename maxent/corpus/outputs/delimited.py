"""CSV and TSV, with quotes only where they are needed. pyarrow's writer would put them around every string."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from maxent.corpus.outputs.writer import OUTPUTS, Output, Write


def _quoted(column: pa.ChunkedArray, pattern: str) -> pa.ChunkedArray:
    needed = pc.match_substring_regex(column, pattern)
    if not pc.any(needed).as_py():
        return column
    return pc.if_else(
        needed, pc.binary_join_element_wise('"', pc.replace_substring(column, '"', '""'), '"', ""), column
    )


@contextmanager
def _open(stream: IO[bytes], schema: pa.Schema, name: str, separator: str) -> Iterator[Write]:
    # Without quotes, a row of one empty cell would be an empty line, which most readers skip.
    pattern = f'["\r\n{separator}]' + ("|^$" if len(schema) == 1 else "")

    def write(table: pa.Table) -> None:
        lines = pc.binary_join_element_wise(*(_quoted(column, pattern) for column in table.columns), separator)
        stream.write(b"\n".join([*lines.cast(pa.binary()).to_numpy(), b""]))

    write(pa.table([[column] for column in schema.names], schema.names))
    yield write


OUTPUTS.register(Output("csv", partial(_open, separator=","), (".csv",), runs_formulas=True))
OUTPUTS.register(Output("tsv", partial(_open, separator="\t"), (".tsv", ".tab"), runs_formulas=True))
