"""`maxent.compare`: two models on the same labelled documents."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from maxent._util.threads import thread_count
from maxent.data.documents import Documents, as_list, is_corpus
from maxent.errors import MaxentError, counted, percent
from maxent.evaluation.metrics import Scores
from maxent.evaluation.uncertainty import ALPHA, Interval, format_p_value, paired_test
from maxent.features.duplicates import copies_among
from maxent.labels import likeliest, relabelled, respelt
from maxent.model.model import Model


@dataclass(frozen=True)
class ChangedRow:
    """A document for which two models give different answers."""

    row: int
    """1 is the first."""
    text: str
    label: Any
    a: Any
    b: Any
    change: str
    """"fixed" if only b is right, "broken" if only a is, or else "still wrong"."""


@dataclass(frozen=True)
class Comparison:
    """Two models' scores, a paired test of the difference, and the rows on which they disagree."""

    metric: str
    a: Scores
    b: Scores
    difference: float
    """b's figure less a's."""
    interval: Interval
    p_value: float
    changed: list[ChangedRow] = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        """Return the figures as values that JSON can hold."""
        scores = {"a": self.a.to_dict(), "b": self.b.to_dict()}
        return vars(self) | scores | {"interval": self.interval.to_list(), "changed": list(map(asdict, self.changed))}

    def __str__(self) -> str:
        name, (low, high) = self.metric.replace("_f1", " F1"), (100 * end for end in self.interval)
        verdict = (
            "within noise" if self.p_value >= ALPHA else f"b is clearly {'better' if self.difference > 0 else 'worse'}"
        )
        counts = {
            kind: sum(each.change == kind for each in self.changed) for kind in ("fixed", "broken", "still wrong")
        }
        return (
            f"On {counted(self.a.documents, 'row')}, the {name} of a is {percent(getattr(self.a, self.metric))} and "
            f"that of b is {percent(getattr(self.b, self.metric))}.\n"
            f"The difference is {100 * self.difference:+.1f} points (95% interval {low:+.1f} to {high:+.1f}, "
            f"p {'= ' * (self.p_value >= 0.001)}{format_p_value(self.p_value)}): {verdict}.\n"
            f"{counted(len(self.changed), 'answer')} changed: "
            + ", ".join(f"{count:,} {kind}" for kind, count in counts.items())
            + "."
        )


def compare(a: Model, b: Model, documents: Any, labels: Any = None) -> Comparison:
    """Score two models on the same labelled documents, and test whether they differ by more than chance.

    If either model was trained with `relabel`, the labels and both models' answers go by the new names.
    """
    if not (isinstance(a, Model) and isinstance(b, Model)):
        raise MaxentError("compare takes two models, and then the documents. To open a model file, use maxent.load.")
    if a.multilabel != b.multilabel:
        raise MaxentError("One model gives several labels a row and the other gives one, so they cannot be compared.")
    # Both models read these, so an iterator must not be used up by the first.
    documents = documents if is_corpus(documents) or hasattr(documents, "__len__") else as_list(documents, "documents")
    rows, truth = a.labelled(documents, labels)
    new_names = a.training.settings.get("relabel", {}) | b.training.settings.get("relabel", {})
    truth, groups = (
        likeliest(relabelled(truth, new_names)),
        copies_among(rows, thread_count(a.threads)) if len(rows) else None,
    )
    (first, given), (second, other) = (_scored(model, rows, truth, new_names, groups) for model in (a, b))
    metric = a.classifier.targets_type.metric
    test = paired_test(first.row_scores(metric), second.row_scores(metric), groups)
    differing = np.flatnonzero([_as_set(one) != _as_set(two) for one, two in zip(given, other, strict=True)])
    changed = [
        ChangedRow(
            int(rows.row_numbers[at]), text, list(truth[at]) if isinstance(truth[at], tuple) else truth[at],
            given[at], other[at],
            "fixed" if second.correct[at] else "broken" if first.correct[at] else "still wrong",
        )
        for at, text in zip(differing.tolist(), rows[differing].shown(), strict=True)
    ]  # fmt: skip
    return Comparison(metric, first, second, test.difference, test.interval, test.p_value, changed)


def _as_set(answer: Any) -> set[str]:
    return set(map(str, answer if isinstance(answer, list) else [answer]))


def _scored(
    model: Model, rows: Documents, truth: list[Any], new_names: dict[str, Any], groups: Any
) -> tuple[Scores, list[Any]]:
    """Return a model's scores and answers. It reads its own text columns, if the rows have them."""
    own = tuple(filter(None, map(rows.find, model.text_columns)))
    rows = model.documents(
        replace(rows, text=own) if len(own) == len(model.text_columns) and not rows.are_strings else rows
    )
    predictions = model.decide(rows)
    if (names := relabelled(model.labels, new_names)) != model.labels:
        predictions = predictions.merged(names)
    return predictions.evaluate(respelt(truth, predictions.chosen.labels), groups), predictions.labels
