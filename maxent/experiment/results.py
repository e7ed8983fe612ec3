"""What an experiment found, in figures and in words."""

import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any, Literal, NamedTuple

from maxent._util.types import Array
from maxent.classifier.predictions import Predictions
from maxent.data.documents import Documents
from maxent.errors import MaxentError, counted, listed, percent, suggestion
from maxent.evaluation.metrics import MultilabelEvaluation, Scores
from maxent.evaluation.uncertainty import ALPHA, Interval, PairedTest, holm, paired_test
from maxent.experiment.baselines import MAJORITY
from maxent.model.model import Model

METRIC_NAMES = {"accuracy": "accuracy", "macro_f1": "macro F1", "micro_f1": "micro F1", "log_loss": "log loss"}
_SPELT_OUT = 4
_CHOICES = {
    None: "The saved model is the first variant, since choosing on the test split would flatter the winner.",
    "dev": "The saved model is {name}, which did best on the dev split.",
    "tested": "The saved model is {name}, which did best here. As the best of several, it may be flattered.",
}


class UnknownVariant(MaxentError, LookupError):
    """A result was asked for a name that it lacks."""


class CurvePoint(NamedTuple):
    """One point of a learning curve."""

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
    """Those that were explained."""
    compared: tuple[str, ...] = field(default=(), repr=False)
    """The keys of `compare` that made it."""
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
        """Whether it differs from the first variant by more than chance."""
        return self.p_value is not None and self.p_value < ALPHA

    @property
    def solver_statuses(self) -> list[str]:
        """The distinct ways in which its solvers ended."""
        return list(dict.fromkeys(fit["status"] for fit in self.fits if "status" in fit))

    @property
    def abstention(self) -> dict[str, Any] | None:
        """With `precision`, the share of tested rows that were answered, and how many of those were right."""
        if not any(fit.get("abstention") for fit in self.fits):
            return None
        sure = self.predictions.is_ok
        return {
            "coverage": float(sure.mean()),
            "precision": float(self.evaluation.correct[sure].mean()) if sure.any() else None,
        }

    def mean_of_fits(self, figure: str) -> float:
        """Return the mean of a figure, such as seconds or iterations, over its fits on whole training sets."""
        return fmean(fit[figure] for fit in self.fits if fit.get("share", 1) == 1)

    def score(self, metric: str) -> float:
        """Return the entry's figure for a metric."""
        return float(getattr(self.evaluation, metric))

    def to_dict(self) -> dict[str, Any]:
        """Return the entry as values that JSON can hold."""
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
    tested: Documents
    """The tested rows, in the order of each entry's predictions."""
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
        return _verdict(self)

    @property
    def race(self) -> list[Entry]:
        """The variants from the fastest to the slowest, if their solvers are compared. Those that converged lead."""
        entrants = [entry for entry in self.variants if entry.kind == "variant" and "solver" in entry.compared]
        ranked = sorted(
            entrants, key=lambda each: (each.solver_statuses != ["converged"], each.mean_of_fits("seconds"))
        )
        return ranked if len(ranked) > 1 else []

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
        """Return what results.json holds."""
        simple = ("verdict", "method", "metric", "documents", "accuracy", "macro_f1", "log_loss", "seen_in_training")
        found: dict[str, Any] = _finite(
            {name: getattr(self, name) for name in simple}
            | {"chosen": self.chosen.name, "chosen_on": self.chosen_on, "notes": self.notes, **self.provenance}
            | {"model": self.model.training.to_dict(), "final_test": self.final_test and self.final_test.to_dict()}
            | {"variants": [entry.to_dict() for entry in self.variants]}
        )
        return found


