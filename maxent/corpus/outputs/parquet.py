"""Parquet. Columns keep their types."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import pyarrow as pa

from maxent.corpus.outputs.writer import OUTPUTS, Output, Write
from maxent.corpus.tables.json_cells import unmarked
from maxent.errors import MaxentError


@contextmanager
def _open(stream: IO[bytes], schema: pa.Schema, name: str) -> Iterator[Write]:
    import pyarrow.parquet

    plain = pa.schema(field.remove_metadata().with_nullable(True) for field in schema)

    def write(table: pa.Table) -> None:
        try:
            writer.write_table(unmarked(table).cast(plain))
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            raise MaxentError(f"{name}: a column changes its type part of the way: {error}. Write .jsonl.") from error

    with pyarrow.parquet.ParquetWriter(stream, plain) as writer:
        yield write


OUTPUTS.register(Output("parquet", _open, (".parquet", ".pq"), compressed=True))
