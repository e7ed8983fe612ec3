"""The columns that `maxent predict` adds to its input."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from maxent._util import progress
from maxent.classifier.predictions import OK, Predictions
from maxent.cli.console import inert, note
from maxent.cli.inputs import label_column_of, text_columns, with_model_paths
from maxent.corpus.marks import FILLED
from maxent.corpus.options import Reading, as_names, separator_of_labels
from maxent.corpus.outputs.writer import as_strings
from maxent.corpus.tables.arrow import folded_name, is_text, notes_of, with_columns
from maxent.corpus.tables.columns import find_column
from maxent.corpus.tables.json_cells import encoded, holds_json, values_of
from maxent.corpus.tables.nested import with_paths
from maxent.data.documents import Documents
from maxent.errors import MaxentError
from maxent.labels import clean_label
from maxent.model.model import Model

_PROBABILITIES_AT_ONCE = 2**22


@dataclass
class PredictionColumns:
    """The columns that a model adds to each row of `maxent predict`'s input."""

    model: Model
    reading: Reading
    source: str
    top: int | None
    fill: bool = False
    """Whether the answers go into the blank cells of the label column, and not into a column of their own."""
    doubts: Counter[str] = field(default_factory=Counter)
    """How many rows so far have each status other than ok."""
    filled: int = 0
    """How many blank labels have been filled so far."""

    def __post_init__(self) -> None:
        if self.reading.label_separator is not None and not self.model.multilabel:
            raise MaxentError("This model gives one label a row, so --label-separator does not apply. Leave it out.")

    def added_to(self, tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
        """Yield every row, in order, with its answer. The first table settles which columns are the text."""
        text, label, done, told = None, "", 0, set[str]()
        step = max(_PROBABILITIES_AT_ONCE // len(self.model.labels), 1)
        for table in tables:
            if text is None:
                wider = with_model_paths(self.model, table, self.reading, self.source)
                for name in as_names(self.reading.label):
                    find_column(wider, name, self.source, "--label")
                text = text_columns(self.model, wider, self.reading, self.source)
                label = label_column_of(self.model, table, self.reading, self.source) if self.fill else ""
            for start in range(0, len(table) or 1, step):
                rows = table.slice(start, step)
                with progress.listening(None):
                    predictions = self.model.decide(self._documents(rows, text, done))
                answers, statuses = self._columns(predictions), predictions.status
                if self.fill:
                    rows, answers = self._filled(rows, label, answers)
                    statuses = answers["status"].drop_null().to_pylist()
                    self.filled += len(statuses)
                self.doubts.update(status for status in statuses if status != OK)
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
        labels = pa.array(self.model.labels)
        if self.model.multilabel:
            predicted = label_cells(self.model, predictions.labels, self.reading)
        else:
            predicted = labels.take(predictions.chosen.y)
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

    def _filled(self, rows: pa.Table, label: str, answers: dict[str, Any]) -> tuple[pa.Table, dict[str, Any]]:
        """Return rows with their blank labels filled, and the answers' columns, which are empty in the other rows."""
        predicted = answers.pop("predicted")
        if label not in rows.column_names:
            rows = rows.append_column(label, pa.nulls(len(rows)))
        is_blank = pa.array([clean_label(cell) is None for cell in values_of(rows, label)], pa.bool_())
        rows = _written(rows, label, is_blank, predicted, self.source)
        # The marks of an earlier filling stay, since its guesses do.
        mark = next((name for name in rows.column_names if folded_name(name) == FILLED), FILLED)
        if mark not in rows.column_names:
            rows = rows.append_column(rows.field(label).with_name(mark), pa.nulls(len(rows), rows[label].type))
        blanked = {name: pc.if_else(is_blank, column, None) for name, column in answers.items()}
        return _written(rows, mark, is_blank, predicted, self.source), blanked


def _written(table: pa.Table, name: str, where: pa.Array, labels: pa.Array, source: str) -> pa.Table:
    """Return a table with labels in some cells of a column, in the form that its other cells have."""
    field, column = table.field(name), table[name]
    if pa.types.is_null(field.type) or pa.types.is_dictionary(field.type):
        field = field.with_type(labels.type if pa.types.is_null(field.type) else field.type.value_type)
    try:
        if holds_json(field):
            labels = pa.array(list(map(encoded, labels.to_pylist())), pa.string())
        elif is_text(field.type):
            field, labels = field.with_type(pa.string()), as_strings(pa.chunked_array([labels]))
        column = pc.if_else(where, labels.cast(field.type), column.cast(field.type))
    except pa.ArrowException:
        raise MaxentError(f"{source}: column '{name}' holds {field.type}, which the model's labels are not.") from None
    return table.set_column(table.column_names.index(name), field, column)


def label_cells(model: Model, labels: list[Any], reading: Reading) -> pa.Array:
    """Return a model's answers as a column. Several labels are a list, or joined by the separator that was named."""
    kind, separator = pa.array(model.labels).type, separator_of_labels(reading)
    if model.multilabel and separator is not None:
        return pa.array([separator.join(map(str, row)) for row in labels], pa.string())
    return pa.array(labels, pa.list_(kind) if model.multilabel else kind)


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
