"""A model's mistakes, grouped by what was taken for what, and explained by the model that made them."""

from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from maxent._util.types import Array
from maxent._util.unicode import character_edge
from maxent.classifier.classifier import Classifier
from maxent.classifier.explanation import explain
from maxent.classifier.predictions import Predictions
from maxent.data.documents import Documents
from maxent.evaluation.metrics import Scores
from maxent.features.function import Batch
from maxent.linear.sparse import FeatureMatrix

# All the fits of an experiment together explain about this many mistakes, and each at least the second figure.
EXPLAINED, FEWEST_EXPLAINED = 1000, 12
_CHARACTERS_SHOWN, _CHARACTERS_EXPLAINED, _WORDS_SHOWN = 400, 20_000, 5


class Mistake(NamedTuple):
    """One label that a tested row has and was not given, or was given and lacks. With one label a row, it is both."""

    position: int
    """Among the tested rows."""
    true: int | None
    """The number of a label among those of the scores, as is `given`."""
    given: int | None
    probability: float
    """Of the label that was given, or else of the one that was missed."""


def mistakes_of(predictions: Predictions, scores: Scores) -> list[Mistake]:
    """Return every mistake. The most confident of each kind comes first, then the second of each, and so on."""
    (missed, spurious), table = scores.errors, predictions.table
    if not predictions.chosen.independent:
        own = missed.rows.tolist(), missed.labels.tolist(), spurious.labels.tolist()
        found = list(map(Mistake, *own, predictions.probability[missed.rows].tolist()))
    else:
        rows, labels = (np.concatenate(each) for each in zip(missed, spurious, strict=True))

        def of_block(span: slice, block: Array) -> tuple[Array, Array]:
            inside = np.flatnonzero((span.start <= rows) & (rows < span.stop) & (labels < table.n_labels))
            return inside, block[rows[inside] - span.start, labels[inside]]

        probabilities = np.zeros(len(rows))
        for inside, values in table.map(of_block):
            probabilities[inside] = values
        cells = enumerate(zip(rows.tolist(), labels.tolist(), probabilities.tolist(), strict=True))
        found = [
            Mistake(row, label, None, p) if at < len(missed.rows) else Mistake(row, None, label, p)
            for at, (row, label, p) in cells
        ]
    found.sort(key=lambda each: each.probability - 1 if each.given is None else -each.probability)
    seen, ranks = Counter[Any](), list[int]()
    for each in found:
        ranks.append(seen[each.true, each.given])
        seen[each.true, each.given] += 1
    return [found[at] for at in np.argsort(ranks, kind="stable").tolist()]


def explained_mistakes(
    classifier: Classifier, documents: Documents, rows: Array, truth: list[Any], predictions: Predictions,
    count: int = EXPLAINED, transform: Callable[[Array], FeatureMatrix] | None = None,
) -> list[dict[str, Any]]:  # fmt: skip
    """Explain the first `count` mistakes among `rows`, to which `truth` and `predictions` belong.

    A wrong label is weighed against the true one. With several labels a row, the label at fault is explained by itself.
    `transform` gives rows as numbers, if their features are extracted already.
    """
    scores, found = predictions.evaluate(truth), []
    for mistake in mistakes_of(predictions, scores)[:count]:
        row = rows[mistake.position : mistake.position + 1]
        true, given = (None if code is None else scores.labels[code] for code in (mistake.true, mistake.given))
        document, features = documents[row], transform(row) if transform else None
        if document.sizes[0] > _CHARACTERS_EXPLAINED or not _can_be_given(classifier, document, mistake.true):
            continue
        about, against = (true, None) if given is None else (given, true)
        explanation = explain(classifier, Batch(document), about, against, features)
        pieces = explanation.highlights()
        for column in explanation.columns:
            pieces += [(f"{' · ' * bool(pieces)}{column}: ", 0.0), *explanation.highlights(column)]
        found.append(
            {
                "row": int(document.row_numbers[0]),
                "true": true,
                "given": given,
                "pieces": excerpt(pieces or [(document.shown()[0], 0.0)]),
                "words": [[each.word, each.contribution] for each in explanation.words[:_WORDS_SHOWN]],
            }
        )
    return found


def _can_be_given(classifier: Classifier, document: Documents, code: int | None) -> bool:
    """Return whether a true label is one of the model's, and among the document's candidates."""
    if code is None or code >= len(classifier.labels):
        return code is None
    candidates = classifier.features.candidates
    return not candidates or bool(candidates.mask_of(document)[0, code])


def excerpt(pieces: list[tuple[str, float]]) -> list[list[Any]]:
    """Cut a long text to the part around its strongest evidence, between whole characters as a reader sees them."""
    whole, ends = "".join(text for text, _ in pieces), np.cumsum([len(text) for text, _ in pieces]).tolist()
    strongest = max(range(len(pieces)), key=lambda i: abs(pieces[i][1]))
    centre = ends[strongest] - len(pieces[strongest][0])
    start = max(min(centre - _CHARACTERS_SHOWN // 2, len(whole) - _CHARACTERS_SHOWN), 0)
    start, stop = (character_edge(whole, at) for at in (start, start + _CHARACTERS_SHOWN))
    kept: list[list[Any]] = [
        [text[max(start - end + len(text), 0) : stop - end + len(text)], level]
        for (text, level), end in zip(pieces, ends, strict=True)
        if end > start and end - len(text) < stop
    ]
    return [["… ", 0.0]] * (start > 0) + kept + [[" …", 0.0]] * (stop < len(whole))
