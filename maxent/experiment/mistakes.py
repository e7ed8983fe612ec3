"""The most confident mistakes, explained by the model that made them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from maxent._util.types import Array
from maxent.classifier.classifier import Classifier
from maxent.classifier.explanation import explain
from maxent.classifier.predictions import Predictions
from maxent.data.documents import Documents, as_text
from maxent.features.function import Batch
from maxent.linear.sparse import FeatureMatrix

SHOWN = 12
_CHARACTERS_SHOWN = 600
_FEATURES_SHOWN = 5


def confident_mistakes(
    classifier: Classifier, documents: Documents, rows: Array, truth: list[Any], predictions: Predictions,
    count: int = SHOWN, transform: Callable[[Array], FeatureMatrix] | None = None,
) -> list[dict[str, Any]]:  # fmt: skip
    """Explain the most confident mistakes among `rows`, to which `truth` and `predictions` belong.

    `transform` gives rows as numbers, if their features are extracted already.
    """
    labels, confidence, found = classifier.labels, predictions.probability, []
    wrong = np.flatnonzero(~predictions.evaluate(truth).correct)
    for position in wrong[np.argsort(-confidence[wrong], kind="stable")[:count]].tolist():
        row, answer = rows[position : position + 1], predictions.labels[position]
        true, given = (truth[position], answer) if predictions.chosen.independent else ([truth[position]], [answer])
        codes = set(map(labels.code, true))
        spurious = [label for label in given if labels.code(label) not in codes]
        about = next(iter([*spurious, *(label for k, label in enumerate(labels) if k in codes)]), labels[0])
        document = documents[row]
        explanation = explain(classifier, Batch(document), about, transform(row) if transform else None)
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
    """Cut a long text to the part around its strongest evidence."""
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
