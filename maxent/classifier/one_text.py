"""Classifying one short text in a single compiled call.

For a sentence, the Python between the batch kernels takes ten times as long as they do. This calls the same kernels
from compiled code, on scratch memory that each thread keeps.
"""

import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from maxent._util.types import Array
from maxent.classifier.classifier import Classifier
from maxent.classifier.predictions import STATUSES, Prediction, familiarity_of, status_of
from maxent.data.documents import Documents
from maxent.features.function import Batch, all_terms
from maxent.features.row_kernel import Given, Lookup, Scratch, write_rows
from maxent.features.text.characters import normalised
from maxent.features.text.tokeniser import CASES, PADDING, TABLES, character_table, learn, shorten_runs, split, survey
from maxent.kernels.jit import inline, kernel
from maxent.kernels.pinning import unpinned, with_pinned
from maxent.linear.losses import largest, normalise
from maxent.linear.weights import fetch_weights, gather
from maxent.targets.multiclass import Multiclass

LONGEST = 2**15
_MOST_GIVEN = 2**17
_UNSTABLE, _SHAPE = -1, CASES.index("shape")


class _Buffers(NamedTuple):
    """Where one text and its row are kept."""

    text: Array  # uint8: the text, and then the bytes of each stream of tokens
    places: Array  # uint32: the tokens' starts, and then the row's columns
    ends: Array  # int64: pairs for the text, its row and its group of one; then each stream's table and its tokens
    values: Array  # float32: the evidence, and then the row's values
    by_label: Array
    """The scores, then each label's class weight, then its prior score or NaN, and then scratch."""


@inline
def _tokenise(size: int, is_normal: bool, tables: Array, buffers: _Buffers) -> int:
    """Split the text in the buffers for each stream, and return 0.

    Return _UNSTABLE if it must be normalised first, or that less a page which a table lacks.
    """
    raw, ends, streams = buffers.text, buffers.ends[0], (len(buffers.ends) - 3) // 2
    ends[1], flags, written, count = size, raw[size + PADDING :], size + PADDING + 1, 0
    for stream in range(streams):
        case, document, tokens = buffers.ends[3 + stream, 0], buffers.ends[3 + streams + stream], buffers.places[count:]
        page = survey(raw, ends, tables[case], flags)
        if page or (flags[0] and not is_normal):
            return _UNSTABLE - page
        split(raw, ends, tables[case], raw[written:], tokens, document)
        if case == _SHAPE:
            shorten_runs(raw[written:], tokens, document[1])
        for t in range(document[1] + 1):
            tokens[t] += written
        written, document[0], document[1] = int(tokens[document[1]]), count, count + document[1]
        count = document[1] + 1
    return 0


