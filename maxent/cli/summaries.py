"""Corpora, training and evaluations, put into words."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from maxent.cli.console import say_table
from maxent.errors import counted, listed, percent

if TYPE_CHECKING:
    from maxent.classifier.summary import Abstention
    from maxent.corpus.corpus import Corpus
    from maxent.evaluation.metrics import Scores
    from maxent.model.model import Model

Row = tuple[str, str]
_NO_ESTIMATE = "that takes ten labelled rows that no model picked, and an l2 that is left to be chosen"
_WORST = 3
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
    if new_names := training.settings.get("relabel"):
        yield "Relabelled", listed(f"{old} as {new}" for old, new in new_names.items())
    if stripped := training.settings.get("strip"):
        yield "Stripped", listed(stripped)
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
    """Yield the lines of a summary that describe a model's decision policy, if it has one."""
    training = model.training
    if promise := training.abstention:
        yield "Abstention", _abstention(promise)
        if promise.by_label:
            yield "", precision_by_label(model.labels, promise.by_label, promise.goal)
    if least := training.settings.get("min_probability"):
        rule = "no label is given" if model.multilabel else "an answer is marked uncertain"
        yield "Least probability", f"{rule} below {least:g}"
    for each in training.recall:
        goal = f"{100 * each.goal:g}% for {each.label} is {'promised' if each.is_promised else 'not promised'}"
        if each.recall is not None and each.precision is not None:
            goal += (
                f"; on held-out rows its recall is {percent(each.recall)} and its precision {percent(each.precision)}"
            )
        yield "Recall", goal


def precision_by_label(labels: Sequence[Any], counts: Iterable[Sequence[int]], goal: float) -> str:
    """Say which labels fall short of a precision that holds on average. `counts` has each one's answers and hits."""
    shares = [(right / given, given, label) for label, (given, right) in zip(labels, counts, strict=True) if given]
    if not (short := sorted((each for each in shares if each[0] < goal), key=lambda each: each[:2])):
        return "the promise is for all labels together, and each one reaches it too"
    worst = ", ".join(f"{label} ({percent(share)} of {given:,})" for share, given, label in short[:_WORST])
    more = f" and {len(short) - _WORST:,} more" * (len(short) > _WORST)
    return f"the promise is for all labels together; {len(short):,} of {len(shares):,} fall below it: {worst}{more}"


def say_trained(corpus: "Corpus", model: "Model", path: Path, *more: Row) -> None:
    """Print what was trained and where it was saved. If training was interrupted, the command then ends as such."""
    saved = "Saved", f"{path}, {file_size(path.stat().st_size)}"
    say_table([*corpus_rows(corpus), *more, *training_rows(model), saved])
    if model.training.status == "interrupted":
        raise KeyboardInterrupt


def say_per_label(scores: "Scores", is_ok: Any = None) -> None:
    """Print each label's precision, recall, F1 and rows; and its precision among the rows that `is_ok` marks."""
    rows = [
        (label, f"{each.precision:.3f}", f"{each.recall:.3f}", f"{each.f1:.3f}", f"{each.support:,}")
        for label, each in scores.per_label.items()
    ]
    table: list[tuple[Any, ...]] = [("label", "precision", "recall", "F1", "rows"), *rows]
    if is_ok is not None:
        counts = scores.label_counts(is_ok).tolist()
        more = [
            ("precision if ok", "ok"),
            *((f"{right / given:.3f}" if given else "", f"{given:,}") for given, right in counts),
        ]
        table = [(*row, *cells) for row, cells in zip(table, more, strict=True)]
    say_table(table, "<" + ">" * (len(table[0]) - 1))


def evaluation_rows(scores: "Scores") -> Iterator[Row]:
    """Yield the lines of a summary that give an evaluation's headline figures."""
    ranks = getattr(scores, "precision_at", {})
    for metric, (low, high) in scores.intervals.items():
        majority = getattr(scores, "majority_accuracy", None) if metric == "accuracy" else None
        name = "exactly right" if ranks and metric == "accuracy" else _METRICS[metric]
        yield name[0].upper() + name[1:], _estimate(metric, getattr(scores, metric), low, high, majority)
    yield from ((f"Precision at {k}", f"{percent(share)}") for k, share in ranks.items())
    if unknown := scores.unknown_labels:
        yield "Not in the model", f"{listed(unknown)}: met {counted(sum(unknown.values()), 'time')}, counted as errors"


def file_size(size: int) -> str:
    """Return a number of bytes as kB or MB."""
    return f"{size / 1e6:,.2f} MB" if size >= 1e6 else f"{size / 1e3:.1f} kB"


def _estimate(metric: str, score: float, low: float, high: float, majority: float | None) -> str:
    form = percent if metric == "accuracy" else "{:.3f}".format
    baseline = "" if majority is None else f"; majority baseline {percent(majority)}"
    return f"{form(score)} (95% interval {form(low)} to {form(high)}{baseline})"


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
        f"the rest covers {percent(abstention.coverage)} of held-out rows, "
        f"of which {percent(abstention.precision)} were right"
    )
