"""How much more a score, or a difference of two, varies than its tested rows show, given how they were split.

Write row i's result as a part of its own, plus an effect h(i, j) of each row j that its model was trained on. The
spread of the results shows Σ h(i, j)². Cross-validation also tests j on a model trained on i, and rows that are alike
help each other alike, so the mean's variance has Σ h(i, j)·h(j, i) too. By Cauchy and Schwarz, that at most doubles
it. Repeats meet the same pairs of rows again, so the bound holds for each row's mean over them.
"""

from collections.abc import Sequence

import numpy as np

from maxent.corpus.splits import Split

# With equal variants on 300 rows of mr and trec, the true factor was from 1.2 to 2.1, and highest with no signal.
_CROSS_VALIDATION = 2.0
# On the same rows, it was up to 1.2 for folds in time order and for a held-out fifth.
_LEAST_ONE_WAY = 1.25


def variance_inflation(splits: Sequence[Split]) -> float:
    """The factor by which the variance of a mean over the tested rows of `splits` exceeds that of independent rows."""
    first, last = splits[0], splits[-1]
    if any(np.isin(split.test, first.train).any() for split in splits[1:]):
        return _CROSS_VALIDATION
    # No two rows swap roles, which leaves the luck of the training rows: Nadeau and Bengio's term for one split.
    return max(_LEAST_ONE_WAY, 1 + len(last.test) / len(last.train))
