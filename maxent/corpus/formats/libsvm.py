"""LIBSVM and SVMlight: labels, then index:value pairs, on each line."""

import re
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from maxent.corpus.files import DataFile
from maxent.corpus.formats import Format
from maxent.corpus.labelled_lines import Tokens, filled_lines, split_first, with_labels
from maxent.corpus.options import Reading
from maxent.corpus.tables import NUMBER

_EXPECTED = "Expected index:value, such as 3:0.5, with a finite value."
_ROW = re.compile(r"\s*[-+\d.,]+(\s+(qid|\d+):\S+)+\s*")


def read(file: DataFile, reading: Reading) -> Iterator[pa.Table]:
    for numbers, lines in filled_lines(file, comment="#"):
        firsts, rests = split_first(lines)
        # A row with no label starts with its first pair.
        labels = [[] if ":" in first else first.split(",") for first in firsts]
        pairs = [rest if found else line for found, rest, line in zip(labels, rests, lines, strict=True)]
        tokens = Tokens.of(file.name, numbers, pairs).without(r"^qid:\d+$")
        tokens.require(tokens.matching(rf"^\d+:{NUMBER}$"), _EXPECTED)
        indices, values = tokens.valued(":", _EXPECTED)
        names = pc.utf8_lpad(pc.utf8_ltrim(indices, "0"), 1, "0")
        yield with_labels(
            "features", tokens.features(names, values, "Give each index once in a row."), labels, file.name
        )


def recognises(file: DataFile, reading: Reading) -> bool:
    rows = [row for line in file.head if len((row := line.partition("#")[0]).split()) > 1]
    return sum(bool(_ROW.fullmatch(row)) for row in rows) > len(rows) / 2


FORMATS = (Format("libsvm", read, (".libsvm", ".svm", ".svmlight"), recognises=recognises),)
