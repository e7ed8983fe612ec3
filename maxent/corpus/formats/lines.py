"""Plain lines: one text a line, blank or not."""

from collections.abc import Iterator

import pyarrow as pa

from maxent.corpus.files import DataFile
from maxent.corpus.formats import Format
from maxent.corpus.options import Reading


def read(file: DataFile, reading: Reading) -> Iterator[pa.Table]:
    for block in file.blocks():
        # Bytes split at \n and \r alone. A string would also split at U+0085 and U+2028, which are text here.
        yield pa.table({"text": pa.array(block.data.splitlines(), pa.string())})


FORMATS = (Format("lines", read),)
