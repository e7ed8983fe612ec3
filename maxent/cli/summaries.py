"""Corpora, training and evaluations, put into words."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from maxent.cli.console import say_table
from maxent.errors import counted, listed

if TYPE_CHECKING:
    from maxent.classifier.summary import Abstention
    from maxent.corpus.corpus import Corpus
    from maxent.evaluation.metrics import Scores
    from maxent.model.model import Model

Row = tuple[str, str]
_NO_ESTIMATE = "that takes ten labelled rows that no model picked, and an l2 that is left to be chosen"
_METRICS = {"accuracy": "accuracy", "micro_f1": "micro F1", "macro_f1": "macro F1", "log_loss": "log loss"}


def corpus_rows(corpus: "Corpus") -> Iterator[Row]:
    """Yield the lines of a summary that describe a corpus."""
    from maxent.labels import distinct_labels

    labels = distinct_labels(corpus.labels)
    several = ", several a row" if corpus.multilabel else ""
    whole = getattr(corpus, "with_blanks", None)
    rows = f"{len(corpus):,} of {counted(len(whole), 'row')} labelled" if whole else counted(len(corpus), "row")
    yield "Data", f"{corpus.source}: {rows}, {counted(len(labels), 'label')}{several}"
    yield from (("", sentence) for sentence in corpus.notes)


def training_rows(model: "Model") -> Iterator[Row]:
    """Yield the lines of a summary that describe a model's training."""
    training, vectoriser = model.training, model.classifier.features.vectoriser
    functions = model.classifier.features.functions
    if training.unlabelled or training.keywords:
        labelled = counted(training.documents - training.unlabelled - training.keywords, "labelled row")
        others = (counted(training.keywords, "keyword"), counted(training.unlabelled, "unlabelled row"))
        yield "Learnt from", ", ".join([labelled, *(each for each in others if not each.startswith("0 "))])
    yield "Features", f"{counted(vectoriser.n_columns, 'predicate')} from {listed(each.title for each in functions)}"
    penalties = [f"{name} {value:.3g}" for name, value in (("l1", training.l1), ("l2", training.l2)) if value]
    is_calibrated = training.inverse_temperature != 1 and (training.held_out or not training.unlabelled)
    calibration = [f"calibrated ×{training.inverse_temperature:.3g}"] if is_calibrated else []
    yield "Penalty", ", ".join([*(penalties or ["none"]), *calibration])
    after = f"after {counted(training.iterations, 'iteration')}"
    outcome = f"{training.status} {after}, F {training.objective:.6g}, gap {training.gap:.3g}"
    if training.status == "sampled":
        kept = counted(model.classifier.weights.pairs.size, "weight")
        outcome = f"fitted on a sample of each row's labels and pruned to {kept}, so not the exact optimum"
    yield "Solver", f"{training.solver}: {outcome}"
    if held := training.held_out:
        estimate = _estimate(held.metric, held.score, held.low, held.high, held.majority)
        yield "Held out", f"{_METRICS.get(held.metric, held.metric)} {estimate}, on {counted(held.documents, 'row')}"
    elif training.unlabelled or training.keywords:
        yield "Held out", "no estimate, and the probabilities are not calibrated: " + _NO_ESTIMATE
    yield from promise_rows(model)


def promise_rows(model: "Model") -> Iterator[Row]:
    """Yield the line of a summary that describes a model's promise of precision, if it has one."""
    if model.training.abstention:
        yield "Abstention", _abstention(model.training.abstention)


def say_trained(corpus: "Corpus", model: "Model", path: Path, *more: Row) -> None:
    """Print what was trained and where it was saved. If training was interrupted, the command then ends as such."""
    saved = "Saved", f"{path}, {file_size(path.stat().st_size)}"
    say_table([*corpus_rows(corpus), *more, *training_rows(model), saved])
    if model.training.status == "interrupted":
        raise KeyboardInterrupt


def say_per_label(scores: "Scores") -> None:
    """Print each label's precision, recall, F1 and rows."""
    rows = [
        (label, f"{each.precision:.3f}", f"{each.recall:.3f}", f"{each.f1:.3f}", f"{each.support:,}")
        for label, each in scores.per_label.items()
    ]
    say_table([("label", "precision", "recall", "F1", "rows"), *rows], "<>>>>")


def evaluation_rows(scores: "Scores") -> Iterator[Row]:
    """Yield the lines of a summary that give an evaluation's headline figures."""
    ranks = getattr(scores, "precision_at", {})
    for metric, (low, high) in scores.intervals.items():
        majority = getattr(scores, "majority_accuracy", None) if metric == "accuracy" else None
        name = "exactly right" if ranks and metric == "accuracy" else _METRICS[metric]
        yield name[0].upper() + name[1:], _estimate(metric, getattr(scores, metric), low, high, majority)
    yield from ((f"Precision at {k}", f"{share:.1%}") for k, share in ranks.items())
    if unknown := scores.unknown_labels:
        yield "Not in the model", f"{listed(unknown)}: met {counted(sum(unknown.values()), 'time')}, counted as errors"


def file_size(size: int) -> str:
    """Return a number of bytes as kB or MB."""
    return f"{size / 1e6:,.2f} MB" if size >= 1e6 else f"{size / 1e3:.1f} kB"


def _estimate(metric: str, score: float, low: float, high: float, majority: float | None) -> str:
    form = ".1%" if metric == "accuracy" else ".3f"
    baseline = "" if majority is None else f"; majority baseline {majority:.1%}"
    return f"{score:{form}} (95% interval {low:{form}} to {high:{form}}{baseline})"


def _abstention(abstention: "Abstention") -> str:
    goal = f"{100 * abstention.goal:g}% precision"
    if abstention.threshold is None:
        return f"too few held-out rows, or too few right, to promise {goal}: every prediction is marked uncertain"
    if abstention.precision is None:
        return (
            f"a probability below {abstention.threshold:.3f} is marked uncertain; that was set for {goal} "
            "before the model was updated or shrunk, and is no longer a promise"
        )
    return (
        f"for {goal}, a probability below {abstention.threshold:.3f} is marked uncertain; "
        f"the rest covers {abstention.coverage:.1%} of held-out rows, of which {abstention.precision:.1%} were right"
    )
