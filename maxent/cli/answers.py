"""The columns that `maxent predict` adds to its input."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from maxent._util import progress
from maxent.classifier.predictions import OK, Predictions
from maxent.cli.console import inert, note
from maxent.cli.inputs import text_columns, with_model_paths
from maxent.corpus.options import Reading, as_names, separator_of_labels
from maxent.corpus.tables.arrow import folded_name, is_text, notes_of, with_columns
from maxent.corpus.tables.columns import find_column
from maxent.corpus.tables.nested import with_paths
from maxent.data.documents import Documents
from maxent.errors import MaxentError
from maxent.model.model import Model

_PROBABILITIES_AT_ONCE = 2**22


@dataclass
class PredictionColumns:
    """The columns that a model adds to each row of `maxent predict`'s input."""

    model: Model
    reading: Reading
    source: str
    top: int | None
    doubts: Counter[str] = field(default_factory=Counter)
    """How many rows so far have each status other than ok."""

    def __post_init__(self) -> None:
        if self.reading.label_separator is not None and not self.model.multilabel:
            raise MaxentError("This model gives one label a row, so --label-separator does not apply. Leave it out.")

    def added_to(self, tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
        """Yield every row, in order, with its answer. The first table settles which columns are the text."""
        text, done, told = None, 0, set[str]()
        step = max(_PROBABILITIES_AT_ONCE // len(self.model.labels), 1)
        for table in tables:
            if text is None:
                wider = with_model_paths(self.model, table, self.reading, self.source)
                for name in as_names(self.reading.label):
                    find_column(wider, name, self.source, "--label")
                text = text_columns(self.model, wider, self.reading, self.source)
            for start in range(0, len(table) or 1, step):
                rows = table.slice(start, step)
                with progress.listening(None):
                    answers = self._columns(self.model.decide(self._documents(rows, text, done)))
                answered, done = with_columns(rows, answers), done + len(rows)
                renamed = (
                    f"The input has a column '{name}' already, so the new one is '{own}'."
                    for name, own in zip(answers, answered.column_names[rows.num_columns :], strict=True)
                    if name != own
                )
                for sentence in (*notes_of(table), *renamed):
                    if sentence not in told:
                        note(sentence)
                        told.add(sentence)
                yield answered

    def _documents(self, table: pa.Table, text: tuple[str, ...], done: int) -> Documents:
        """Make documents of some rows, with empty cells for keys that a stretch of JSON Lines lacks."""
        table = with_paths(table, (*text, *self.model.columns), self.source)
        present = set(map(folded_name, table.column_names))
        absent = {
            name: pa.nulls(len(table)) for name in (*text, *self.model.columns) if folded_name(name) not in present
        }
        return Documents(with_columns(table, absent), text, np.arange(done + 1, done + len(table) + 1))

    def _columns(self, predictions: Predictions) -> dict[str, Any]:
        labels, separator = pa.array(self.model.labels), separator_of_labels(self.reading)
        if not self.model.multilabel:
            predicted = labels.take(predictions.chosen.y)
        elif separator is None:
            predicted = pa.array(predictions.labels, pa.list_(labels.type))
        else:
            predicted = pa.array([separator.join(map(str, row)) for row in predictions.labels], pa.string())
        self.doubts.update(status for status in predictions.status if status != OK)
        status = pa.array(predictions.status, pa.string())
        columns = {"predicted": predicted, "probability": predictions.probability, "status": status}
        if self.top:
            ranked, probabilities = predictions.table.top(self.top)
            # With one label a row, the first is `predicted` itself.
            for rank in range(0 if self.model.multilabel else 1, ranked.shape[1]):
                ruled_out = probabilities[:, rank] == 0 if self.model.classifier.features.candidates else None
                columns[f"top{rank + 1}_label"] = labels.take(pa.array(ranked[:, rank], mask=ruled_out))
                columns[f"top{rank + 1}_probability"] = pa.array(probabilities[:, rank], mask=ruled_out)
        return columns


def typed_lines(encoding: str | None) -> Iterator[pa.Table]:
    """Yield a table for each line that is typed, so that someone at a terminal gets each answer at once."""
    if encoding:
        raise MaxentError("A terminal has its own encoding, so --encoding does not apply. Leave it out.")
    note("Type one text a line. Ctrl-D ends.")
    for line in sys.stdin.buffer:
        yield pa.table({"text": [line.rstrip(b"\r\n").decode(sys.stdin.encoding, "replace")]})


def inert_cells(table: pa.Table) -> pa.Table:
    """Return the table as a terminal may be shown it."""
    columns = [
        pa.array(_inert_value(column.to_pylist()), column.type)
        if is_text(column.type) or pa.types.is_nested(column.type)
        else column
        for column in table.columns
    ]
    return pa.Table.from_arrays(columns, schema=pa.schema(each.with_name(inert(each.name)) for each in table.schema))


def _inert_value(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(_inert_value, value))
    if isinstance(value, dict):
        return {key: _inert_value(each) for key, each in value.items()}
    return inert(value) if isinstance(value, str) else value