@inline
def _classify(
    tables: Array, buffers: _Buffers, given: Given, lookup: Lookup, scratch: Scratch,
    weights: Array, first: int, starts: Array | None, members: Array | None,
    least_probability: float, least_familiarity: float, text: bytes, is_normal: bool,
) -> tuple[int, float, int]:  # fmt: skip
    """Return the numbers of the chosen label and of its status, around its probability, or why `_tokenise` stopped."""
    by_label = buffers.by_label
    scores, class_weights, prior, merits = by_label[0], by_label[1], by_label[2], by_label[3]
    n_labels, row, documents = len(scores), buffers.ends[1], buffers.ends[(len(buffers.ends) + 3) // 2 :]
    for at in range(len(text)):
        buffers.text[at] = text[at]
    obstacle = _tokenise(len(text), is_normal, tables, buffers)
    if obstacle:
        return obstacle, 0.0, 0
    indices, evidence, values = buffers.places[documents[-1, 1] + 1 :], buffers.values, buffers.values[1:]
    write_rows(
        buffers.text, buffers.places, documents, buffers.ends[2], given, lookup, scratch, row, indices, values, evidence
    )
    if starts is None:
        fetch_weights(indices, 0, row[1], weights, n_labels - first)
    for k in range(n_labels):
        scores[k] = 0
    gather(indices, values, 0, row[1], weights, n_labels - first, starts, members, scores, first)
    for k in range(0 if evidence[0] or np.isnan(prior[0]) else n_labels):
        scores[k] = prior[k]
    familiarity = familiarity_of(scores, evidence[0])
    normalise(scores, 0, n_labels)
    for k in range(n_labels):
        merits[k] = scores[k] * class_weights[k]
    best, top = 0, largest(merits)
    while best < n_labels - 1 and merits[best] < top:
        best += 1
    return best, scores[best], status_of(scores[best], familiarity, least_probability, least_familiarity)


def _classify_pinned(memory: Array, kind: Any, text: bytes, is_normal: bool) -> Any:
    """Call `_classify` with the arguments that are pinned in `memory`."""
    return _classify(*unpinned(memory, kind), text, is_normal)  # type: ignore[call-arg]


_compiled = kernel(_classify_pinned, nogil=False)


class OneText(threading.local):
    """Each thread's own `classify`, which answers for one document, or gives None if it must go the way of a batch."""

    def __init__(self, classifier: Classifier, as_documents: Callable[[Any], Documents]) -> None:
        features, kind = classifier.features, classifier.targets_type
        is_plain = kind.link is Multiclass.link and kind.decide is Multiclass.decide
        self.classify: Callable[[Any], Prediction | None] = lambda _: None
        if is_plain and not (features.joint or features.candidates):
            self.classify = _classifying(classifier, as_documents)


def _classifying(
    classifier: Classifier, as_documents: Callable[[Any], Documents]
) -> Callable[[Any], Prediction | None]:
    (writer, weights), rule, labels = classifier.scorer, classifier.rule, tuple(classifier.labels)
    by_label, cases, others = np.ones((4, len(labels))), writer.cases or ["kept"], writer.others
    by_label[1] = 1 if rule.class_weights is None else rule.class_weights
    by_label[2] = np.nan if rule.prior_scores is None else rule.prior_scores
    most = LONGEST + 3, 2 * (LONGEST + PADDING), _MOST_GIVEN * bool(others)
    room, given, tables = writer.most_terms(*most)[1] + 2, writer.given(most[2], 1), list(map(character_table, cases))
    ends = np.array([(0, 0), (0, 0), (0, 1), *((CASES.index(case), 0) for case in cases * 2)])
    text_room, places = (len(cases) + 1) * most[1], np.empty(len(cases) * most[0] + room, np.uint32)
    buffers = _Buffers(np.zeros(text_room, np.uint8), places, ends, np.empty(room, np.float32), by_label)
    pairs, scratch = weights.pairs, writer.scratch(1, *most)
    fixed = (
        TABLES, buffers, given, writer.lookup, scratch, weights.values, pairs.first, pairs.starts, pairs.members,
        float(rule.least_probability), float(rule.least_familiarity),
    )  # fmt: skip
    compiled, new = with_pinned(_compiled, fixed, b"", False), tuple.__new__
    needs_batch = bool(others or classifier.strip)

    def classify(document: Any) -> Prediction | None:
        if needs_batch or type(document) is not str:
            batch = Batch(as_documents(document))
            document = batch.texts()[0] if writer.cases else ""
            blocks = all_terms(others, batch) if len(document) <= LONGEST else None
            if blocks is None or sum(map(len, blocks)) > _MOST_GIVEN:
                return None
            if others:
                writer.fill(given, blocks)
        text, is_normal = document.encode("utf-8", "surrogatepass"), False
        while len(text) <= LONGEST:
            best, probability, status = compiled(text, is_normal)
            if best >= 0:
                return new(Prediction, (labels[best], probability, STATUSES[status]))
            if best < _UNSTABLE:
                for table, case in zip(tables, cases, strict=True):
                    learn(table, _UNSTABLE - best, case)
            elif len(cases) == 1:
                text, is_normal = normalised(document, cases[0]).encode("utf-8", "surrogatepass"), True
            else:
                break  # Each stream would need the text normalised in its own way.
        return None

    return classify
