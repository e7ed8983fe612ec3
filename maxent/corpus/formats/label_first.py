"""A label, a space and the text, on each line."""

from collections.abc import Iterator

import pyarrow as pa

from maxent.corpus.files import DataFile
from maxent.corpus.formats import Format
from maxent.corpus.labelled_lines import filled_lines
from maxent.corpus.options import Reading


def read(file: DataFile, reading: Reading) -> Iterator[pa.Table]:
    for _, lines in filled_lines(file):
        parts = [line.strip().split(None, 1) for line in lines]
        labels, texts = [part[0] for part in parts], ["".join(part[1:]) for part in parts]
        yield pa.table({"label": labels, "text": pa.array(texts, pa.string())})


FORMATS = (Format("label-first", read, reads_anything=True),)
