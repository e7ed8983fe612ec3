"""Weka's ARFF, dense or sparse. Each attribute is a column, and a missing value (?) an empty cell."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa

from maxent.corpus.files import DataFile
from maxent.corpus.formats import FORMATS, Format
from maxent.corpus.formats.grid import table_of
from maxent.corpus.options import Reading
from maxent.corpus.tables.arrow import BATCH_BYTES, QUOTED
from maxent.errors import MaxentError, clipped

_VALUE = rf"""\s*+(?:{QUOTED}|[^\s,{{}}'"]++)\s*+"""
_ATTRIBUTE = re.compile(
    rf"@attribute\s+({QUOTED}|[^\s{{]+)\s*+(?:(\{{{_VALUE}(?:,{_VALUE})*+\}})|(?:string|numeric|real|integer|date)\b)",
    re.IGNORECASE,
)
_CELLS_AT_ONCE = 2**18


@dataclass
class _Lines:
    """A file's lines as liac-arff takes them, and how far it has read."""

    file: DataFile
    number: int = 0
    size: int = 0
    last: str = ""

    def __iter__(self) -> Iterator[str]:
        for chunk in self.file.chunks():
            for number, data in enumerate(chunk.data.splitlines(), chunk.line):
                self.number, self.last, self.size = number, data.decode().strip(), self.size + len(data)
                yield self._declaration() if self.last.startswith("@") else self.last

    def _declaration(self) -> str:
        """Make every type but a list of values a string, since the library knows no dates and would convert numbers."""
        if found := _ATTRIBUTE.match(self.last):
            return f"@attribute {found[1]} {found[2] or 'string'}"
        if self.last.lower().startswith("@attribute"):
            raise self.error("This is not a numeric, string, date or nominal attribute.")
        return "@relation data" if self.last.lower().startswith("@relation") else self.last

    def error(self, problem: str) -> MaxentError:
        return MaxentError(
            f"{self.file.name}:{self.number}: cannot read '{clipped(self.last)}' as ARFF. {problem} Mend the line, "
            "and put quotes around values that hold spaces or commas."
        )


def read(file: DataFile, reading: Reading) -> Iterator[pa.Table]:
    """Read an ARFF file."""
    import arff

    lines = _Lines(file)
    try:
        content = arff.load(lines, return_type=arff.DENSE_GEN)
        names, rows = [name for name, _ in content["attributes"]], []
        for row in content["data"]:
            rows.append(row)
            if len(rows) * len(names) >= _CELLS_AT_ONCE or lines.size >= BATCH_BYTES:
                yield table_of(rows, names)
                rows, lines.size = [], 0
        yield table_of(rows, names)
    except arff.BadNominalValue as error:
        raise lines.error("A value is not among those that its attribute lists.") from error
    except (arff.ArffException, ValueError, csv.Error) as error:
        raise lines.error("Expected @relation, each @attribute, @data, and then a value for each attribute.") from error


def recognises(file: DataFile, reading: Reading) -> bool:
    """Return whether a file starts as ARFF does."""
    first = next((line for line in map(str.lstrip, file.head) if not line.startswith("%")), "")
    return first.lower().startswith("@relation")


FORMATS.register(Format("arff", read, (".arff",), recognises=recognises))
