"""A label, a space and the text, on each line."""

from collections.abc import Iterator

import pyarrow as pa

from maxent.corpus.files import DataFile
from maxent.corpus.formats import Format
from maxent.corpus.labelled_lines import filled_lines, split_first
from maxent.corpus.options import Reading


def read(file: DataFile, reading: Reading) -> Iterator[pa.Table]:
    for _, lines in filled_lines(file):
        labels, texts = split_first(lines)
        yield pa.table({"label": labels, "text": pa.array(texts, pa.string())})


FORMATS = (Format("label-first", read),)
