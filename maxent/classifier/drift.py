"""Whether new rows, which have no labels, still look like those on which a model was tested.

Each test is of two samples of rows that the model had not seen, with near-copies counted once. If nothing has changed,
each row is as likely to have fallen in either sample, in proportion to their sizes.
"""

from collections import defaultdict
from dataclasses import asdict, dataclass, field
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from maxent._util.threads import thread_count
from maxent._util.types import Array
from maxent.classifier.classifier import Classifier
from maxent.classifier.predictions import STATUSES, UNCERTAIN, Predictions
from maxent.classifier.summary import Reference
from maxent.data.documents import Documents
from maxent.errors import MaxentError, counted, listed, percent
from maxent.features.builtin.ngrams import Words
from maxent.features.duplicates import copies_among
from maxent.features.function import Batch
from maxent.features.key_tables import MISSING
from maxent.features.terms import Names
from maxent.features.text.characters import as_written

# Rows of a kind that the model has not learnt get low probabilities, and crowd into the few labels that are nearest.
# The doubtful rows are this share of the ordinary ones. A label counts towards an alarm by how far its surprise, which
# is −log p, exceeds the second figure. Both were chosen on banking77's training rows, with some intents left out.
_DOUBTFUL, _LEAST_SURPRISE, _SIMULATIONS = 0.2, 2.0, 2000
# Each test's chance of a false alarm. They add up to about one in twenty. Doubt and new words also raise an alarm
# together, each on weaker evidence.
_OF_DOUBT, _OF_WORDS, _OF_OTHERS = 0.03, 0.005, 0.002
_OF_DOUBT_WITH_WORDS, _OF_WORDS_WITH_DOUBT = 0.12, 0.25
# Held-out rows were scored by models of fewer rows, so the final model has fewer doubts: as many with 10 labels, and at
# most this share with 50 or more. On the training rows of nine corpora, a lower share raised the false alarms.
_DOUBTS_LEFT = (10, 50), (1.0, 0.9)
# Among many rows any change is certain, so one must also be large enough to matter: in the share of a status or of a
# label, and in the share of the rows that would have to change label for the two mixes to be the same.
_LEAST_CHANGE, _LEAST_CHANGE_OF_MIX = 0.03, 0.2
_MOST_READ_FOR_WORDS, _WORDS_LISTED, _EXAMPLES = 20_000, 20, 10


class Change(NamedTuple):
    """A share of the reference rows, and the same of the new ones."""

    before: float
    now: float

    def __str__(self) -> str:
        return f"from {percent(self.before)} to {percent(self.now)}"


@dataclass(frozen=True)
class Example:
    """A new row that shows what has changed."""

    row: int
    """1 is the first."""
    text: str
    label: Any
    probability: float
    status: str


