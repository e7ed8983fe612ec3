"""NLTK's reasons to stop training."""

from dataclasses import dataclass
from typing import NamedTuple


class Score(NamedTuple):
    log_likelihood: float
    """As NLTK defines it: the logarithm of the true labels' mean probability."""
    accuracy: float


@dataclass(frozen=True)
class Cutoffs:
    max_iter: int = 100
    min_ll: float | None = None
    min_lldelta: float | None = None
    max_acc: float | None = None
    min_accdelta: float | None = None

    @property
    def need_scores(self) -> bool:
        return any(each is not None for each in (self.min_ll, self.min_lldelta, self.max_acc, self.min_accdelta))

    def reached(self, score: Score, previous: Score | None) -> bool:
        """`previous` is None after the first update, whose gain NLTK does not judge."""
        if self.min_ll is not None and score.log_likelihood >= -abs(self.min_ll):
            return True
        if self.max_acc is not None and score.accuracy >= self.max_acc:
            return True
        return previous is not None and any(
            least is not None and new - old <= abs(least)
            for least, new, old in zip((self.min_lldelta, self.min_accdelta), score, previous, strict=True)
        )
