"""What a model has learnt: its strongest features, and how close its training came to the optimum."""

import math
import re
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from maxent._util.types import Array
from maxent.classifier.classifier import Classifier
from maxent.classifier.summary import Summary
from maxent.data.documents import as_documents
from maxent.errors import MaxentError
from maxent.features.builtin.ngrams import Chars, Skipgrams, WordPairs, Words
from maxent.features.function import Batch
from maxent.features.space import Vectoriser
from maxent.features.text.characters import UNSPACED, as_written
from maxent.features.text.tokeniser import SPACE
from maxent.linear.sparse import FeatureMatrix, SparseRows
from maxent.linear.weights import Pairs

_CELLS_AT_ONCE = 2**22
# The functions whose predicates are added into words, and how many words are scored for each that is listed.
_PARTS, _TRIED = (Words, Chars, WordPairs, Skipgrams), 2
_Found = list[list[tuple[float, int, float]]]
"""For each label, the lead, number and weight of some predicates, among which are its strongest."""


@dataclass(frozen=True)
class Strength:
    """How strongly one feature speaks for a label."""

    feature: str
    weight: float
    odds_ratio: float
    """What one unit of the feature multiplies the label's odds by, against the other labels' geometric mean."""

    @property
    def log_odds(self) -> float:
        """What that unit adds to the label's log-odds."""
        return math.log(max(self.odds_ratio, 1e-300))


@dataclass(frozen=True)
class Inspection:
    """A model's strongest features, its size, and the summary of its training."""

    strongest: dict[Any, list[Strength]]
    """For each label, the features that speak most for it."""
    words: dict[Any, list[Strength]]
    """The same as people read it: a word has its parts added in, and its figures are for a text of that word alone."""
    joint: list[Strength]
    """The joint features with the largest weights, of either sign."""
    predicates: int
    weights: int
    """How many are not 0."""
    training: Summary

    def to_dict(self) -> dict[str, Any]:
        """Return the figures as values that JSON can hold."""
        by_label = {"strongest": self.strongest, "words": self.words}
        return vars(self) | {
            **{
                name: {str(label): list(map(asdict, found)) for label, found in own.items()}
                for name, own in by_label.items()
            },
            "joint": list(map(asdict, self.joint)),
            "training": self.training.to_dict(),
        }

    def __str__(self) -> str:
        training = self.training
        lines = [
            f"{training.solver}: {training.status}, gap {training.gap:.3g}, "
            f"log-likelihood {training.log_likelihood:.6g}, conditional entropy {training.entropy:.4g} nats"
        ]
        for label, found in [*self.words.items(), ("joint features", self.joint)]:
            rows = (f"  {each.log_odds:+8.2f}  {each.feature}" for each in found)
            lines += [str(label), *rows] if found else []
        return "\n".join(lines)


def inspect(classifier: Classifier, top: int) -> Inspection:
    """Find the `top` strongest features of each label."""
    if not isinstance(top, int | np.integer) or isinstance(top, bool) or top < 1:
        raise MaxentError(f"top is {top!r}, but must be a whole number from 1.")
    vectoriser, weights, labels = classifier.features.vectoriser, classifier.weights, classifier.labels
    listed = np.repeat(np.array([not owner.opaque for owner in vectoriser.owners], bool), np.diff(vectoriser.edges))
    # A label's lead is its weight less this share of the other labels' total.
    share = 0.0 if classifier.targets_type.independent else 1 / (len(labels) - 1)
    search = _search_pairs if weights.pairs.kind == "observed" else _search_table
    found = search(weights.pairs, weights.crossed, listed, share, top)
    strongest = {
        label: [_strength(vectoriser.name(j), weight, lead) for lead, j, weight in sorted(best, reverse=True)[:top]]
        for label, best in zip(labels, found, strict=True)
    }
    shared, joint = weights.joint, classifier.features.joint
    strongest_joint = (
        [_strength(joint.name(j), shared[j], shared[j]) for j in _top(np.abs(shared), top)] if joint else []
    )
    is_word, is_other = _words_among(vectoriser)
    words, others = (
        search(weights.pairs, weights.crossed, mask, share, count)
        for mask, count in ((is_word, _TRIED * top), (is_other & listed, top))
    )
    merged = zip(labels, _as_words(classifier, words, share), others, strict=True)
    readable = {
        label: _distinct([*own, *(_strength(vectoriser.name(j), weight, lead) for lead, j, weight in rest)], top)
        for label, own, rest in merged
    }
    return Inspection(
        strongest,
        readable if is_word.any() else strongest,
        strongest_joint,
        vectoriser.n_columns,
        int(np.count_nonzero(weights.values)),
        classifier.training,
    )


def _words_among(vectoriser: Vectoriser) -> tuple[Array, Array]:
    """Mark the predicates that are one word, and those that are no word, part of one or pair of them."""
    names, sizes = vectoriser.names, np.diff(vectoriser.edges)
    of_words, of_parts = (
        np.repeat(np.array([isinstance(each, kinds) for each in vectoriser.owners], bool), sizes)
        for kinds in (Words, _PARTS)
    )
    ends, text = names.ends.astype(np.int64), names.text
    spaces, leads = (
        np.diff(np.searchsorted(np.flatnonzero(mask), ends))
        for mask in (text == SPACE, (text >= 0xE0) & (text <= 0xE9))
    )
    # In Chinese and Japanese, a word is a short run of tokens of one three-byte character each.
    is_unspaced = (leads == spaces + 1) & (names.sizes == 4 * leads - 1)
    return of_words & ((spaces == 0) | is_unspaced), ~of_parts