@dataclass(frozen=True)
class Drift:
    """How some new rows differ from the reference rows. Near-copies count as one row."""

    findings: list[str]
    """A sentence for each change that is beyond chance, and large enough to matter."""
    documents: int
    reference_documents: int
    unfamiliar: Change
    """With the rows that have no evidence."""
    uncertain: Change
    labels: dict[Any, Change] = field(repr=False)
    """The share of rows that are given each label, the most changed first."""
    new_words: dict[str, int] = field(repr=False)
    """The commonest words and phrases that the model does not know, with the number of rows that have each."""
    examples: list[Example] = field(repr=False)

    @property
    def drifted(self) -> bool:
        return bool(self.findings)

    @property
    def headline(self) -> str:
        """The verdict, in one sentence."""
        verb = "differ from" if self.drifted else "show no clear change from"
        return (
            f"These {counted(self.documents, 'distinct row')} {verb} the {self.reference_documents:,} reference rows."
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the figures as values that JSON can hold."""
        changes = {name: getattr(self, name)._asdict() for name in ("unfamiliar", "uncertain")}
        labels = {str(label): change._asdict() for label, change in self.labels.items()}
        return {"drifted": self.drifted} | asdict(self) | changes | {"labels": labels}

    def __str__(self) -> str:
        return "\n".join([self.headline, *self.findings])


def reference_of(predictions: Predictions, copies: Array, doubt: float | None = None) -> Reference:
    """Count what a model made of some rows, and of near-copies only once. `doubt` is by default their own."""
    rows = np.unique(copies, return_index=True)[1]
    probability, codes, given = predictions.probability[rows], predictions.status_codes[rows], predictions.chosen[rows]
    doubt = float(np.quantile(probability, _DOUBTFUL)) if doubt is None else doubt
    every, doubted = (
        tuple(given.label_sizes(weights).astype(int).tolist())
        for weights in (np.ones(len(rows)), 1.0 * (probability < doubt))
    )
    uncertain, unfamiliar = codes == STATUSES.index(UNCERTAIN), codes > STATUSES.index(UNCERTAIN)
    return Reference(len(rows), every, doubted, doubt, int(uncertain.sum()), int(unfamiliar.sum()))


def drift_of(classifier: Classifier, documents: Documents, usual: Documents | None, threads: int | None) -> Drift:
    """Compare some documents with `usual` ones or, by default, with the held-out rows of the model's training."""
    if not len(documents) or (usual is not None and not len(usual)):
        raise MaxentError("There are no documents to compare. Give some.")
    before, cores = classifier.training.reference, thread_count(threads)
    if usual is not None:
        before = reference_of(classifier.predict(usual, threads), copies_among(usual, cores))
    if before is None:
        raise MaxentError(
            "This model keeps no record of held-out rows, as happens with a given l2 and after an update or shrinking. "
            "Give ordinary rows that it was not trained on as the reference, with --reference or reference=."
        )
    predictions, copies = classifier.predict(documents, threads), copies_among(documents, cores)
    now, rows = reference_of(predictions, copies, before.doubt), np.unique(copies, return_index=True)[1]
    share, sizes = now.documents / (now.documents + before.documents), np.array([before.documents, now.documents])
    statuses = {name: np.array([getattr(before, name), getattr(now, name)]) for name in ("unfamiliar", "uncertain")}
    changes = {name: Change(*(counts / sizes).tolist()) for name, counts in statuses.items()}
    findings = [
        f"The share of {name} rows has risen {change}."
        for name, change in changes.items()
        if change.now - change.before >= _LEAST_CHANGE
        and _surprise(statuses[name][0], statuses[name][1], share) > -np.log(_OF_OTHERS / 2)
    ]
    given = np.array([before.given, now.given])
    mix = {label: Change(*pair) for label, pair in zip(classifier.labels, (given.T / sizes).tolist(), strict=True)}
    findings += _changes_of_mix(mix, given, share)
    odds = share / (1 - share) * (float(np.interp(len(mix), *_DOUBTS_LEFT)) if usual is None else 1)
    crowded, of_doubt = _crowded_labels(np.array(before.doubted), np.array(now.doubted), odds / (1 + odds))
    words, of_words = _new_words(classifier, documents, rows[:: len(rows) // _MOST_READ_FOR_WORDS + 1])
    together = of_doubt < _OF_DOUBT_WITH_WORDS and of_words.min(initial=1) < _OF_WORDS_WITH_DOUBT
    crowded = crowded if together or of_doubt < _OF_DOUBT else crowded[:0]
    bursts = list(compress(words, of_words < (_OF_WORDS_WITH_DOUBT if together else _OF_WORDS)))
    if len(crowded):
        names = listed(classifier.labels.decode(crowded[:5]))
        findings.append(f"Unusually many doubtful rows are given {names}. They may be of a kind that has no label yet.")
    if bursts:
        findings.append(f"Many rows have words that training rows hardly had: {listed(map(repr, bursts))}.")
    telling = np.zeros(len(documents))
    telling[[row for word in bursts for row in words[word]]] += 1
    cells = predictions.chosen.indicators()
    in_crowded = cells.rows[np.isin(cells.indices, crowded[:5])]
    telling[in_crowded] += predictions.probability[in_crowded] < before.doubt
    return Drift(
        findings, now.documents, before.documents, changes["unfamiliar"], changes["uncertain"],
        dict(sorted(mix.items(), key=lambda item: -abs(item[1].now - item[1].before))),
        {word: len(own) for word, own in list(words.items())[:_WORDS_LISTED]},
        _examples(documents, predictions, rows, telling),
    )  # fmt: skip


def _surprise(before: Any, now: Any, share: float) -> Any:
    """Return −log of the chance that as many of both samples' rows as `now`, or more, fall in one with this share."""
    from scipy.special import bdtrc

    return -np.log(np.maximum(bdtrc(now - 1, before + now, share), 1e-300))


def _changes_of_mix(mix: dict[Any, Change], given: Array, share: float) -> list[str]:
    """Name the labels whose share has changed, or else say if the mix as a whole has."""
    from scipy.special import chdtrc

    (before, now), gaps = given, np.abs([change.now - change.before for change in mix.values()])
    surprises = np.maximum(_surprise(before, now, share), _surprise(now, before, 1 - share))
    changed = np.flatnonzero((surprises > -np.log(_OF_OTHERS / 2 / len(mix))) & (gaps >= _LEAST_CHANGE))
    if len(changed):
        named = [list(mix.items())[at] for at in changed[np.argsort(-gaps[changed], kind="stable")]]
        return [f"The share of rows given {label} has gone {change}." for label, change in named]
    totals = np.maximum(before + now, 1)
    chi_squared = ((now - share * (before + now)) ** 2 / (totals * share * (1 - share))).sum()
    # With few rows for each label, χ² has a longer tail than its formula says.
    is_certain = chdtrc(len(mix), chi_squared) < _OF_OTHERS**2 and min(before.sum(), now.sum()) >= 5 * len(mix)
    return ["The mix of labels has changed."] * bool(is_certain and gaps.sum() / 2 >= _LEAST_CHANGE_OF_MIX)


def _crowded_labels(before: Array, now: Array, share: float) -> tuple[Array, float]:
    """Return the labels that have too many doubtful rows, the worst first, and the p-value of them all together."""
    codes = np.flatnonzero(totals := before + now)
    simulated = np.random.default_rng(0).binomial(totals[codes], share, (_SIMULATIONS, len(codes)))
    counts = np.vstack([now[codes], simulated])
    excesses = np.maximum(_surprise(totals[codes] - counts, counts, share) - _LEAST_SURPRISE, 0)
    worst = codes[np.argsort(-excesses[0], kind="stable")][: np.count_nonzero(excesses[0])]
    return worst, float(np.mean(excesses.sum(axis=1) >= excesses[0].sum()))


def _new_words(classifier: Classifier, documents: Documents, rows: Array) -> tuple[dict[str, list[int]], Array]:
    """Return the unknown words and phrases that several rows have, with those rows; and a p-value for each.

    One that the model does not know was in fewer training rows than its function's least count.
    """
    vectoriser, training = classifier.features.vectoriser, classifier.training
    block = next((block for block, each in enumerate(vectoriser.owners) if isinstance(each, Words)), None)
    if block is None:
        return {}, np.empty(0)
    function, holders, some = vectoriser.owners[block], defaultdict[str, set[int]](set), documents[rows]
    for batch in some.batches():
        (terms,) = function.terms(Batch(some[batch]))
        new = np.flatnonzero(vectoriser.table.find(terms, block) == MISSING)
        owners = rows[batch][np.searchsorted(terms.indptr, new, "right") - 1].tolist()
        for name, row in zip(
            Names.of_slices(terms.data, terms.starts[new], terms.ends[new]).strings(), owners, strict=True
        ):
            holders[name].add(row)
    # New numbers, such as dates, come every day.
    repeated = {name: own for name, own in holders.items() if len(own) > 1 and _is_wording(name)}
    words = {
        as_written(name): sorted(own)
        for name, own in sorted(repeated.items(), key=lambda item: (-len(item[1]), item[0]))
    }
    if classifier.step or "select" in training.settings:
        return words, np.ones(len(words))
    counts, most_before = (
        np.array(list(map(len, words.values())), int),
        max(function.least_count(training.documents, False), 2) - 1,
    )
    # By Zipf's law, about this many terms are common enough to have had the chance.
    tried = (np.diff(vectoriser.edges)[block] + len(words)) / np.maximum(counts, 1)
    surprises = _surprise(most_before, counts, len(rows) / (len(rows) + training.documents))
    return words, tried * np.exp(-surprises)


def _is_wording(name: str) -> bool:
    return (
        "<" not in name
        and not any(map(str.isdigit, name))
        and all(any(map(str.isalpha, each)) for each in name.split())
    )


def _examples(documents: Documents, predictions: Predictions, rows: Array, telling: Array) -> list[Example]:
    """Return the rows that most findings rest on and then the unfamiliar ones, the least probable first."""
    order = np.lexsort((predictions.probability[rows], predictions.is_familiar[rows], -telling[rows]))
    chosen = documents[shown := rows[order[:_EXAMPLES]]]
    found = zip(chosen.row_numbers.tolist(), chosen.shown(), map(predictions.__getitem__, shown.tolist()), strict=True)
    return [Example(row, text, *prediction) for row, text, prediction in found]
