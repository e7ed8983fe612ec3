"""Label Studio, whose tasks hold their `data` and a list of `annotations`, each with an answer to each question."""

from collections import Counter
from typing import Any

import pyarrow as pa

from maxent.corpus.tables.arrow import folded_name, free_name
from maxent.corpus.tables.label_cells import choices_in, marks_a_span
from maxent.corpus.tables.nested import is_nested, values_in, with_values
from maxent.errors import MaxentError, counted, listed, warn
from maxent.labels import clean_label

_QUESTION = {b"maxent.question": b"true"}
Answers = dict[str, frozenset[str]]


def _annotations_column(table: pa.Table) -> str | None:
    names = table.column_names
    if "data" not in names or not is_nested(table, "data"):
        return None
    return next((name for name in ("annotations", "completions") if name in names and is_nested(table, name)), None)


def _objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _answers(annotation: dict[str, Any]) -> Answers:
    """Return the labels that one annotation gives the whole text, by question."""
    found = {}
    for result in _objects(annotation.get("result")):
        value = result.get("value")
        if isinstance(value, dict) and not marks_a_span(value) and (chosen := choices_in(value)) is not None:
            found[str(clean_label(result.get("from_name")) or "label")] = frozenset(chosen)
    return found


def _votes(annotations: Any, tally: Counter[str]) -> list[Answers]:
    """Return the answers in a task's annotations that count: the ground truth, or else all that are not cancelled."""
    every = _objects(annotations)
    standing = [each for each in every if not (each.get("was_cancelled") or each.get("skipped"))]
    tally["cancelled"] += len(every) - len(standing)
    return list(map(_answers, [each for each in standing if each.get("ground_truth")] or standing))


def _majority(votes: list[Answers], question: str, tally: Counter[str]) -> list[str] | None:
    ranked = Counter(vote[question] for vote in votes if question in vote).most_common(2)
    if len(ranked) > 1:
        tally["disputed"] += 1
    return sorted(ranked[0][0]) if len(ranked) == 1 or (ranked and ranked[0][1] > ranked[1][1]) else None


def with_answers(table: pa.Table, source: str) -> pa.Table:
    """Return the table with a column of labels for each question, if it holds Label Studio's tasks."""
    if not (column := _annotations_column(table)):
        return table
    tally = Counter[str]()
    tasks = [_votes(annotations, tally) for run in values_in(table, column) for annotations in run]
    for question in dict.fromkeys(question for votes in tasks for vote in votes for question in vote):
        name = free_name(question, set(map(folded_name, table.column_names)))
        table = with_values(table, name, [[_majority(votes, question, tally) for votes in tasks]], source)
        field = table.field(name).with_metadata((table.field(name).metadata or {}) | _QUESTION)
        table = table.set_column(table.num_columns - 1, field, table[name])
    if tally["cancelled"]:
        warn(f"{source}: left out {counted(tally['cancelled'], 'cancelled annotation')}.")
    if tally["disputed"]:
        warn(
            f"{source}: annotations disagree on {counted(tally['disputed'], 'answer')}. The commonest is taken, and a "
            "tie gives no label."
        )
    return table


def label_column(table: pa.Table, source: str) -> str | None:
    """Return the column that `with_answers` made for the project's one question."""
    questions = [field.name for field in table.schema if _QUESTION.items() <= (field.metadata or {}).items()]
    if len(questions) > 1:
        raise MaxentError(f"{source}: its tasks answer several questions: {listed(questions)}. Name one with --label.")
    column = None if questions else _annotations_column(table)
    if column and all("result" in each for task in next(values_in(table, column)) for each in _objects(task)):
        raise MaxentError(
            f"{source}: no task in this Label Studio export has a choice, taxonomy or rating for its whole text. "
            "Predictions, drafts and spans are not labels. Submit the annotations, and export again."
        )
    return questions[0] if questions else None
