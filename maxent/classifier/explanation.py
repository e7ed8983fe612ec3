"""Why a model chose a label: the answer and its evidence, as values, text and HTML."""

import html
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np

from maxent.classifier.classifier import Classifier
from maxent.classifier.contributions import PRIOR, Contribution, Shares, shares_of
from maxent.classifier.predictions import STATUSES
from maxent.classifier.words import Word
from maxent.errors import MaxentError, chance, suggestion
from maxent.features.function import Batch
from maxent.linear.sparse import FeatureMatrix, ranges_of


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
    _shares: Shares = field(repr=False)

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
        shares = Shares([Contribution(PRIOR, 1.0, log_odds, log_odds)])
    else:
        shares = shares_of(classifier, batch, features, signs)
    probability, runner_up = float(probabilities[0, chosen]), None if other is None else labels[other]
    text, status = batch.documents.texts()[0], STATUSES[predictions.status_codes[0]]
    return Explanation(text, labels[chosen], probability, runner_up, log_odds, status, shares)
