"""Prodigy, which records a suggested label or the chosen options, and an answer: accept, reject or ignore."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from maxent.corpus.tables.arrow import folded_name, is_text
from maxent.corpus.tables.json_cells import as_typed, values_of
from maxent.corpus.tables.nested import with_values
from maxent.errors import MaxentError, counted, warn
from maxent.labels import loose_spelling

_ANSWERS = {"accept": "accepted", "reject": "rejected", "ignore": "ignored"}
_SAMPLE_ROWS = 1000


def _words(column: pa.ChunkedArray) -> list[str]:
    cells = column.cast(pa.large_string()).to_pylist()
    words = {cell: loose_spelling(cell or "") for cell in set(cells)}
    return [words[cell] for cell in cells]


def _columns(table: pa.Table) -> dict[str, str]:
    """Return the table's columns by their folded names if Prodigy wrote it, and otherwise none."""
    own = {folded_name(name): name for name in table.column_names}
    if "answer" not in own or not own.keys() & {"label", "accept", "_input_hash"}:
        return {}
    column = table[own["answer"]]
    answers = list(filter(None, _words(column[:_SAMPLE_ROWS]))) if is_text(column.type) else []
    return own if sum(answer in _ANSWERS for answer in answers) > len(answers) / 2 else {}


def label_column(table: pa.Table, source: str) -> str | None:
    """Return the column that holds the labels of Prodigy's export, which is the answer if it asked about one label."""
    if not (own := _columns(table)):
        return None
    if "accept" in own:
        return own["accept"]
    if "label" in own:
        asked = {loose_spelling(as_typed(label)) for label in values_of(table, own["label"])} - {""}
        return own["label" if len(asked) > 1 else "answer"]
    if "spans" in own:
        raise MaxentError(
            f"{source}: this Prodigy export marks spans of the texts, but maxent labels whole texts only."
        )
    return own["answer"]


def accepted(table: pa.Table, label: str, source: str) -> tuple[pa.Table, NDArray[np.bool_]]:
    """Return the table, and which of its rows have a label that a person confirmed.

    Prodigy asks about one label at a time, so the first row of a text gains the labels accepted in its other rows.
    """
    if not (own := _columns(table)):
        return table, np.ones(len(table), bool)
    answers = _words(table[own["answer"]])
    wanted = ("accept", "reject") if label == own["answer"] else ("accept",)
    kept = np.isin(answers, wanted)
    if others := Counter(_ANSWERS.get(answer, "with no verdict") for answer in answers if answer not in wanted):
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in others.items())
        warn(f"{source}: left out {counted(others.total(), 'row')} by the column '{own['answer']}': {reasons}.")
    if label == own["answer"]:
        return with_values(table.drop_columns([label]), label, [answers], source), kept
    if label != own.get("label") or "text" not in own:
        return table, kept
    labels: list[Any] = values_of(table, label)
    rows_of = defaultdict(list)
    for row, text in enumerate(table[own["text"]].to_pylist()):
        if kept[row] and isinstance(labels[row], str):
            rows_of[text].append(row)
    several = [rows for rows in rows_of.values() if len({labels[row] for row in rows}) > 1]
    for rows in several:
        labels[rows[0]], kept[rows[1:]] = [labels[row] for row in rows], False
    if several:
        warn(f"{source}: merged the rows of {counted(len(several), 'text')} for which several labels were accepted.")
        table = with_values(table.drop_columns([label]), label, [labels], source)
    return table, kept
