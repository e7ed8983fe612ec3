"""Classifying one short text in a single compiled call.

For a sentence, the Python between the batch kernels takes ten times as long as they do. This calls the same kernels
from compiled code, on scratch memory that each thread keeps.
"""

import threading
from typing import Any

import numpy as np

from maxent._util.types import Array
from maxent.classifier.classifier import Classifier
from maxent.classifier.predictions import familiarity_of
from maxent.features.builtin.ngrams import Chars, WordPairs, Words, find_char_ngrams, find_pairs, find_word_ngrams
from maxent.features.keys import look_up, merge_repeats, write_keys
from maxent.features.text.tokeniser import character_table, split, survey
from maxent.features.weighting import weigh
from maxent.kernels.jit import kernel
from maxent.linear.losses import normalise
from maxent.linear.weights import gather
from maxent.targets.multiclass import Multiclass

LONGEST = 2**15
DECLINED = -1
_Plain = Words | Chars | WordPairs
_WORDS, _MARKED_WORDS, _CHARS, _PAIRS = range(4)
_SLACK = 64
_MOST_LENGTHS = 32  # Each thread's scratch memory grows with the number of n-gram lengths.


def _classify(
    text: bytes, plan: Array, table: Array, slots: Array, scales: Array, weights: Array,
    bytes_: Array, narrow: Array, keys: Array, wide: Array, floats: Array, by_label: Array,
    starts: Array | None, members: Array | None,
) -> tuple[int, float, float]:  # fmt: skip
    """Return the chosen label's number, its probability and the text's familiarity; DECLINED if the table cannot fold
    it.

    plan[0] is the first label with weights and the bias; the rows after it are each function's kind and lengths.
    `by_label` has room for the scores, then each label's class weight, then its prior score or NaN.
    """
    scores, class_weights, prior = by_label[0], by_label[1], by_label[2]
    size, blocks, n_labels = len(text), len(plan) - 1, len(scores)
    for at in range(size):
        bytes_[at] = text[at]
    ends, documents, terms, row, only = wide[0:2], wide[2:4], wide[4:6], wide[6:8], wide[8:9]
    spans, rules = wide[9 : 9 + 2 * blocks], wide[9 + 2 * blocks :]
    ends[1], data, flags = size, bytes_[size + _SLACK :], bytes_[size + _SLACK // 2 :]
    if survey(bytes_, ends, table, flags) or flags[0]:
        return DECLINED, 0.0, 0.0
    room = (2 * size + _SLACK) * plan[0, 2]
    tokens, opens, closes, numbers = narrow[:room], narrow[room:], narrow[2 * room :], narrow[3 * room :]
    split(bytes_, ends, table, data, tokens, documents)
    found = 0
    for b in range(blocks):
        kind, shortest, longest = plan[b + 1, 0], plan[b + 1, 1], plan[b + 1, 2]
        names = data
        if kind == _PAIRS:
            names = data[2 * size + _SLACK :]
            find_pairs(
                data, tokens, documents, shortest, longest, False, names, narrow[4 * room :], opens, closes, terms
            )
        elif kind == _CHARS:
            find_char_ngrams(data, tokens, documents, shortest, longest, opens, closes, terms)
        else:
            find_word_ngrams(tokens, documents, shortest, longest, kind == _MARKED_WORDS, opens, closes, terms)
        write_keys(names, opens[: terms[1]], closes, b, keys[found:])
        found = merge_repeats(terms, floats[:0], found, keys, floats, numbers, spans[2 * b :], narrow[4 * room :])
    look_up(keys[:found], slots, numbers)
    values, evidence = floats[room:], floats[3 * room :]
    bias, amounts = plan[0, 1] > 0, floats[2 * room :]
    weigh(only, spans, rules, numbers, floats, None, scales, bias, closes, amounts, row, opens, values, evidence)
    for k in range(n_labels):
        scores[k] = 0
    gather(opens, values, 0, row[1], weights, n_labels - plan[0, 0], starts, members, scores, plan[0, 0])
    for k in range(0 if evidence[0] or np.isnan(prior[0]) else n_labels):
        scores[k] = prior[k]
    familiarity = familiarity_of(scores, evidence[0])
    normalise(scores, 0, n_labels)
    best = 0
    for k in range(n_labels):
        best = k if scores[k] * class_weights[k] > scores[best] * class_weights[best] else best
    return best, scores[best], familiarity


classify = kernel(_classify, nogil=False)


class Scratch(threading.local):
    """One thread's working memory for `classify`, whose `arguments` follow the text in a call."""

    def __init__(self, classifier: Classifier, plan: Array) -> None:
        vectoriser = classifier.features.vectoriser
        pairs = classifier.weights.pairs
        room = (2 * LONGEST + _SLACK) * int(plan[0, 2])
        wide = np.concatenate([np.zeros(9 + vectoriser.rules.size, np.int64), vectoriser.rules.ravel()])
        by_label = np.ones((3, pairs.n_labels))
        by_label[1] = 1 if classifier.rule.class_weights is None else classifier.rule.class_weights
        by_label[2] = np.nan if classifier.rule.prior_scores is None else classifier.rule.prior_scores
        self.rule = tuple(classifier.labels), classifier.rule.least_familiarity, classifier.rule.least_probability
        self.arguments: tuple[Any, ...] = (
            plan, character_table(vectoriser.functions[0].case), vectoriser.table.slots, vectoriser.scales,  # type: ignore[attr-defined]
            classifier.weights.values, np.zeros(3 * (LONGEST + _SLACK) + 2 * room, np.uint8),
            np.empty(8 * room + 2**17, np.uint32), np.empty(room, np.uint64), wide, np.empty(3 * room + 1, np.float32),
            by_label, pairs.starts, pairs.members,
        )  # fmt: skip


def _step(function: _Plain) -> tuple[int, int, int]:
    if isinstance(function, WordPairs):
        return _PAIRS, 1, function.window
    return _CHARS if isinstance(function, Chars) else int(bool(function.markers)), *function.ngrams


def scratch_for(classifier: Classifier) -> Scratch | None:
    """Prepare to classify single texts, or return None unless the features are only words, chars and word pairs."""
    features, functions = classifier.features, classifier.features.vectoriser.functions
    plain = [each for each in functions if isinstance(each, _Plain) and each.uses_plain_tokens and not each.column]
    if features.joint or features.candidates or len(plain) < len(functions) or len({each.case for each in plain}) != 1:
        return None
    if classifier.targets_type.link is not Multiclass.link or classifier.targets_type.decide is not Multiclass.decide:
        return None
    steps = list(map(_step, plain))
    lengths = sum(longest - shortest + 1 for _, shortest, longest in steps)
    if lengths > _MOST_LENGTHS:
        return None
    plan = np.array([(classifier.weights.pairs.first, features.vectoriser.bias, lengths), *steps], np.int64)
    return Scratch(classifier, plan)
