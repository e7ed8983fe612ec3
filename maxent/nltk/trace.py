"""The table that NLTK's `trace` argument asks for."""

from dataclasses import dataclass

from maxent.nltk.cutoffs import Score


@dataclass(frozen=True)
class Trace:
    level: int

    @property
    def shows_scores(self) -> bool:
        return self.level > 2

    def begin(self, iterations: int) -> None:
        if self.level > 0:
            print(f"  ==> Training ({iterations} iterations)")
        if self.shows_scores:
            print(f"\n{'Iteration':>15}{'Log Likelihood':>18}{'Accuracy':>12}\n{'-' * 39:>45}")

    def row(self, iteration: int | str, score: Score | None) -> None:
        if score and self.shows_scores:
            print(f"{iteration:>14}{score.log_likelihood:18.5f}{score.accuracy:13.3f}")

    def interrupted(self) -> None:
        print("      Training stopped: keyboard interrupt")
