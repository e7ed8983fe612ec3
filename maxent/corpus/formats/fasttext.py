"""fastText: a text a line, in which every word that starts with __label__ is a label."""

import re
from collections.abc import Iterator

import pyarrow as pa

from maxent.corpus.files import DataFile
from maxent.corpus.formats import Format
from maxent.corpus.labelled_lines import filled_lines, with_labels
from maxent.corpus.options import Reading

# fastText splits words at ASCII white space alone, so a label may hold a no-break or an ideographic space.
_LABEL = re.compile(r"(?<!\S)__label__(\S*)\s*", re.ASCII)


def read(file: DataFile, reading: Reading) -> Iterator[pa.Table]:
    for _, lines in filled_lines(file):
        parts = [_LABEL.split(line) for line in lines]
        texts = pa.array(["".join(part[::2]).strip() for part in parts], pa.string())
        yield with_labels("text", texts, [part[1::2] for part in parts], file.name)


def recognises(file: DataFile, reading: Reading) -> bool:
    return sum(bool(_LABEL.search(line)) for line in file.head) > len(file.head) / 2


FORMATS = (Format("fasttext", read, (".ft",), recognises=recognises),)
