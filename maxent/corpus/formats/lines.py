"""Formats with a row on each line and no header: plain text, a label first, fastText, events and LIBSVM."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from string import whitespace
from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from maxent.corpus.files import DataFile
from maxent.corpus.formats import FORMATS, Format
from maxent.corpus.options import Reading
from maxent.corpus.tables.arrow import NUMBER, table_of_columns
from maxent.corpus.tables.records import column_of
from maxent.errors import MaxentError, clipped, warn_skipped

_SPACES = re.compile(r"\s+", re.ASCII)
# fastText splits words at ASCII white space alone, so a label may hold a no-break or an ideographic space.
_LABEL = re.compile(r"(?<!\S)__label__(\S*)\s*", re.ASCII)
_EXPECTED_EVENT = "A predicate's value must be a finite number."
# In OpenNLP a value follows an equals sign, so t=10:30 is one name and not the name t=10 with the value 30.
_CLOCK = r"=[0-9]+(?::[0-9]+)+$"
_EXPECTED = "Expected index:value, such as 3:0.5, with a finite value."
_ROW = re.compile(r"\s*[-+\d.,]+(\s+(qid|\d+):\S+)+\s*")
_COMMENT = re.compile("#")
# A name may hold the mark, as C#:1 and #sale:1 do.
_COMMENT_AMONG_NAMES = re.compile(rf"^#|(?<!\S)#(?!\S*:{NUMBER}(?!\S))")
_NAMED_PAIR = re.compile(rf"(?!(?:qid|\d+):).+:{NUMBER}")


def filled_lines(file: DataFile, comment: re.Pattern[str] | None = None) -> Iterator[tuple[list[int], list[str]]]:
    """Yield, for each chunk, the numbers and contents of the lines that hold more than spaces or a comment."""
    empty = 0
    for chunk in file.chunks():
        numbers, lines = [], []
        for number, line in enumerate(map(bytes.decode, chunk.data.splitlines()), chunk.line):
            content = (comment.split(line, 1)[0] if comment and "#" in line else line).strip(whitespace)
            if content.strip():
                numbers.append(number)
                lines.append(content)
            empty += not line.strip()
        if lines:
            yield numbers, lines
    warn_skipped(file.name, empty, "empty line")


def with_labels(name: str, column: pa.Array, labels: Sequence[Sequence[str]], source: str) -> pa.Table:
    """Return a table of labels and one other column. A row's label cell is a JSON list if the row has several."""
    cells = [row if len(row) > 1 else row[0] if row else None for row in labels]
    return table_of_columns([column_of("label", cells, source), (pa.field(name, column.type), column)])


