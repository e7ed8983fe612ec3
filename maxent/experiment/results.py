"""What an experiment found."""

import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from maxent.errors import MaxentError, suggestion
from maxent.evaluation.scores import Scores
from maxent.evaluation.uncertainty import ALPHA, Interval, PairedTest, holm, paired_test
from maxent.experiment.outcomes import Predictions
from maxent.kernels.jit import Array
from maxent.model.model import Model


class UnknownVariant(MaxentError, LookupError):
    """A result was asked for a name that it lacks."""


class CurvePoint(NamedTuple):
    documents: int
    """Training rows, on average over the folds."""
    score: float
    interval: Interval


@dataclass(frozen=True, eq=False)
class Entry:
    """A variant or a baseline, scored on the tested rows of all folds together."""

    name: str
    kind: Literal["variant", "ablation", "baseline"]
    evaluation: Scores
    predictions: Predictions = field(repr=False)
    fits: list[dict[str, Any]] = field(default_factory=list, repr=False)
    mistakes: list[dict[str, Any]] = field(default_factory=list, repr=False)
    curve: list[CurvePoint] = field(default_factory=list, repr=False)
    path: tuple[str, str, float] | None = field(default=None, repr=False)
    """On a regularisation path: the path's name, the key that varies along it, and its value here."""
    dev: float | None = None
    test: PairedTest | None = None
    """Against the first variant."""
    p_value: float | None = None
    """The test's, after Holm's correction."""

    @property
    def differs(self) -> bool:
        return self.p_value is not None and self.p_value < ALPHA

    @property
    def statuses(self) -> list[str]:
        return list(dict.fromkeys(fit["status"] for fit in self.fits if "status" in fit))

    @property
    def abstention(self) -> dict[str, Any] | None:
        """With `precision`, the share of tested rows that were answered, and how many of those were right."""
        if not any(fit.get("abstention") for fit in self.fits):
            return None
        sure = self.predictions.sure
        return {
            "coverage": float(sure.mean()),
            "precision": float(self.evaluation.correct[sure].mean()) if sure.any() else None,
        }

    def score(self, metric: str) -> float:
        return float(getattr(self.evaluation, metric))

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "kind": self.kind,
            **self.evaluation.to_dict(),
            "dev": self.dev,
            "abstention": self.abstention,
            "against_first": self.test and self.test.to_dict() | {"adjusted_p_value": self.p_value},
            "learning_curve": [point._asdict() | {"interval": point.interval.to_list()} for point in self.curve],
            "fits": self.fits,
        }


def tested_against_first(entries: list[Entry], metric: str, groups: Array | None, inflation: float) -> list[Entry]:
    """Give each entry but the first its paired test, whose variance is multiplied by `inflation`."""
    first, *others = entries
    scores = first.evaluation.row_scores(metric)
    tests = [paired_test(scores, entry.evaluation.row_scores(metric), groups, inflation) for entry in others]
    adjusted = zip(others, tests, holm([test.p_value for test in tests]), strict=True)
    return [first, *(replace(entry, test=test, p_value=p_value) for entry, test, p_value in adjusted)]


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """What `maxent.run` gives. Its headline figures are those of the chosen variant."""

    title: str
    method: str
    """How rows were tested, such as "5-fold cross-validation"."""
    metric: str
    documents: int
    """How many different rows were tested."""
    variants: list[Entry]
    """The variants in the config's order, then the ablations, then the baselines."""
    chosen: Entry
    model: Model
    """The chosen variant, trained on all the training rows."""
    chosen_on: str | None = None
    """"dev" or "tested" rows, or None if the first variant was taken."""
    seen_in_training: int = 0
    """Tested rows whose text also occurs among their model's training rows."""
    cautions: tuple[str, ...] = ()
    """Other reasons to doubt the figures, for the verdict."""
    final_test: Scores | None = None
    """The model on the corpus's test split, when the variants were tested on folds."""
    notes: tuple[str, ...] = ()
    provenance: dict[str, Any] = field(default_factory=dict)
    folder: Path | None = None

    @property
    def evaluation(self) -> Any:
        return self.chosen.evaluation

    @property
    def accuracy(self) -> float:
        return self.chosen.evaluation.accuracy

    @property
    def macro_f1(self) -> float:
        return self.chosen.evaluation.macro_f1

    @property
    def log_loss(self) -> float:
        return self.chosen.evaluation.log_loss

    @property
    def verdict(self) -> list[str]:
        """The findings in words, the main one first."""
        from maxent.experiment.verdict import verdict

        return verdict(self)

    def __getitem__(self, name: str) -> Entry:
        entries = {entry.name: entry for entry in self.variants}
        if name not in entries:
            raise UnknownVariant(f"There is no variant {name!r}. {suggestion(name, entries)}")
        return entries[name]

    def __str__(self) -> str:
        return "\n".join(self.verdict)

    def __repr__(self) -> str:
        return f"Result({self.metric}={self.chosen.score(self.metric):.4f}, folder='{self.folder}')"

    def to_dict(self) -> dict[str, Any]:
        """What results.json holds."""
        simple = ("verdict", "method", "metric", "documents", "accuracy", "macro_f1", "log_loss", "seen_in_training")
        found: dict[str, Any] = _finite(
            {name: getattr(self, name) for name in simple}
            | {"chosen": self.chosen.name, "chosen_on": self.chosen_on, "notes": self.notes, **self.provenance}
            | {"model": self.model.training.to_dict(), "final_test": self.final_test and self.final_test.to_dict()}
            | {"variants": [entry.to_dict() for entry in self.variants]}
        )
        return found


def _finite(value: Any) -> Any:
    """JSON has no infinity, which is the gap of a fit with no penalty."""
    if isinstance(value, dict):
        return {key: _finite(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
