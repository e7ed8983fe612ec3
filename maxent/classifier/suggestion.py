"""Choosing the rows that are most worth labelling next.

Most come from the rows with the smallest margin between their two likeliest labels (Scheffer, Decomain and Wrobel
2001), and are chosen to stand for all of those, by greedy facility location (Wei, Iyer and Bilmes 2015). Such rows are
harder than average, so the rest are a random sample, from which accuracy can still be estimated.
"""

import heapq
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np

from maxent._util.threads import thread_count
from maxent._util.types import Array
from maxent.classifier.classifier import Classifier
from maxent.classifier.predictions import Predictions
from maxent.corpus.marks import BY_CHANCE, BY_MODEL
from maxent.data.documents import Documents
from maxent.errors import MaxentError
from maxent.features.duplicates import group_copies, sampled_share, shingles_of
from maxent.features.function import Batch

# Rows are chosen from this many times as many of the least certain, and at most this many at a time. On the training
# rows of six corpora, half or twice the first was about as accurate.
_CANDIDATES_EACH, _AT_ONCE = 10, 250


class Suggestions(list[int]):
    """The positions of some documents, best first, with a proposed label and a mark for each."""

    def __init__(
        self, positions: Iterable[int] = (), proposed: Iterable[Any] = (), picked_by: Iterable[str] = ()
    ) -> None:
        super().__init__(positions)
        self.proposed = list(proposed)
        """The label that the model gives each."""
        self.picked_by = list(picked_by)
        """"model" for a hard row and "chance" for a random one, as the setting `picked_by` takes them."""


def suggest(
    classifier: Classifier, documents: Documents, count: int, is_labelled: Array, share: float, threads: int | None
) -> Suggestions:
    """Choose up to `count` documents, of which none is blank or a near-copy of another or of a labelled one."""
    if not isinstance(count, Integral) or isinstance(count, bool) or count < 1:
        raise MaxentError(f"The number of rows is {count!r}, but must be a whole number from 1.")
    if not isinstance(share, Real) or not 0 <= share <= 1:
        raise MaxentError(f"The random share is {share!r}, but must be from 0 to 1.")
    if not len(documents):
        return Suggestions()
    sampled = sampled_share(len(documents), int(documents.sizes.sum()))
    shingles = shingles_of(documents, sampled, thread_count(threads))
    copies = group_copies(shingles)
    is_open = (copies == np.arange(len(copies))) & ~np.isin(copies, copies[is_labelled])
    if documents.text or documents.are_strings:
        is_open &= [bool(text.strip()) for text in documents.texts()]
    # A text's hash settles for good whether it is kept for the random sample. Drawn afresh in each round, the sample
    # would come from what the earlier rounds had left, which is ever easier.
    rows = np.flatnonzero(is_open)
    lots = (shingles.keys[rows] * np.uint64(0x9E3779B97F4A7C15)) / 2.0**64
    rows, count = rows[np.argsort(lots, kind="stable")], min(count, len(rows))
    random = rows[: round(share * count)]
    others = rows[min(max(np.count_nonzero(lots < share), len(random)), len(rows) - count + len(random)) :]
    hard = _hardest(classifier, documents, others, count - len(random), threads)
    # The random rows are spread out, so that whoever stops halfway has labelled their share too.
    places = np.append(np.arange(len(hard)) / max(len(hard), 1), (np.arange(len(random)) + 0.5) / max(len(random), 1))
    order = np.argsort(places, kind="stable")
    chosen, marks = np.append(hard, random)[order], [BY_MODEL if at < len(hard) else BY_CHANCE for at in order]
    return Suggestions(chosen.tolist(), classifier.predict(documents[chosen], threads).labels, marks)


def _hardest(classifier: Classifier, documents: Documents, rows: Array, count: int, threads: int | None) -> Array:
    """Return `count` of `rows` that are uncertain and unlike each other, best first."""
    chosen = [rows[:0]]
    if not count:
        return chosen[0]
    doubts = _doubts(classifier, classifier.predict(documents[rows], threads))
    waiting = np.argsort(-doubts, kind="stable")
    for done in range(0, count, _AT_ONCE):
        candidates = waiting[: _CANDIDATES_EACH * (wanted := min(count - done, _AT_ONCE))]
        picks = _varied(doubts[candidates], _cosines(classifier, documents[rows[candidates]]), wanted)
        chosen.append(rows[candidates[picks]])
        waiting = np.delete(waiting, picks)
    return np.concatenate(chosen)


def _doubts(classifier: Classifier, predictions: Predictions) -> Array:
    """Return, from 0 to 1, how near each answer is to being another."""
    if classifier.targets_type.independent:
        thresholds = 0.5 if classifier.thresholds is None else classifier.thresholds
        return predictions.table.by_row(lambda _, block: 1 - np.abs(block - thresholds).min(axis=1))
    top = predictions.table.top(2)[1]
    return np.asarray(1 - (top[:, 0] - top[:, 1]))


def _cosines(classifier: Classifier, documents: Documents) -> Array:
    """Return the cosine between each two documents' features."""
    vectoriser = classifier.features.vectoriser
    matrix = vectoriser.transform(Batch(documents))[0].to_scipy()[:, : len(vectoriser.names)]
    products = (matrix @ matrix.T).toarray()
    lengths = np.sqrt(np.maximum(products.diagonal(), 1e-12))
    return np.asarray(products / lengths / lengths[:, None])


def _varied(doubts: Array, cosines: Array, count: int) -> list[int]:
    """Pick rows in turn, each the one that is most like the doubtful rows which no earlier pick is like."""
    covered, picks = np.zeros(len(doubts)), list[int]()

    def loss(row: int) -> float:
        return -float(doubts[row] * np.einsum("j,j->", np.maximum(cosines[row] - covered, 0), doubts))

    # A row's gain only ever falls, so one that is still the best when worked out afresh is the best of all.
    heapq.heapify(queue := [(loss(row), row) for row in range(len(doubts))])
    while len(picks) < count:
        row = heapq.heappop(queue)[1]
        if queue and (fresh := (loss(row), row)) > queue[0]:
            heapq.heappush(queue, fresh)
        else:
            picks.append(row)
            np.maximum(covered, cosines[row], out=covered)
    return picks
