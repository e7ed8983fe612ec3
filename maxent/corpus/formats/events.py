"""Event files, as OpenNLP and Zhang Le's toolkit take them: a label, then predicates, on each line."""

import re
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from maxent.corpus.files import DataFile
from maxent.corpus.formats import Format
from maxent.corpus.labelled_lines import Tokens, filled_lines, split_first
from maxent.corpus.options import Reading
from maxent.corpus.tables import NUMBER

_EXPECTED = "A predicate's value must be a finite number."
# In OpenNLP a value follows an equals sign, so t=10:30 is one name and not the name t=10 with the value 30.
_CLOCK = r"=[0-9]+(?::[0-9]+)+$"


def _all_valued(file: DataFile) -> bool:
    """Whether the file starts as Zhang Le's real-valued ones do. Elsewhere, time=10:30 is just a name."""
    predicates = [token for line in file.head[:1] for token in line.split()[1:]]
    valued = all(re.fullmatch(f".+:{NUMBER}", token) for token in predicates)
    return valued and not all(re.search(_CLOCK, token) for token in predicates)


def read(file: DataFile, reading: Reading, marks: str) -> Iterator[pa.Table]:
    strict = not marks and _all_valued(file)
    if strict:
        marks = ":"
        file.note("Predicates are read as name:value.")
    for numbers, lines in filled_lines(file):
        labels, rests = split_first(lines)
        tokens = Tokens.of(file.name, numbers, rests)
        if strict:
            advice = "The first line has name:value throughout. If values are optional, use --format real-events."
            tokens.require(tokens.matching(f".:{NUMBER}$"), advice)
        names, values = tokens.tokens, np.ones(len(tokens.rows))
        if marks:
            names, values = tokens.valued(marks, _EXPECTED, None if strict else _CLOCK)
        yield pa.table({"label": labels, "features": tokens.features(names, values)})


FORMATS = (
    Format("events", partial(read, marks=""), (".events",), reads_anything=True),
    Format("real-events", partial(read, marks=":="), reads_anything=True),
)
