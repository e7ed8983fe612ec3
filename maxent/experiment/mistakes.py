"""The most confident mistakes, explained by the model that made them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from maxent._util.types import Array
from maxent.data.documents import Documents, as_text
from maxent.experiment.outcomes import Predictions
from maxent.features.function import Batch
from maxent.model.explanation import explain
from maxent.model.model import Model
from maxent.model.scorer import Inputs

SHOWN = 12
_CHARACTERS_SHOWN = 600
_FEATURES_SHOWN = 5


def confident_mistakes(
    model: Model, documents: Documents, rows: Array, truth: list[Any], predictions: Predictions, count: int = SHOWN,
    inputs_of: Callable[[Array], Inputs] | None = None,
) -> list[dict[str, Any]]:  # fmt: skip
    """`truth` and `predictions` are those of `rows`. `inputs_of` gives rows whose features are extracted already."""
    labels, found = model.labels, []
    wrong = np.flatnonzero(~predictions.evaluate(labels, truth).correct)
    confidence = predictions.probability
    for position in wrong[np.argsort(-confidence[wrong], kind="stable")[:count]].tolist():
        row, true, chosen = rows[position : position + 1], truth[position], predictions.chosen[position]
        if predictions.multilabel:
            given = [labels[k] for k in np.flatnonzero(chosen)]
            spurious = [label for label in given if str(label) not in map(str, true)]
            about = next(iter([*spurious, *(label for label in labels if str(label) in map(str, true))]), labels[0])
        else:
            given, true, about = [labels[chosen]], [true], labels[chosen]
        document = documents[row]
        explanation = explain(model, Batch(document), about, inputs_of(row) if inputs_of else None)
        cells = (f"{name}: {as_text(document.column(name)[0])}" for name in document.columns)
        found.append(
            {
                "row": int(document.row_numbers[0]),
                "true": list(true),
                "predicted": given,
                "probability": float(confidence[position]),
                "explained": about,
                "against": explanation.runner_up,
                "pieces": _excerpt(explanation.highlights() or [(" · ".join(cells), 0.0)]),
                "features": [[each.feature, each.contribution] for each in explanation.contributions[:_FEATURES_SHOWN]],
            }
        )
    return found


def _excerpt(pieces: list[tuple[str, float]]) -> list[list[Any]]:
    """A long text is cut to the part around its strongest evidence."""
    ends = np.cumsum([len(text) for text, _ in pieces]).tolist()
    strongest = max(range(len(pieces)), key=lambda i: abs(pieces[i][1]))
    centre = ends[strongest] - len(pieces[strongest][0])
    start = max(min(centre - _CHARACTERS_SHOWN // 2, ends[-1] - _CHARACTERS_SHOWN), 0)
    stop = start + _CHARACTERS_SHOWN
    kept: list[list[Any]] = [
        [text[max(start - end + len(text), 0) : stop - end + len(text)], level]
        for (text, level), end in zip(pieces, ends, strict=True)
        if end > start and end - len(text) < stop
    ]
    return [["… ", 0.0]] * (start > 0) + kept + [[" …", 0.0]] * (stop < ends[-1])
