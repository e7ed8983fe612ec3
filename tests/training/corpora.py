"""Seeded made-up corpora whose labels follow their words, with noise."""

from pathlib import Path

import numpy as np

SUPPORT = Path(__file__).parents[2] / "corpora" / "support.csv"


def topical(rows, labels=3, seed=0, words=400, length=8, signal=0.3):
    """Each label favours its own slice of the vocabulary."""
    random = np.random.default_rng(seed)
    truth = random.integers(labels, size=rows)
    share = words // labels
    own = truth[:, None] * share + random.zipf(1.3, (rows, length)) % share
    chosen = np.where(random.random((rows, length)) < signal, own, random.integers(words, size=(rows, length)))
    spelling = ["".join(letters) for letters in np.random.default_rng(99).choice(list("abcdefghijklmnop"), (words, 5))]
    return [" ".join(spelling[word] for word in row) for row in chosen], [f"topic {label}" for label in truth]
