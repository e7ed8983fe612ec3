"""Parquet. Columns keep their types."""

from collections.abc import Iterator

import pyarrow as pa

from maxent import limits
from maxent.corpus.files import DataFile, unpacks_too_large
from maxent.corpus.formats import Format
from maxent.corpus.frames import without_views
from maxent.corpus.options import Reading
from maxent.corpus.tables import BATCH_BYTES, BATCH_ROWS
from maxent.errors import MaxentError


def read(file: DataFile, reading: Reading) -> Iterator[pa.Table]:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(file.path, buffer_size=2**20, pre_buffer=False) as parquet:
            about = parquet.metadata
            size = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
            if size > limits.UNPACKED_BYTES + file.path.stat().st_size * 10:
                raise unpacks_too_large(file.name)
            yield without_views(parquet.schema_arrow.empty_table())
            for batch in parquet.iter_batches(max(1, min(BATCH_ROWS, about.num_rows * BATCH_BYTES // (size + 1)))):
                batch.validate(full=True)
                yield without_views(pa.Table.from_batches([batch]))
    except (pa.ArrowException, OSError) as error:
        raise MaxentError(f"{file.name}: cannot read it as Parquet: {error} Check that it is whole.") from error


FORMATS = (Format("parquet", read, (".parquet", ".pq"), options=()),)
