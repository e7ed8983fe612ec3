"""A result's findings, in words."""

from typing import TYPE_CHECKING

from maxent.corpus.messages import counted, listed
from maxent.evaluation.scores import Scores
from maxent.experiment.baselines import MAJORITY

if TYPE_CHECKING:
    from maxent.experiment.results import Entry, Result

METRIC_NAMES = {"accuracy": "accuracy", "macro_f1": "macro F1", "micro_f1": "micro F1", "log_loss": "log loss"}
_SPELT_OUT = 4


def figure(metric: str, value: float) -> str:
    return f"{value:.3f}" if metric == "log_loss" else f"{value:.1%}"


def span(metric: str, scores: Scores) -> str:
    low, high = scores.interval(metric)
    return f"{figure(metric, low)} to {figure(metric, high)}"


def difference(metric: str, value: float) -> str:
    """In points, except for log loss."""
    return f"{value:+.3f}" if metric == "log_loss" else f"{100 * value:+.1f}"


def probability(p_value: float) -> str:
    return "< 0.001" if p_value < 0.001 else f"{p_value:.3f}"


def finding(metric: str, entry: "Entry") -> str:
    """How an entry compares with the first variant. It goes by the corrected p-value, and not by the interval."""
    if entry.test is None:
        return "reference"
    if not entry.differs:
        return "within noise"
    return "better" if (entry.test.difference > 0) != (metric == "log_loss") else "worse"


def verdict(result: "Result") -> list[str]:
    metric, chosen = result.metric, result.chosen
    several = sum(entry.kind == "variant" for entry in result.variants) > 1
    lines = [
        f"{f'With {chosen.name}, ' if several else ''}{_stated(metric, chosen.evaluation, not several)} on "
        f"{counted(result.documents, 'document')} ({result.method})."
    ]
    commonest = "the commonest candidate" if result.model.scorer.candidates else "the commonest label"
    answer = "only the labels that most rows have" if result.model.multilabel else commonest
    if len(result.variants) > 1:
        majority = result[MAJORITY]
        lines.append(f"Always giving {answer} scores {figure(metric, majority.score(metric))}.")
        if finding(metric, majority) != "worse":
            lines.append(f"{result.variants[0].name if several else 'The model'} is not clearly better than that.")
        lines += _comparisons(result)
    elif (share := getattr(chosen.evaluation, "majority_accuracy", None)) is not None:
        lines.append(f"Always giving {answer} scores {share:.1%}.")
    if several:
        lines.append(_CHOICES[result.chosen_on].format(name=chosen.name))
    if (answered := chosen.abstention) and answered["precision"] is not None:
        lines.append(
            f"It is sure of {answered['coverage']:.1%} of them, and right on {answered['precision']:.1%} of those."
        )
    elif answered:
        lines.append("It marks every document as uncertain, since too few rows support the precision asked for.")
    if result.final_test:
        lines.append(f"On the test split, the saved model's {_stated(metric, result.final_test, False)}.")
    return lines + _cautions(result)


_CHOICES = {
    None: "The saved model is the first variant, since choosing on the test split would flatter the winner.",
    "dev": "The saved model is {name}, which did best on the dev split.",
    "tested": "The saved model is {name}, which did best here. As the best of several, it may be flattered.",
}


def _stated(metric: str, scores: Scores, capital: bool) -> str:
    name = METRIC_NAMES[metric]
    name = name[0].upper() + name[1:] if capital else name
    return f"{name} is {figure(metric, getattr(scores, metric))} (95% interval {span(metric, scores)})"


def _comparisons(result: "Result") -> list[str]:
    metric, (first, *rest) = result.metric, result.variants
    lines, unit = [], "" if metric == "log_loss" else " points"
    reference = "the full model" if first.name == "maxent" and rest[0].kind == "ablation" else first.name
    for word in ("better", "worse", "within noise"):
        found = [entry for entry in rest if entry.name != MAJORITY and finding(metric, entry) == word]
        shown = [f"{entry.name} ({difference(metric, entry.test.difference)}{unit})" for entry in found if entry.test]
        names = "; ".join(shown[:_SPELT_OUT]) + (f"; and {len(shown) - _SPELT_OUT} more" * (len(shown) > _SPELT_OUT))
        if found and word == "within noise":
            lines.append(f"The difference from {reference} is within noise for: {names}.")
        elif found:
            lines.append(f"Clearly {word} than {reference}: {names}.")
    return lines


def _cautions(result: "Result") -> list[str]:
    lines = []
    if seen := result.seen_in_training:
        verb = "occurs" if seen == 1 else "occur"
        lines.append(f"{counted(seen, 'tested row')} ({seen / result.documents:.1%}) also {verb} in training.")
    lines += result.cautions
    if unknown := result.chosen.evaluation.unknown_labels:
        lines.append(f"Labels that training never saw count as errors: {listed(unknown)}.")
    short = [
        f"{entry.name} ({status})" for entry in result.variants for status in entry.statuses if status != "converged"
    ]
    if short:
        lines.append(f"Some fits ended short of the optimum: {listed(short)}.")
    return lines
