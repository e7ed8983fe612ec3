"""LIBSVM and SVMlight: labels, then index:value pairs, on each line. Some tools write names for the indices."""

import re
from collections.abc import Iterator
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from maxent.corpus.files import DataFile
from maxent.corpus.formats import Format
from maxent.corpus.labelled_lines import Tokens, filled_lines, split_first, with_labels
from maxent.corpus.options import Reading
from maxent.corpus.tables import NUMBER

_EXPECTED = "Expected index:value, such as 3:0.5, with a finite value."
_ROW = re.compile(r"\s*[-+\d.,]+(\s+(qid|\d+):\S+)+\s*")
_COMMENT = re.compile("#")
# A name may hold the mark, as C#:1 and #sale:1 do.
_COMMENT_AMONG_NAMES = re.compile(rf"^#|(?<!\S)#(?!\S*:{NUMBER}(?!\S))")
_NAMED_PAIR = re.compile(rf"(?!(?:qid|\d+):).+:{NUMBER}")


@lru_cache(2**14)
def _label(typed: str) -> str:
    """The one spelling of a label. The format's labels are numbers, so +1, 1 and 1.0 are the same."""
    if re.fullmatch(r"[+-]?[0-9]{1,99}", typed):
        return str(int(typed))
    return repr(float(typed) + 0.0).removesuffix(".0") if re.fullmatch(NUMBER, typed) else typed


def _has_names(file: DataFile) -> bool:
    """Whether the first pairs in the file have names. If they have indices, a name further on is a fault."""
    pairs = next(filter(None, (_COMMENT_AMONG_NAMES.split(line)[0].split()[1:] for line in file.head)), [])
    return any(map(_NAMED_PAIR.fullmatch, pairs))


def read(file: DataFile, reading: Reading) -> Iterator[pa.Table]:
    named = _has_names(file)
    for numbers, lines in filled_lines(file, _COMMENT_AMONG_NAMES if named else _COMMENT):
        firsts, rests = split_first(lines)
        # A row with no label starts with its first pair.
        labels = [[] if ":" in first else list(map(_label, first.split(","))) for first in firsts]
        pairs = [rest if found else line for found, rest, line in zip(labels, rests, lines, strict=True)]
        tokens = Tokens.of(file.name, numbers, pairs).without(r"^qid:\d+$")
        tokens.require(tokens.matching(f".:{NUMBER}$" if named else rf"^\d+:{NUMBER}$"), _EXPECTED)
        names, values = tokens.valued(":", _EXPECTED)
        if named:
            features = tokens.features(names, values)
        else:
            indices = pc.utf8_lpad(pc.utf8_ltrim(names, "0"), 1, "0")
            features = tokens.features(indices, values, "Give each index once in a row.")
        yield with_labels("features", features, labels, file.name)


def recognises(file: DataFile, reading: Reading) -> bool:
    rows = [row for line in file.head if len((row := line.partition("#")[0]).split()) > 1]
    return sum(bool(_ROW.fullmatch(row)) for row in rows) > len(rows) / 2


FORMATS = (Format("libsvm", read, (".libsvm", ".svm", ".svmlight"), recognises=recognises),)