def _as_words(classifier: Classifier, found: _Found, share: float) -> list[list[Strength]]:
    """Score each label's words as texts of their own, so that their character n-grams count too."""
    vectoriser = classifier.features.vectoriser
    blocks = [block for block, each in enumerate(vectoriser.owners) if isinstance(each, _PARTS)]
    if not any(found):
        return [[] for _ in found]
    spans = list(vectoriser.spans())
    columns = np.concatenate([np.arange(*spans[block]) for block in blocks])
    own = vectoriser.take(columns)
    functions = tuple(vectoriser.owners[block] for block in blocks)
    own = replace(own, functions=functions, edges=np.append(own.edges[blocks], len(columns)), bias=False)
    codes = np.repeat(np.arange(len(found)), list(map(len, found)))
    words = [as_written(vectoriser.names[j]) for best in found for _, j, _ in best]
    read = ["text", *(column for each in functions for column in each.reads if column)]
    documents, weights = (
        as_documents([dict.fromkeys(read, word) for word in words]),
        classifier.weights.take(columns, slice(0)),
    )
    matrix = SparseRows.stacked([own.transform(Batch(documents[rows]))[0] for rows in documents.batches()])

    def figures(rows: slice, scores: Array) -> Array:
        own = np.take_along_axis(scores, codes[rows, None], axis=1)[:, 0]
        return np.column_stack([own, own - share * (scores.sum(axis=1) - own)])

    strengths: list[list[Strength]] = [[] for _ in found]
    table = weights.scores_in_blocks(FeatureMatrix(matrix)).by_row(figures).tolist()
    for code, word, (weight, lead) in zip(codes.tolist(), words, table, strict=True):
        strengths[code] += [_strength(word, weight, lead)] * (lead > 0)
    return strengths


def _distinct(found: list[Strength], top: int) -> list[Strength]:
    """Return the strongest, without a Chinese or Japanese word that lies in another of them."""
    runs = [each.feature for each in found if re.fullmatch(f"[{UNSPACED}]{{2,}}", each.feature)]
    kept: list[Strength] = []
    for each in sorted(found, key=lambda each: -each.odds_ratio):
        is_part = len(each.feature) == 1 and any(each.feature in run for run in runs)
        overlaps = each.feature in runs and any(
            o.feature in runs and (o.feature in each.feature or each.feature in o.feature) for o in kept
        )
        if len(kept) < top and not (is_part or overlaps) and each.feature not in (other.feature for other in kept):
            kept.append(each)
    return kept


def _search_table(pairs: Pairs, weights: Array, listed: Array, share: float, top: int) -> _Found:
    found: _Found = [[] for _ in range(pairs.n_labels)]
    step = max(_CELLS_AT_ONCE // pairs.n_labels, 1)
    for first in range(0, len(listed), step):
        part, own = pairs.take(np.arange(first, min(first + step, len(listed))), weights)
        table = part.table(own).astype(np.float64)
        leads = table - share * (table.sum(axis=1, keepdims=True) - table)
        leads[~listed[first : first + step]] = 0
        for k, column in enumerate(np.ascontiguousarray(leads.T)):
            found[k] += [(column[j], first + j, table[j, k]) for j in _top(column, top) if column[j] > 0]
    return found


def _search_pairs(pairs: Pairs, weights: Array, listed: Array, share: float, top: int) -> _Found:
    """Find each label's strongest predicates, in time that follows the observed pairs and not predicates × labels."""
    assert pairs.starts is not None and pairs.members is not None
    predicates = np.repeat(np.arange(len(listed)), np.diff(pairs.starts[: len(listed) + 1]))
    members, weights = pairs.members[: len(predicates)], weights[: len(predicates)].astype(np.float64)
    # A predicate also speaks for the labels that it has no weight for, if it speaks against the others.
    unpaired_leads = -share * np.bincount(predicates, weights, len(listed)) * listed
    unpaired = np.flatnonzero(unpaired_leads > 0)
    unpaired = unpaired[np.argsort(-unpaired_leads[unpaired])]
    leads = ((1 + share) * weights + unpaired_leads[predicates]) * listed[predicates]
    sizes = np.bincount(members, minlength=pairs.n_labels)
    found: _Found = []
    for own in np.split(np.argsort(members, kind="stable"), np.cumsum(sizes)[:-1]):
        others = np.setdiff1d(unpaired[: top + len(own)], predicates[own], assume_unique=True)[:top]
        best = [(leads[at], predicates[at], weights[at]) for at in own[_top(leads[own], top)] if leads[at] > 0]
        found.append(best + [(unpaired_leads[j], j, 0.0) for j in others])
    return found


def _top(values: Array, count: int) -> list[int]:
    best = np.argpartition(-values, count)[:count] if len(values) > count else np.arange(len(values))
    return sorted(best.tolist(), key=lambda j: -values[j])


def _strength(feature: str, weight: float, lead: float) -> Strength:
    return Strength(feature, float(weight), math.exp(min(lead, 700)))
