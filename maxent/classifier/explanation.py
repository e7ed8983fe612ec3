"""Why a model chose a label: each feature's exact share of the log-odds, and where it lies in the text."""

import html
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from maxent._util.types import Array
from maxent.classifier.classifier import Classifier
from maxent.errors import MaxentError, suggestion
from maxent.features.custom import CustomFeature
from maxent.features.function import Batch
from maxent.features.key_tables import MISSING
from maxent.features.space import Vectoriser
from maxent.features.text.alignment import Span
from maxent.linear.sparse import FeatureMatrix

_Offsets = dict[int, tuple[str | None, list[Span]]]

_PRIOR = "<prior>"


@dataclass(frozen=True)
class Contribution:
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


@dataclass(frozen=True)
class Explanation:
    """Why a model gave one document a label: what each feature adds to the log-odds."""

    text: str
    label: Any
    probability: float
    runner_up: Any
    """None where there is no other candidate, or where a multi-label model weighs the label against its absence."""
    log_odds: float
    """log(p(label) / p(runner_up)), which the contributions add up to."""
    status: str
    contributions: tuple[Contribution, ...] = field(repr=False)
    """Largest first, the bias among them."""

    def to_dict(self, top: int | None = None) -> dict[str, Any]:
        """Return the figures as values that JSON can hold, with only the `top` largest contributions if given."""
        listed = [vars(each) | {"spans": list(map(list, each.spans))} for each in self.contributions[:top]]
        return vars(self) | {"contributions": listed}

    def highlights(self) -> list[tuple[str, float]]:
        """Return the text in pieces, each with a strength from −1 (against the label) to 1 (for it)."""
        changes = [0.0] * (len(self.text) + 1)
        for each in self.contributions:
            characters = sum(end - start for start, end in each.spans)
            for start, end in each.spans if each.column is None and characters else ():
                changes[start] += each.contribution / characters
                changes[end] -= each.contribution / characters
        strengths = np.cumsum(changes[:-1])
        levels = np.round(strengths / max(np.abs(strengths).max(initial=0), 1e-12), 1) + 0.0
        starts = np.flatnonzero(np.diff(levels, prepend=np.nan)).tolist()
        return [(self.text[start:end], levels.item(start)) for start, end in pairwise([*starts, len(self.text)])]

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
        return f"{self.label} (probability {self.probability:.3f}), log-odds {self.log_odds:+.3f}{against}"

    def __str__(self) -> str:
        return "\n".join(
            [self.headline, *(f"{each.contribution:+9.3f}  {each.feature}" for each in self.contributions[:10])]
        )

    def _repr_html_(self) -> str:
        rows = "".join(
            f'<tr><td>{each.contribution:+.3f}</td><td style="text-align:left">{html.escape(each.feature)}</td></tr>'
            for each in self.contributions[:10]
        )
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{html.escape(self.headline)}</b></p>'
            f'<p style="white-space:pre-wrap">{self.highlighted_html()}</p><table>{rows}</table></div>'
        )


def explain(classifier: Classifier, batch: Batch, label: Any, extracted: FeatureMatrix | None = None) -> Explanation:
    """Explain a batch's one document, for `label` or else the chosen one. `extracted` is it as numbers, if known."""
    labels, rule, independent = classifier.labels, classifier.rule, classifier.targets_type.independent
    features = classifier.features.transform(batch) if extracted is None else extracted
    offsets = _offsets(classifier.features.vectoriser, batch)
    scores = rule.scores_or_prior(classifier.weights.scores(features), features.evidence)
    predictions = rule.decide(*rule.measure(scores.copy(), features.evidence))
    ranked = [int(k) for k in np.argsort(-scores[0], kind="stable") if np.isfinite(scores[0, k])]
    # Class weights may pass over the likeliest label.
    chosen = labels.code(label) if label is not None else ranked[0] if independent else int(predictions.chosen.y[0])
    if chosen is None or chosen not in ranked:
        advice = suggestion(label, (str(labels[k]) for k in ranked))
        raise MaxentError(f"The model cannot give this document the label '{label}'. {advice}")
    other = None if independent else next((k for k in ranked if k != chosen), None)
    signs = np.zeros(len(labels))
    if independent or other is not None:
        signs[chosen] = 1
    if other is not None:
        signs[other] = -1
    contributions = [*_crossed(classifier, features, offsets, signs), *_joint(classifier, features, signs)]
    contributions.sort(key=lambda each: (-abs(each.contribution), each.feature))
    log_odds = float(scores[0, signs != 0] @ signs[signs != 0])
    if rule.prior is not None and not features.evidence[0]:
        contributions = [Contribution(_PRIOR, 1.0, log_odds, log_odds)]
    probability, runner_up = float(predictions.probabilities[0, chosen]), None if other is None else labels[other]
    text, status = batch.texts()[0], predictions.status[0]
    return Explanation(text, labels[chosen], probability, runner_up, log_odds, status, tuple(contributions))


def _crossed(
    classifier: Classifier, features: FeatureMatrix, offsets: _Offsets, signs: Array
) -> Iterator[Contribution]:
    columns = features.matrix.indices.astype(np.int64)
    vectoriser = classifier.features.vectoriser
    differences = classifier.weights.take(columns).table()[:, signs != 0] @ signs[signs != 0]
    for (first, last), owner in zip(vectoriser.spans(), vectoriser.owners, strict=True):
        if owner.opaque and (own := (first <= columns) & (columns < last)).any():
            total = float(differences[own] @ features.matrix.values[own])
            differences[own] = 0
            yield Contribution(owner.title, 1.0, total, total)
    for column, value, weight in zip(
        columns.tolist(), features.matrix.values.tolist(), differences.tolist(), strict=True
    ):
        if weight and value:
            source, spans = offsets.get(column, (None, []))
            yield Contribution(vectoriser.name(column), value, weight, value * weight, tuple(sorted(spans)), source)


def _joint(classifier: Classifier, features: FeatureMatrix, signs: Array) -> Iterator[Contribution]:
    """Yield the joint features' contributions. Each has one weight, so here it is the value that is a difference."""
    if (joint := classifier.features.joint) is None or features.joint is None:
        return
    signed = features.joint.values * np.repeat(signs, np.diff(features.joint.indptr))
    values = np.bincount(features.joint.indices.astype(np.int64), signed)
    for column in np.flatnonzero(values).tolist():
        value, weight = float(values[column]), float(classifier.weights.joint[column])
        yield Contribution(joint.name(column), value, weight, value * weight)


def _offsets(vectoriser: Vectoriser, batch: Batch) -> _Offsets:
    """Return, for each known predicate of the document, the column that it came from and its spans there."""
    offsets: _Offsets = {}
    blocks = [
        (function, terms)
        for function in vectoriser.functions
        # A plug-in gives no places, so it need not run again.
        for terms in ([None] * len(function.kinds) if isinstance(function, CustomFeature) else function.terms(batch))
    ]
    for block, (function, terms) in enumerate(blocks):
        if terms is None:
            continue
        columns = vectoriser.table.find(terms, block)
        source = function.reads[0] if function.reads else None
        if source and batch.documents.text == (batch.documents.find(source),):
            source = None
        known = np.flatnonzero(columns != MISSING)
        for term, column in zip(known.tolist(), columns[known].tolist(), strict=True):
            offsets.setdefault(column, (source, []))[1].extend(terms.locate(term))
    return offsets
