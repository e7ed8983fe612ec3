"""Faults in a corpus's labels, row by row."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from maxent.config.settings import Settings
from maxent.corpus.corpus import Corpus
from maxent.data.splits import FOLDS
from maxent.errors import counted, listed
from maxent.experiment.config.schema import EvaluationSettings
from maxent.experiment.data import Data, data_of
from maxent.features.text.characters import normalised
from maxent.labels import as_cell, look_alikes
from maxent.targets.multilabel import Multilabel
from maxent.training.tuning import cross_validate


class Finding(NamedTuple):
    """One probable fault in one row of a corpus."""

    row: int
    """1 is the first row of data."""
    finding: str
    """mislabel, conflict, duplicate, look_alike or rare_label."""
    label: str
    suggested: str | None
    probability: float | None
    """Of the row's own label, from a model that had not seen the row."""
    detail: str
    text: str


def audit(corpus: Corpus, settings: Settings, plan: EvaluationSettings) -> list[Finding]:
    """Find the faults in a corpus's labels, the likeliest mislabels first. The folds of `plan` test each row once."""
    data = data_of({"train": corpus}, plan, [settings], every_row=True)
    texts = data.dataset.documents.texts()
    found = [*_mislabels(data, settings), *_copies(data, corpus, texts), *_odd_labels(data)]
    return [
        Finding(int(corpus.rows[row]), kind, as_cell(data.truth[row]), suggested, probability, detail, texts[row])
        for row, kind, suggested, probability, detail in found
    ]


# The row's position in the corpus, then a Finding's finding, suggested, probability and detail.
_Found = Iterator[tuple[int, str, str | None, float | None, str]]


def _mislabels(data: Data, settings: Settings) -> _Found:
    """Yield the rows on which a model trained without them disagrees, ranked by the probability of their own label."""
    rows, predictions = cross_validate(data.dataset, settings, data.splits)
    targets, table, given = data.dataset.targets[rows], predictions.table, predictions.chosen.values()
    if isinstance(sets := targets, Multilabel):
        own = table.by_row(lambda some, block: sets[some].agreement_in(block).min(axis=1))
        suspect = ~predictions.evaluate(targets.values()).correct
    else:
        # A model that has seen next to no rows of a label cannot judge it.
        own, codes = table.by_row(lambda some, block: targets[some].probability_in(block)), targets.strata()
        suspect = (predictions.chosen.y != codes) & (np.bincount(codes)[codes] >= FOLDS)
    confidence, suspects = predictions.probability, np.flatnonzero(suspect)
    for i in suspects[np.argsort(own[suspects], kind="stable")].tolist():
        detail = f"the suggestion has probability {confidence[i]:.3f}"
        yield int(rows[i]), "mislabel", as_cell(given[i]), float(f"{own[i]:.4g}"), detail


def _copies(data: Data, corpus: Corpus, texts: list[str]) -> _Found:
    """Yield the rows that repeat an earlier one's text, or nearly, and texts that have several labels."""
    members, keys = defaultdict(list), {}
    for row in np.flatnonzero(np.bincount(data.copies)[data.copies] > 1).tolist():
        members[data.copies[row]].append(row)
        keys[row] = "".join(normalised(texts[row], "folded").split())
    duplicates = []
    for rows in members.values():
        first: dict[Any, int] = {}
        for row in rows:
            if first.setdefault(data.truth[row], row) != row:
                duplicates.append((row, first[data.truth[row]]))
        if len(first) > 1:
            labels = listed(f"row {corpus.rows[row]}: {as_cell(label)}" for label, row in first.items())
            what = "one text" if len({keys[row] for row in rows}) == 1 else "near-copies"
            yield from ((row, "conflict", None, None, f"{what}, several labels ({labels})") for row in rows)
    for row, of in sorted(duplicates):
        kind = "copy" if keys[row] == keys[of] else "near-copy"
        yield row, "duplicate", None, None, f"a {kind} of row {corpus.rows[of]}"


def _odd_labels(data: Data) -> _Found:
    rows = [list(map(str, each if isinstance(each, tuple) else [each])) for each in data.truth]
    counts, usual = Counter(label for labels in rows for label in labels), dict[str, str]()
    for group in look_alikes(counts):
        commonest = max(group, key=counts.__getitem__)
        usual |= {label: commonest for label in group if label != commonest}
    for row, labels in enumerate(rows):
        for label in labels:
            if label in usual:
                meant = usual[label]
                yield row, "look_alike", meant, None, f"'{meant}' has {counted(counts[meant], 'row')}"
            if counts[label] < FOLDS:
                yield row, "rare_label", None, None, f"'{label}' has only {counted(counts[label], 'row')}"
