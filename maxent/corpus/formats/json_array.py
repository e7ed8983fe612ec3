"""JSON: one document, with its rows in an array or in another shape that `json_rows` knows."""

import re
from collections.abc import Iterator

import pyarrow as pa

from maxent.corpus.files import DataFile
from maxent.corpus.formats import Format, json_lines
from maxent.corpus.json_rows import OPTIONS, tables_in
from maxent.corpus.options import Reading
from maxent.corpus.records import parse_json


def read(file: DataFile, reading: Reading) -> Iterator[pa.Table]:
    # JSON Lines is often saved as .json.
    if not file.head or (len(file.head) > 1 and json_lines.first_row(file)):
        return json_lines.read(file, reading)
    return tables_in(parse_json(file.text(), file.name), file, reading)


def recognises(file: DataFile, reading: Reading) -> bool:
    return bool(re.match(rb'\s*(\[\s*[\[{]\s*"|\{\s*[\r\n]\s*")', file.first.data[:200]))


FORMATS = (Format("json", read, (".json",), OPTIONS, recognises),)
