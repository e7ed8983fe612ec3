"""Why a model chose a label: each feature's exact share of the log-odds, and where it lies in the text."""

import html
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from maxent._util.types import Array
from maxent.errors import MaxentError, suggestion
from maxent.features.function import Batch
from maxent.features.keys import MISSING, keys_of
from maxent.features.plugins.functions import CustomFeature
from maxent.features.space import Vectoriser
from maxent.features.text.alignment import Span
from maxent.model.scorer import Inputs, Scorer

if TYPE_CHECKING:
    from maxent.model.model import Model

_Places = dict[int, tuple[str | None, list[Span]]]

_PRIOR = "<prior>"


@dataclass(frozen=True)
class Contribution:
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
        """The text in pieces, each with a strength from −1 (against the label) to 1 (for it)."""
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
        """Blue speaks for the label and orange against it."""
        return "".join(
            f'<span style="background:rgba({"37,120,220" if level > 0 else "235,110,20"},{0.55 * abs(level):.2f})">'
            f"{html.escape(piece)}</span>"
            if level
            else html.escape(piece)
            for piece, level in self.highlights()
        )

    @property
    def headline(self) -> str:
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


def explain(model: "Model", batch: Batch, label: Any, extracted: Inputs | None = None) -> Explanation:
    """`extracted` is the document as numbers, for a caller that has them already."""
    scorer, labels = model.scorer, model.labels
    inputs = extracted or scorer.inputs(batch)
    places = _places(scorer.vectoriser, batch)
    scores = model.policy.scores_or_prior(scorer.scores(inputs), inputs.evidence)
    decisions = model.decisions(scores.copy(), inputs.evidence)
    ranked = [int(k) for k in np.argsort(-scores[0], kind="stable") if np.isfinite(scores[0, k])]
    named = {str(labels[k]): k for k in ranked}
    if label is not None and str(label) not in named:
        raise MaxentError(f"The model cannot give this document the label '{label}'. {suggestion(label, named)}")
    answer = ranked[0] if model.multilabel else int(decisions.chosen[0])  # Class weights may pass over the likeliest.
    chosen = answer if label is None else named[str(label)]
    other = None if model.multilabel else next((k for k in ranked if k != chosen), None)
    signs = np.zeros(len(labels))
    if model.multilabel or other is not None:
        signs[chosen] = 1
    if other is not None:
        signs[other] = -1
    contributions = [*_crossed(scorer, inputs, places, signs), *_joint(scorer, inputs, signs)]
    contributions.sort(key=lambda each: (-abs(each.contribution), each.feature))
    log_odds = float(scores[0, signs != 0] @ signs[signs != 0])
    if model.policy.prior is not None and not inputs.evidence[0]:
        contributions = [Contribution(_PRIOR, 1.0, log_odds, log_odds)]
    probability, runner_up = float(decisions.probabilities[0, chosen]), None if other is None else labels[other]
    text, status = batch.texts()[0], decisions.status[0]
    return Explanation(text, labels[chosen], probability, runner_up, log_odds, status, tuple(contributions))


def _crossed(scorer: Scorer, inputs: Inputs, places: _Places, signs: Array) -> Iterator[Contribution]:
    columns = inputs.matrix.indices.astype(np.int64)
    pairs, weights = scorer.pairs.take(columns, scorer.weights[: scorer.pairs.size])
    differences = pairs.table(weights)[:, signs != 0] @ signs[signs != 0]
    for (first, last), owner in zip(scorer.vectoriser.spans(), scorer.vectoriser.owners, strict=True):
        if owner.opaque and (own := (first <= columns) & (columns < last)).any():
            total = float(differences[own] @ inputs.matrix.values[own])
            differences[own] = 0
            yield Contribution(owner.title, 1.0, total, total)
    for column, value, weight in zip(
        columns.tolist(), inputs.matrix.values.tolist(), differences.tolist(), strict=True
    ):
        if weight and value:
            source, spans = places.get(column, (None, []))
            yield Contribution(
                scorer.vectoriser.name(column), value, weight, value * weight, tuple(sorted(spans)), source
            )


def _joint(scorer: Scorer, inputs: Inputs, signs: Array) -> Iterator[Contribution]:
    """A joint feature has one weight, so here it is the value that is a difference."""
    if scorer.joint is None or inputs.joint is None:
        return
    signed = inputs.joint.values * np.repeat(signs, np.diff(inputs.joint.indptr))
    values = np.bincount(inputs.joint.indices.astype(np.int64), signed)
    for column in np.flatnonzero(values).tolist():
        value, weight = float(values[column]), float(scorer.weights[scorer.pairs.size + column])
        yield Contribution(scorer.joint.name(column), value, weight, value * weight)


def _places(vectoriser: Vectoriser, batch: Batch) -> _Places:
    """For each known predicate of the document, the column that it came from and its places there."""
    places: _Places = {}
    blocks = [
        (function, terms)
        for function in vectoriser.functions
        # A plug-in gives no places, so it need not run again.
        for terms in ([None] * len(function.kinds) if isinstance(function, CustomFeature) else function.terms(batch))
    ]
    for block, (function, terms) in enumerate(blocks):
        if terms is None:
            continue
        columns = vectoriser.table.look_up(keys_of(terms.data, terms.starts, terms.ends, block))
        source = function.reads[0] if function.reads else None
        if source and batch.documents.text == (batch.documents.find(source),):
            source = None
        known = np.flatnonzero(columns != MISSING)
        for term, column in zip(known.tolist(), columns[known].tolist(), strict=True):
            places.setdefault(column, (source, []))[1].extend(terms.locate(term))
    return places
