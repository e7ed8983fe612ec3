"""What the formats with a labelled row on each line have in common."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from string import whitespace
from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from maxent.corpus.files import DataFile
from maxent.corpus.messages import clipped, warn_skipped
from maxent.corpus.records import column_of
from maxent.corpus.tables import NUMBER, table_of_columns
from maxent.errors import MaxentError

_SPACES = re.compile(r"\s+", re.ASCII)


def filled_lines(file: DataFile, comment: re.Pattern[str] | None = None) -> Iterator[tuple[list[int], list[str]]]:
    """For each block, the numbers and contents of the lines that hold more than spaces or a comment."""
    empty = 0
    for block in file.blocks():
        numbers, lines = [], []
        for number, line in enumerate(map(bytes.decode, block.data.splitlines()), block.line):
            content = (comment.split(line, 1)[0] if comment and "#" in line else line).strip(whitespace)
            if content.strip():
                numbers.append(number)
                lines.append(content)
            empty += not line.strip()
        if lines:
            yield numbers, lines
    warn_skipped(file.name, empty, "empty line")


def with_labels(name: str, column: pa.Array, labels: Sequence[Sequence[str]], source: str) -> pa.Table:
    """A table of labels and one other column. A row's label cell is a JSON list if the row has several."""
    cells = [row if len(row) > 1 else row[0] if row else None for row in labels]
    return table_of_columns([column_of("label", cells, source), (pa.field(name, column.type), column)])


@dataclass(frozen=True)
class Tokens:
    """The tokens of a block's lines, end to end, each of which is a feature."""

    source: str
    lines: Sequence[int]
    tokens: pa.Array
    rows: NDArray[np.int64]

    @classmethod
    def of(cls, source: str, lines: Sequence[int], texts: Sequence[str]) -> "Tokens":
        split = pc.ascii_split_whitespace(pa.array(texts, pa.string()))
        every = cls(source, lines, split.flatten(), pc.list_parent_indices(split).to_numpy())
        return every.without("^$")

    def without(self, pattern: str) -> "Tokens":
        keep = ~self.matching(pattern)
        return Tokens(self.source, self.lines, self.tokens.filter(keep), self.rows[keep])

    def matching(self, pattern: str) -> NDArray[np.bool_]:
        return np.asarray(pc.match_substring_regex(self.tokens, pattern))

    def require(self, valid: NDArray[np.bool_], expected: str) -> None:
        if not valid.all():
            self._refuse(int(np.argmin(valid)), expected)

    def _refuse(self, position: int, expected: str) -> NoReturn:
        token = clipped(self.tokens[position].as_py())
        raise MaxentError(f"{self.source}:{self.lines[self.rows[position]]}: cannot read '{token}'. {expected}")

    def valued(self, marks: str, expected: str, names: str | None = None) -> tuple[pa.Array, NDArray[np.float64]]:
        """Each token's name and value: the number after its last mark, or 1 if no number ends it.

        A token that matches the pattern `names` is a name as a whole.
        """
        self.require(~self.matching(f"(?i)[{marks}][+-]?(nan|inf|infinity)$"), expected)
        valued = self.tokens if names is None else pc.if_else(self.matching(names), "", self.tokens)
        stems, numbers = pc.extract_regex(valued, f"^(?P<name>.+)[{marks}](?P<value>{NUMBER})$").flatten()
        values = pc.utf8_ltrim(numbers, "+").cast(pa.float64()).fill_null(1.0).to_numpy()
        self.require(np.isfinite(values), expected)
        return pc.coalesce(stems, self.tokens), values

    def features(self, names: pa.Array, values: NDArray[np.float64], if_repeated: str | None = None) -> pa.Array:
        """A map from name to value for each line. Repeats add up, unless there is a message to refuse them with."""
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
    """Each line's first word, which ends at ASCII white space, and the rest of it."""
    parts = [_SPACES.split(line, 1) for line in lines]
    return [part[0] for part in parts], ["".join(part[1:]) for part in parts]
