"""YAML: Rasa's training data, or rows in any shape that JSON may have. Every scalar stays as it was typed."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from maxent import limits
from maxent.corpus.files import DataFile
from maxent.corpus.formats import FORMATS, Format
from maxent.corpus.formats.json import OPTIONS, tables_in
from maxent.corpus.options import Reading


def _builtin(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _builtin(item) for key, item in value.items()}
    return list(map(_builtin, value)) if isinstance(value, list) else value and str(value)


def read(file: DataFile, reading: Reading) -> Iterator[pa.Table]:
    """Read the rows of a YAML document."""
    from maxent.config.yaml_file import parse_yaml

    content = file.text().encode()
    # Only aliases can make more values than there are bytes.
    document = parse_yaml(content, file.name, max(len(content), limits.YAML_NODES)).data
    return tables_in(_builtin(document), file, reading)


def recognises(file: DataFile, reading: Reading) -> bool:
    """Return whether a file starts as YAML data does."""
    return any(line.rstrip() == "nlu:" for line in file.head[:20])


FORMATS.register(Format("yaml", read, (".yml", ".yaml"), OPTIONS, recognises))
