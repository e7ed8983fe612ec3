"""The formats that can be written. A file here that registers one is found without being listed."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import IO

import pyarrow as pa

from maxent._util.registry import Registry

Write = Callable[[pa.Table], None]


@dataclass(frozen=True)
class Output:
    name: str
    open: Callable[[IO[bytes], pa.Schema, str], AbstractContextManager[Write]]
    """Given a stream, the first table's schema and a name for messages, yields the function that writes a table."""
    suffixes: tuple[str, ...]
    runs_formulas: bool = False
    """Whether a spreadsheet that opens the file takes text such as =1+1 for a formula."""
    fixed_columns: bool = True
    """Whether every table must have the columns of the first."""
    compressed: bool = False
    """Whether the format compresses itself, so that its readers would not take it inside a .gz."""


OUTPUTS = Registry[Output](__name__)