def _finite(value: Any) -> Any:
    """Replace infinite numbers by None, since JSON has none. The gap of a fit with no penalty may be one."""
    if isinstance(value, dict):
        return {key: _finite(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def format_score(metric: str, value: float) -> str:
    """Write a score as a percentage, or for log loss as a number."""
    return f"{value:.3f}" if metric == "log_loss" else percent(value)


def format_interval(metric: str, scores: Scores) -> str:
    """Write the 95% interval of a metric."""
    low, high = scores.interval(metric)
    return f"{format_score(metric, low)} to {format_score(metric, high)}"


def format_difference(metric: str, value: float) -> str:
    """Write a difference of scores with its sign: in points, except for log loss."""
    return f"{value:+.3f}" if metric == "log_loss" else f"{100 * value:+.1f}"


def finding(metric: str, entry: Entry) -> str:
    """Return how an entry compares with the first variant, by the corrected p-value and not by the interval."""
    if entry.test is None:
        return "reference"
    if not entry.differs:
        return "within noise"
    return "better" if (entry.test.difference > 0) != (metric == "log_loss") else "worse"


def _verdict(result: Result) -> list[str]:
    metric, chosen = result.metric, result.chosen
    several = sum(entry.kind == "variant" for entry in result.variants) > 1
    lines = [
        f"{f'With {chosen.name}, ' if several else ''}{_stated(metric, chosen.evaluation, not several)} on "
        f"{counted(result.documents, 'document')} ({result.method})."
    ]
    commonest = "the commonest candidate" if result.model.classifier.features.candidates else "the commonest label"
    answer = "only the labels that most rows have" if result.model.multilabel else commonest
    if len(result.variants) > 1:
        majority = result[MAJORITY]
        lines.append(f"Always giving {answer} scores {format_score(metric, majority.score(metric))}.")
        if finding(metric, majority) != "worse":
            lines.append(f"{result.variants[0].name if several else 'The model'} is not clearly better than that.")
        lines += _comparisons(result)
    elif (share := getattr(chosen.evaluation, "majority_accuracy", None)) is not None:
        lines.append(f"Always giving {answer} scores {percent(share)}.")
    if several:
        lines += [*_fastest(result.race), _choice(result)]
    if (answered := chosen.abstention) and answered["precision"] is not None:
        lines.append(
            f"It is sure of {percent(answered['coverage'])} of them, "
            f"and right on {percent(answered['precision'])} of those."
        )
    elif answered:
        lines.append("It marks every document as uncertain, since too few rows support the precision asked for.")
    if result.final_test:
        lines.append(f"On the test split, the saved model's {_stated(metric, result.final_test, False)}.")
    lines += [f"The promise of {promise}." for promise in chosen.evaluation.promises]
    return lines + _cautions(result)


def _fastest(race: list[Entry]) -> list[str]:
    """Name the winner of a race of solvers, if there was one."""
    if not race or race[0].solver_statuses != ["converged"]:
        return ["No solver converged, so none won."] * bool(race)
    shown = [f"{each.name} ({format_seconds(each.mean_of_fits('seconds'))} s)" for each in race]
    steps = counted(round(race[0].mean_of_fits("iterations")), "iteration")
    runner_up = f", ahead of {shown[1]}" * (race[1].solver_statuses == ["converged"])
    return [f"The fastest to converge is {shown[0]}, in {steps}{runner_up}."]


def _choice(result: Result) -> str:
    """Say which variant was saved, and why. One that ties, or differs only by its solver, did no better."""
    chosen, variants = result.chosen, [entry for entry in result.variants if entry.kind == "variant"]
    if chosen.compared == ("solver",):
        return f"The solvers share one optimum, so their scores differ only by where they stop. {chosen.name} is saved."
    merits = [entry.dev if result.chosen_on == "dev" else entry.score(result.metric) for entry in variants]
    if result.chosen_on and (tied := merits.count(merits[variants.index(chosen)])) > 1:
        return f"The saved model is {chosen.name}, the first of {tied} variants that tie for the best score."
    return _CHOICES[result.chosen_on].format(name=chosen.name)


def format_seconds(seconds: float) -> str:
    """Write a time to three significant figures, with no exponent."""
    return f"{float(f'{seconds:.3g}'):,f}".rstrip("0").rstrip(".")


def metric_name(metric: str, scores: Scores) -> str:
    """Return what a metric is called. With several labels a row, "accuracy" would mislead."""
    return "exact match" if metric == "accuracy" and isinstance(scores, MultilabelEvaluation) else METRIC_NAMES[metric]


def _stated(metric: str, scores: Scores, capital: bool) -> str:
    name = metric_name(metric, scores)
    name = name[0].upper() + name[1:] if capital else name
    return f"{name} is {format_score(metric, getattr(scores, metric))} (95% interval {format_interval(metric, scores)})"


def _comparisons(result: Result) -> list[str]:
    metric, (first, *rest) = result.metric, result.variants
    lines, unit = [], "" if metric == "log_loss" else " points"
    reference = "the full model" if first.name == "maxent" and rest[0].kind == "ablation" else first.name
    for word in ("better", "worse", "within noise"):
        found = [entry for entry in rest if entry.name != MAJORITY and finding(metric, entry) == word]
        shown = [
            f"{entry.name} ({format_difference(metric, entry.test.difference)}{unit})" for entry in found if entry.test
        ]
        names = "; ".join(shown[:_SPELT_OUT]) + (f"; and {len(shown) - _SPELT_OUT} more" * (len(shown) > _SPELT_OUT))
        if found and word == "within noise":
            lines.append(f"The difference from {reference} is within noise for: {names}.")
        elif found:
            lines.append(f"Clearly {word} than {reference}: {names}.")
    return lines


def _cautions(result: Result) -> list[str]:
    lines = []
    if seen := result.seen_in_training:
        verb = "occurs" if seen == 1 else "occur"
        lines.append(
            f"{counted(seen, 'tested row')} ({percent(seen / result.documents)}) also {verb} in training, or nearly."
        )
    lines += result.cautions
    if unknown := result.chosen.evaluation.unknown_labels:
        lines.append(f"Labels that training never saw count as errors: {listed(unknown)}.")
    short = [
        f"{entry.name} ({status})"
        for entry in result.variants
        for status in entry.solver_statuses
        if status not in ("converged", "sampled")
    ]
    if sampled := [entry.name for entry in result.variants if "sampled" in entry.solver_statuses]:
        lines.append(
            f"Fitted on a sample of each row's labels and pruned, so not the exact optimum: {listed(sampled)}."
        )
    if short:
        lines.append(f"Some fits ended short of the optimum: {listed(short)}.")
    return lines
