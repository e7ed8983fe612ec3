"""Each feature's exact share of one document's log-odds, and where it lies in the text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, pairwise
from operator import add, itemgetter
from typing import NamedTuple

import numpy as np

from maxent._util.types import Array
from maxent.classifier.classifier import Classifier
from maxent.classifier.words import Passage, Word
from maxent.features.builtin.ngrams import Chars
from maxent.features.custom import CustomFeature
from maxent.features.function import Batch, Function, Kind
from maxent.features.space import BIAS, Vectoriser
from maxent.features.terms import Names
from maxent.features.text.alignment import Places, Span
from maxent.features.text.stripping import origins
from maxent.linear.sparse import FeatureMatrix

PRIOR = "<prior>"
_NAMES = {BIAS: "(before any evidence)", PRIOR: "(the labels' shares in training)"}


class Contribution(NamedTuple):
    """One feature's share of the log-odds in an explanation."""

    feature: str
    value: float
    weight: float
    """The feature's weight for the label, less its weight for the runner-up."""
    contribution: float
    """value × weight."""
    spans: tuple[Span, ...] = ()
    """Each (start, end) of the characters from which it came."""
    column: str | None = None
    """The column in which the spans lie, or None for the text."""


@dataclass(frozen=True, eq=False)
class Shares:
    """The contributions of a document's named predicates, as arrays, and any others."""

    others: list[Contribution]
    titles: list[tuple[str, str | None]] = field(default_factory=list)
    """For each block, what its predicates' names begin with, and the column in which their spans lie."""
    blocks: Array = field(default_factory=lambda: np.empty(0, np.int64))
    names: Names = field(default_factory=lambda: Names.joined([]))
    values: Array = field(default_factory=lambda: np.empty(0))
    weights: Array = field(default_factory=lambda: np.empty(0))
    places: Places = field(default_factory=lambda: np.empty((0, 3), np.int64))
    whole: list[bool] = field(default_factory=list)
    """For each block, whether its predicates stand for a whole cell, and so for no word of it."""
    batch: Batch | None = None

    def _passage(self, column: str | None) -> Passage:
        """Return one column or the text, with the features that lie in it. The text takes in those of its columns."""
        assert self.batch
        documents, parts = self.batch.documents, [column] if column or not self._text_columns else [*self._text_columns]
        reads, originals = ([each.texts(part)[0] for part in parts] for each in (self.batch, documents))
        starts = dict(zip(parts, accumulate((len(each) + 1 for each in reads), initial=0), strict=False)) | {column: 0}
        owners = [
            -1 if is_whole else starts.get(own, -1) for (_, own), is_whole in zip(self.titles, self.whole, strict=True)
        ]
        shifts = np.array(owners, np.int64)[self.blocks][self.places[:, 0]]
        places, spans = (self.places + shifts[:, None] * np.array([0, 1, 1]))[shifts >= 0], None
        if documents.strip:
            offsets = accumulate((len(each) + 1 for each in originals), initial=0)
            lines = (
                np.vstack([origins(text, documents.strip), [len(text), len(text) + 1]]) + offset
                for text, offset in zip(originals, offsets, strict=False)
            )
            spans = np.vstack(list(lines))
        return Passage("\n".join(reads), spans, places, self.values * self.weights)

    @property
    def _text_columns(self) -> tuple[str, ...]:
        return self.batch.documents.text if self.batch and not self.batch.documents.are_strings else ()

    @cached_property
    def passages(self) -> dict[str | None, Passage]:
        """The text, and each other column whose words a feature reads."""
        named = (column for (_, column), is_whole in zip(self.titles, self.whole, strict=True) if not is_whole)
        columns = dict.fromkeys([None, *(column for column in named if column not in self._text_columns)])
        return {column: self._passage(column) for column in columns} if self.batch else {}

    def words(self) -> list[Word]:
        """Add the contributions up by word, largest first. Those that lie in no word keep a line of their own."""
        found, is_placed = list[Word](), np.zeros(len(self.values), bool)
        for column, passage in self.passages.items():
            found, is_placed = found + passage.words(column), is_placed | passage.is_placed
        for at in np.flatnonzero(~is_placed).tolist():
            name = self.titles[self.blocks[at]][0] + self.names[at]
            found.append(Word(_in_words(name), float(self.values[at] * self.weights[at])))
        found += [Word(_in_words(each.feature), each.contribution) for each in self.others]
        return sorted(found, key=lambda each: (-abs(each.contribution), each.word))

    def _places_in_original(self, places: Places) -> Places:
        if not (self.batch and self.batch.documents.strip):
            return places
        places, blocks = places.copy(), self.blocks[places[:, 0]]
        for block, (_, column) in enumerate(self.titles):
            if not self.whole[block] and (own := blocks == block).any():
                places[own, 1:] = self._passage(column).in_original(places[own, 1:])
        return places

    def largest(self, top: int | None) -> list[Contribution]:
        """Make the `top` largest contributions, or all of them. Equal ones go by name."""
        amounts, places = self.values * self.weights, self.places
        chosen = np.arange(len(amounts))
        if top and top < len(amounts):
            is_chosen = np.abs(amounts) >= np.partition(np.abs(amounts), -top)[-top]
            chosen, places = chosen[is_chosen], places[is_chosen[places[:, 0]]]
        places = self._places_in_original(places[np.lexsort(places.T[::-1])])
        edges = [*np.searchsorted(places[:, 0], chosen).tolist(), len(places)]
        every = tuple(zip(places[:, 1].tolist(), places[:, 2].tolist(), strict=True))
        titles, columns = ([each[k] for each in self.titles] for k in (0, 1))
        blocks = self.blocks[chosen].tolist()
        lines = zip(
            map(add, map(titles.__getitem__, blocks), self.names.take(chosen).strings()),
            *(each[chosen].tolist() for each in (self.values, self.weights, amounts)),
            map(every.__getitem__, map(slice, edges, edges[1:])),
            map(columns.__getitem__, blocks),
            strict=True,
        )
        found = sorted([*map(Contribution._make, lines), *self.others], key=itemgetter(0))
        return sorted(found, key=lambda each: -abs(each.contribution))[:top]


