"""The Markdown of Rasa 1 and 2: a heading such as `## intent:greet` above each list of examples."""

import re
from collections.abc import Iterator

import pyarrow as pa

from maxent.corpus.files import DataFile
from maxent.corpus.formats import FORMATS, Format
from maxent.corpus.options import Reading
from maxent.corpus.tables.records import table_of_records
from maxent.corpus.tools.rasa import bulleted, example


def read(file: DataFile, reading: Reading) -> Iterator[pa.Table]:
    """Read the examples under each intent's heading."""
    text = re.sub(r"<!--.*?(?:-->|\Z)", "", file.text(), flags=re.DOTALL)
    rows = []
    for section in re.split(r"(?:^|[\r\n])[ \t]*##", text)[1:]:
        heading, *lines = re.split("[\r\n]", section)
        kind, _, intent = heading.partition(":")
        if kind.strip().lower() == "intent":
            rows += [example(line, intent.strip()) for line in bulleted(lines, file.name)]
    yield table_of_records(rows, file.name)


def recognises(file: DataFile, reading: Reading) -> bool:
    """Return whether a file has the headings of Rasa's Markdown."""
    return any(re.match(r"\s*##\s*intent:", line, re.IGNORECASE) for line in file.head)


FORMATS.register(Format("rasa-markdown", read, recognises=recognises))