@dataclass(frozen=True)
class LineTokens:
    """The tokens of a chunk's lines, end to end, each of which is a feature."""

    source: str
    lines: Sequence[int]
    tokens: pa.Array
    rows: NDArray[np.int64]

    @classmethod
    def of(cls, source: str, lines: Sequence[int], texts: Sequence[str]) -> "LineTokens":
        """Split some lines at ASCII white space. `lines` are their numbers in the file."""
        split = pc.ascii_split_whitespace(pa.array(texts, pa.string()))
        every = cls(source, lines, split.flatten(), pc.list_parent_indices(split).to_numpy())
        return every.without("^$")

    def without(self, pattern: str) -> "LineTokens":
        """Leave out the tokens that match a regular expression."""
        keep = ~self.matching(pattern)
        return LineTokens(self.source, self.lines, self.tokens.filter(keep), self.rows[keep])

    def matching(self, pattern: str) -> NDArray[np.bool_]:
        """Mark the tokens that match a regular expression."""
        return np.asarray(pc.match_substring_regex(self.tokens, pattern))

    def require(self, valid: NDArray[np.bool_], expected: str) -> None:
        """Refuse the first token that is not marked as valid, saying what was expected."""
        if not valid.all():
            self._refuse(int(np.argmin(valid)), expected)

    def _refuse(self, position: int, expected: str) -> NoReturn:
        token = clipped(self.tokens[position].as_py())
        raise MaxentError(f"{self.source}:{self.lines[self.rows[position]]}: cannot read '{token}'. {expected}")

    def valued(self, marks: str, expected: str, names: str | None = None) -> tuple[pa.Array, NDArray[np.float64]]:
        """Return each token's name and value: the number after its last mark, or 1 if no number ends it.

        A token that matches the pattern `names` is a name as a whole.
        """
        self.require(~self.matching(f"(?i)[{marks}][+-]?(nan|inf|infinity)$"), expected)
        valued = self.tokens if names is None else pc.if_else(self.matching(names), "", self.tokens)
        stems, numbers = pc.extract_regex(valued, f"^(?P<name>.+)[{marks}](?P<value>{NUMBER})$").flatten()
        values = pc.utf8_ltrim(numbers, "+").cast(pa.float64()).fill_null(1.0).to_numpy()
        self.require(np.isfinite(values), expected)
        return pc.coalesce(stems, self.tokens), values

    def features(self, names: pa.Array, values: NDArray[np.float64], if_repeated: str | None = None) -> pa.Array:
        """Return a map from name to value for each line. Repeats add up, unless there is a message to refuse them
        with."""
        coded = names.dictionary_encode()
        pairs = self.rows * len(coded.dictionary) + coded.indices.to_numpy()
        _, firsts, groups = np.unique(pairs, return_index=True, return_inverse=True)
        is_first = firsts[groups] == np.arange(len(pairs))
        if if_repeated:
            self.require(is_first, if_repeated)
        totals = np.bincount(groups, values)[groups].astype(np.float64)
        self.require(np.isfinite(totals), "The values under this name add up to too large a number.")
        offsets = np.searchsorted(self.rows[is_first], np.arange(len(self.lines) + 1)).astype(np.int32)
        return pa.MapArray.from_arrays(offsets, names.filter(is_first), pa.array(totals[is_first]))


