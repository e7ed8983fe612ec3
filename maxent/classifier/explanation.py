"""Why a model chose a label: each feature's exact share of the log-odds, and where it lies in the text."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from functools import cached_property
from itertools import accumulate, pairwise
from operator import add, itemgetter
from typing import Any, NamedTuple

import numpy as np

from maxent._util.types import Array
from maxent.classifier.classifier import Classifier
from maxent.classifier.predictions import STATUSES
from maxent.classifier.words import Passage, Word
from maxent.errors import MaxentError, chance, suggestion
from maxent.features.builtin.ngrams import Chars
from maxent.features.custom import CustomFeature
from maxent.features.function import Batch, Function, Kind
from maxent.features.space import BIAS, Vectoriser
from maxent.features.terms import Names
from maxent.features.text.alignment import Places, Span
from maxent.features.text.stripping import origins
from maxent.linear.sparse import FeatureMatrix, ranges_of

_PRIOR = "<prior>"
_NAMES = {BIAS: "(before any evidence)", _PRIOR: "(the labels' shares in training)"}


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
class _Shares:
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


@dataclass(frozen=True, eq=False)
class Explanation:
    """Why a model gave one document a label: what each word, and each feature, adds to the log-odds."""

    text: str
    label: Any
    probability: float
    runner_up: Any
    """None where there is no other candidate, or where a multi-label model weighs the label against its absence."""
    log_odds: float
    """log(p(label) / p(runner_up)), which the contributions add up to."""
    status: str
    _shares: _Shares = field(repr=False)

    @cached_property
    def contributions(self) -> tuple[Contribution, ...]:
        """Largest first, the bias among them."""
        return tuple(self._shares.largest(None))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Explanation) and self.to_dict() == other.to_dict()

    def __hash__(self) -> int:
        return hash((self.text, self.label, self.log_odds))

    @cached_property
    def words(self) -> tuple[Word, ...]:
        """The same total by word, largest first: each word has its own features, and a share of the pairs it is in."""
        return tuple(self._shares.words())

    def to_dict(self, top: int | None = None) -> dict[str, Any]:
        """Return the figures as values that JSON can hold, with only the `top` largest lines of each list if given."""
        lists: dict[str, Any] = {"words": self.words[:top], "contributions": self._shares.largest(top)}
        return {each.name: getattr(self, each.name) for each in fields(self) if each.repr} | {
            name: [each._asdict() | {"spans": list(map(list, each.spans))} for each in own]
            for name, own in lists.items()
        }

    @property
    def columns(self) -> list[str]:
        """The columns besides the text that have words to highlight."""
        return list(filter(None, self._shares.passages))

    def highlights(self, column: str | None = None) -> list[tuple[str, float]]:
        """Return the text, or one of `columns`, in pieces with a strength from −1 (against the label) to 1 (for it)."""
        passages = self._shares.passages
        if not passages:
            return [(self.text, 0.0)] * bool(self.text)
        if column not in passages:
            raise MaxentError(f"No word of column '{column}' is read. {suggestion(column, self.columns)}")
        assert self._shares.batch
        text, (spans, amounts) = self._shares.batch.documents.texts(column)[0], passages[column].occurrences()
        largest = max(np.abs(each.occurrences()[1]).max(initial=1e-12) for each in passages.values())
        levels = np.zeros(len(text))
        levels[ranges_of(spans[:, 0], np.diff(spans)[:, 0])] = np.repeat(
            np.round(amounts / largest, 1) + 0.0, np.diff(spans)[:, 0]
        )
        edges = [0, *(np.flatnonzero(levels[1:] != levels[:-1]) + 1).tolist(), len(levels)] if text else []
        return list(zip(map(text.__getitem__, map(slice, edges, edges[1:])), levels[edges[:-1]].tolist(), strict=True))

    def highlighted_html(self) -> str:
        """Return the text as HTML, in which blue speaks for the label and orange against it."""
        return "".join(
            f'<span style="background:rgba({"37,120,220" if level > 0 else "235,110,20"},{0.55 * abs(level):.2f})">'
            f"{html.escape(piece)}</span>"
            if level
            else html.escape(piece)
            for piece, level in self.highlights()
        )

    @property
    def headline(self) -> str:
        """The answer and its log-odds, in one line."""
        against = "" if self.runner_up is None else f" against {self.runner_up}"
        return f"{self.label} (probability {chance(self.probability)}), log-odds {self.log_odds:+.3f}{against}"

    def __str__(self) -> str:
        return "\n".join([self.headline, *(f"{each.contribution:+9.3f}  {each.word}" for each in self.words[:10])])

    def _repr_html_(self) -> str:
        rows = "".join(
            f'<tr><td>{each.contribution:+.3f}</td><td style="text-align:left">{html.escape(each.word)}</td></tr>'
            for each in self.words[:10]
        )
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{html.escape(self.headline)}</b></p>'
            f'<p style="white-space:pre-wrap">{self.highlighted_html()}</p><table>{rows}</table></div>'
        )


def explain(
    classifier: Classifier, batch: Batch, label: Any, against: Any = None, extracted: FeatureMatrix | None = None
) -> Explanation:
    """Explain a batch's one document, for `label` or else the chosen one, against another or else the best other.

    `extracted` is the document as numbers, if that is known.
    """
    labels, rule, independent = classifier.labels, classifier.rule, classifier.targets_type.independent
    features = classifier.features.transform(batch) if extracted is None else extracted
    scores = rule.scores_or_prior(classifier.weights.scores(features), features.evidence)
    probabilities, familiarity = rule.measure(scores.copy(), features.evidence)
    predictions = rule.decide(probabilities, familiarity)
    ranked = np.argsort(-scores[0], kind="stable")[: np.count_nonzero(np.isfinite(scores))].tolist()
    # Class weights may pass over the likeliest label.
    chosen = labels.code(label) if label is not None else ranked[0] if independent else int(predictions.chosen.y[0])
    if chosen is None or chosen not in ranked:
        advice = suggestion(label, (str(labels[k]) for k in ranked))
        raise MaxentError(f"The model cannot give this document the label '{label}'. {advice}")
    other = None if independent else next((k for k in ranked if k != chosen), None)
    if against is not None and (independent or (other := labels.code(against)) == chosen or other not in ranked):
        raise MaxentError(
            f"'{labels[chosen]}' cannot be weighed against '{against}'. Name another label that competes."
        )
    signs = np.zeros(len(labels))
    if independent or other is not None:
        signs[chosen] = 1
    if other is not None:
        signs[other] = -1
    log_odds = float(scores[0, signs != 0] @ signs[signs != 0])
    if rule.prior is not None and not features.evidence[0]:
        shares = _Shares([Contribution(_PRIOR, 1.0, log_odds, log_odds)])
    else:
        shares = _shares_of(classifier, batch, features, signs)
    probability, runner_up = float(probabilities[0, chosen]), None if other is None else labels[other]
    text, status = batch.documents.texts()[0], STATUSES[predictions.status_codes[0]]
    return Explanation(text, labels[chosen], probability, runner_up, log_odds, status, shares)


def _shares_of(classifier: Classifier, batch: Batch, features: FeatureMatrix, signs: Array) -> _Shares:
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
    return _Shares(others, titles, blocks, names, values[kept], weights[kept], places, whole, batch)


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