def _in_words(feature: str) -> str:
    """Return the name of a feature that lies in no word, as a reader is shown it."""
    return _NAMES.get(feature) or re.sub(r"^(?:category|number)\[(.*?)]=", r"\1: ", feature).removesuffix(": ")


def shares_of(classifier: Classifier, batch: Batch, features: FeatureMatrix, signs: Array) -> Shares:
    vectoriser, order = classifier.features.vectoriser, features.matrix.indices.argsort()
    columns, values = features.matrix.indices[order].astype(np.int64), features.matrix.values[order].astype(np.float64)
    weights, others = classifier.weights.combined(columns, signs), list(_joint(classifier, features, signs))
    edges = np.searchsorted(columns, vectoriser.edges).tolist()
    for (first, last), owner in zip(pairwise(edges), vectoriser.owners, strict=True):
        if owner.opaque and first < last:
            total = float(weights[first:last] @ values[first:last])
            others.append(Contribution(owner.title, 1.0, total, total))
            weights[first:last] = 0
    if vectoriser.bias and weights[-1]:
        others.append(Contribution(BIAS, 1.0, weights.item(-1), weights.item(-1)))
    kept = (weights * values)[: edges[-1]].nonzero()[0]
    columns, titles = columns[kept], [(f"{owner.title}=", _column_of(owner, batch)) for owner in vectoriser.owners]
    blocks, names = np.searchsorted(vectoriser.edges, columns, "right") - 1, vectoriser.names.take(columns)
    places, whole = _places(vectoriser, batch, columns), [Kind.MEASURED in owner.kinds for owner in vectoriser.owners]
    return Shares(others, titles, blocks, names, values[kept], weights[kept], places, whole, batch)


def _column_of(function: Function, batch: Batch) -> str | None:
    """Return the column in which a function's terms lie, or None for the text."""
    column = function.reads[0] if function.reads else None
    column = column and (batch.documents.find(column) or column)
    return None if batch.documents.text == (column,) else column


def _joint(classifier: Classifier, features: FeatureMatrix, signs: Array) -> Iterator[Contribution]:
    """Yield the joint features' contributions. Each has one weight, so here it is the value that is a difference."""
    if (joint := classifier.features.joint) is None or features.joint is None:
        return
    signed = features.joint.values * np.repeat(signs, np.diff(features.joint.indptr))
    values = np.bincount(features.joint.indices.astype(np.int64), signed)
    for column in np.flatnonzero(values).tolist():
        value, weight = float(values[column]), float(classifier.weights.joint[column])
        yield Contribution(joint.name(column), value, weight, value * weight)


def _places(vectoriser: Vectoriser, batch: Batch, columns: Array) -> Places:
    """Return where in the document these columns' predicates lie. The columns are in rising order."""
    found, ended = [np.empty((0, 3), np.int64)], np.append(columns, -1)
    for block, function in enumerate(vectoriser.owners):
        if isinstance(function, CustomFeature) or function.opaque:  # These give no places, so they need not run again.
            continue
        # Counting per word would leave out the places of a word's repeats.
        (terms,) = (function.by_token if isinstance(function, Chars) else function).terms(batch)
        own = vectoriser.table.find(terms, block)
        positions = np.searchsorted(columns, own)
        if len(wanted := (ended[positions] == own).nonzero()[0]):
            places = terms.locate(wanted)
            places[:, 0] = positions[wanted[places[:, 0]]]
            found.append(places)
    return np.concatenate(found)