def split_first(lines: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return each line's first word, which ends at ASCII white space, and the rest of it."""
    parts = [_SPACES.split(line, 1) for line in lines]
    return [part[0] for part in parts], ["".join(part[1:]) for part in parts]


def read_plain(file: DataFile, reading: Reading) -> Iterator[pa.Table]:
    """Read plain lines: one text a line, blank or not."""
    for chunk in file.chunks():
        # Bytes split at \n and \r alone. A string would also split at U+0085 and U+2028, which are text here.
        yield pa.table({"text": pa.array(chunk.data.splitlines(), pa.string())})


FORMATS.register(Format("lines", read_plain))


def read_label_first(file: DataFile, reading: Reading) -> Iterator[pa.Table]:
    """Read a label, a space and the text, on each line."""
    for _, lines in filled_lines(file):
        parts = [line.strip().split(None, 1) for line in lines]
        labels, texts = [part[0] for part in parts], ["".join(part[1:]) for part in parts]
        yield pa.table({"label": labels, "text": pa.array(texts, pa.string())})


FORMATS.register(Format("label-first", read_label_first, reads_anything=True))


def read_fasttext(file: DataFile, reading: Reading) -> Iterator[pa.Table]:
    """Read fastText: a text a line, in which every word that starts with __label__ is a label."""
    for _, lines in filled_lines(file):
        parts = [_LABEL.split(line) for line in lines]
        texts = pa.array(["".join(part[::2]).strip() for part in parts], pa.string())
        yield with_labels("text", texts, [part[1::2] for part in parts], file.name)


def is_fasttext(file: DataFile, reading: Reading) -> bool:
    """Return whether most of a file's first lines have a fastText label."""
    return sum(bool(_LABEL.search(line)) for line in file.head) > len(file.head) / 2


FORMATS.register(Format("fasttext", read_fasttext, (".ft",), recognises=is_fasttext))


def _all_valued(file: DataFile) -> bool:
    """Return whether the file starts as Zhang Le's real-valued ones do. Elsewhere, time=10:30 is just a name."""
    predicates = [token for line in file.head[:1] for token in line.split()[1:]]
    valued = all(re.fullmatch(f".+:{NUMBER}", token) for token in predicates)
    return valued and not all(re.search(_CLOCK, token) for token in predicates)


def read_events(file: DataFile, reading: Reading, marks: str) -> Iterator[pa.Table]:
    """Read event files, as OpenNLP and Zhang Le's toolkit take them: a label, then predicates, on each line."""
    strict = not marks and _all_valued(file)
    if strict:
        marks = ":"
        file.note("Predicates are read as name:value.")
    for numbers, lines in filled_lines(file):
        labels, rests = split_first(lines)
        tokens = LineTokens.of(file.name, numbers, rests)
        if strict:
            advice = "The first line has name:value throughout. If values are optional, use --format real-events."
            tokens.require(tokens.matching(f".:{NUMBER}$"), advice)
        names, values = tokens.tokens, np.ones(len(tokens.rows))
        if marks:
            names, values = tokens.valued(marks, _EXPECTED_EVENT, None if strict else _CLOCK)
        yield pa.table({"label": labels, "features": tokens.features(names, values)})


FORMATS.register(Format("events", partial(read_events, marks=""), (".events",), reads_anything=True))
FORMATS.register(Format("real-events", partial(read_events, marks=":="), reads_anything=True))


@lru_cache(2**14)
def _label(typed: str) -> str:
    """Return the one spelling of a label. The format's labels are numbers, so +1, 1 and 1.0 are the same."""
    if re.fullmatch(r"[+-]?[0-9]{1,99}", typed):
        return str(int(typed))
    return repr(float(typed) + 0.0).removesuffix(".0") if re.fullmatch(NUMBER, typed) else typed


def _has_names(file: DataFile) -> bool:
    """Return whether the first pairs in the file have names. If they have indices, a name further on is a fault."""
    pairs = next(filter(None, (_COMMENT_AMONG_NAMES.split(line)[0].split()[1:] for line in file.head)), [])
    return any(map(_NAMED_PAIR.fullmatch, pairs))


def read_libsvm(file: DataFile, reading: Reading) -> Iterator[pa.Table]:
    """Read LIBSVM and SVMlight: labels, then index:value pairs, on each line. An index may be a name."""
    named = _has_names(file)
    for numbers, lines in filled_lines(file, _COMMENT_AMONG_NAMES if named else _COMMENT):
        firsts, rests = split_first(lines)
        # A row with no label starts with its first pair.
        labels = [[] if ":" in first else list(map(_label, first.split(","))) for first in firsts]
        pairs = [rest if found else line for found, rest, line in zip(labels, rests, lines, strict=True)]
        tokens = LineTokens.of(file.name, numbers, pairs).without(r"^qid:\d+$")
        tokens.require(tokens.matching(f".:{NUMBER}$" if named else rf"^\d+:{NUMBER}$"), _EXPECTED)
        names, values = tokens.valued(":", _EXPECTED)
        if named:
            features = tokens.features(names, values)
        else:
            indices = pc.utf8_lpad(pc.utf8_ltrim(names, "0"), 1, "0")
            features = tokens.features(indices, values, "Give each index once in a row.")
        yield with_labels("features", features, labels, file.name)


def is_libsvm(file: DataFile, reading: Reading) -> bool:
    """Return whether a file starts as LIBSVM's format does."""
    rows = [row for line in file.head if len((row := line.partition("#")[0]).split()) > 1]
    return sum(bool(_ROW.fullmatch(row)) for row in rows) > len(rows) / 2


FORMATS.register(Format("libsvm", read_libsvm, (".libsvm", ".svm", ".svmlight"), recognises=is_libsvm))
