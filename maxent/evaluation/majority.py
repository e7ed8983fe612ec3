"""The majority baseline: always answering with the label that was commonest in training, among a row's candidates."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from maxent.evaluation.tally import Codes


def majority_answers(label_counts: ArrayLike, rows: int, candidates: NDArray[np.bool_] | None = None) -> Codes:
    """Give the column of each row's answer, which in a tie is the first.

    `label_counts` is each label's total row weight in training, without class weights. `candidates` is rows × labels.
    """
    if candidates is None:
        return np.full(rows, np.argmax(label_counts))
    answers: Codes = np.where(candidates, label_counts, -1).argmax(axis=1)
    return answers
