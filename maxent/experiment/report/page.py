"""What the report shows of a result."""

import os
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from maxent._util.files import replacing
from maxent.classifier.drift import Drift
from maxent.errors import chance, counted, percent
from maxent.evaluation.metrics import Evaluation
from maxent.experiment.baselines import MAJORITY
from maxent.experiment.mistakes import excerpt
from maxent.experiment.report import tables
from maxent.experiment.report.charts import Axis, Series, chart
from maxent.experiment.report.labels import label_sections
from maxent.experiment.results import Result, format_interval, format_score, metric_name
from maxent.labels import as_cell

_MATRIX_LABELS = 20
_WORDS, _STEPS = 10, 200


def write_report(path: str | os.PathLike[str], result: Result) -> None:
    """Write a result as one HTML page."""
    scores, inspection = result.chosen.evaluation, result.model.inspect(_WORDS)
    sections = label_sections(result, inspection)
    confusions = sorted((each for section in sections for each in section.confusions), key=lambda each: -each.count)
    _write(
        path,
        "report.html",
        title=result.title,
        result=result,
        headlines=[
            (metric_name(name, scores), format_score(name, getattr(scores, name)), format_interval(name, scores))
            for name in sorted(scores.intervals, key=lambda name: name != result.metric)
        ],
        table=tables.cells(result),
        caption=tables.caption(result),
        whiskers=_whiskers(result),
        charts=[each for each in _charts(result) if each],
        matrix=_matrix(scores) if isinstance(scores, Evaluation) else None,
        labels=scores.labels,
        sections=sections,
        confusions=confusions,
        quoted=[message for each in confusions for message in each.messages],
        inspection=inspection,
    )


def write_drift_report(path: str | os.PathLike[str], source: str, drift: Drift) -> None:
    """Write what `monitor` found as one HTML page."""
    _write(path, "drift.html", title=Path(source).name, drift=drift, excerpt=excerpt, as_cell=as_cell)


def _write(path: str | os.PathLike[str], template: str, **values: Any) -> None:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    loader = PackageLoader("maxent.experiment.report", "")
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    templates.filters |= {"percent": percent, "chance": chance, "counted": counted, "grouped": "{:,}".format}
    page = templates.get_template(template).render(values)
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="backslashreplace")


def _whiskers(result: Result) -> list[list[float] | None]:
    """Return each entry's low end, score and high end, from 0 to 100. The majority would crowd the others."""
    found = {
        entry.name: np.nan_to_num([low, entry.score(result.metric), high], posinf=entry.score(result.metric))
        for entry in result.variants
        for low, high in [entry.evaluation.interval(result.metric)]
        if entry.name != MAJORITY or len(result.variants) == 2
    }
    least, most = np.min(list(found.values())), np.max(list(found.values()))
    placed = {name: (100 * (ends - least) / (most - least or 1)).round(1).tolist() for name, ends in found.items()}
    return [placed.get(entry.name) for entry in result.variants]


def _percent(value: float) -> str:
    return f"{round(100 * value, 2):g}%"


def _charts(result: Result) -> Iterator[dict[str, Any] | None]:
    metric, number = result.metric, "{:,.7g}".format
    quality = Axis(metric_name(metric, result.evaluation), number if metric == "log_loss" else _percent)
    entries = [entry for entry in result.variants if entry.kind != "baseline"]
    winner = result.race[0] if result.race else result.chosen if len(entries) > 1 else None
    curves = [
        Series(each.name, [(p.documents, p.score, *p.interval) for p in each.curve], stressed=each is winner)
        for each in entries
    ]
    note = "A curve that still rises at its end says that more rows would help."
    yield chart("Learning curve", note, Axis("training rows", number), quality, curves)

    paths: dict[str, list[tuple[float, ...]]] = {}
    keys = sorted({entry.path[1] for entry in entries if entry.path})
    for entry in entries:
        if entry.path:
            point = (entry.path[2], entry.score(metric), *entry.evaluation.interval(metric))
            paths.setdefault(entry.path[0], []).append(point)
    lines = [Series(name, sorted(points)) for name, points in paths.items()]
    yield chart("Regularisation path", "Bars are 95% intervals.", Axis(" or ".join(keys), number, True), quality, lines)

    races = []
    for entry in entries:
        if history := entry.fits[0].get("history"):
            steps = [(step["seconds"], step["relative_gap"]) for step in history]
            solver = entry.fits[0]["solver"]
            name = entry.name if solver in entry.name else f"{entry.name} ({solver})"
            races.append(
                Series(
                    name, [*steps[:: -(-len(steps) // _STEPS)], steps[-1]], len(steps) < 30, stressed=entry is winner
                )
            )
    note = "Each variant's first fit. Lower and further left is better."
    distance = Axis("distance from the optimum", "{:.0e}".format, True)
    yield chart("Convergence", note, Axis("seconds", "{:g}".format, True), distance, races)

    if isinstance(scores := result.chosen.evaluation, Evaluation):
        bins = [
            (row.confidence, row.accuracy)
            for row in scores.reliability
            if row.documents >= min(5, scores.documents // 15)
        ]
        note = f"On the dashed line, probabilities hold. They are {100 * scores.calibration_error:.1f} points off it."
        series = [Series("", bins), Series("", [(0, 0), (1, 1)], False, True)]
        yield chart("Reliability", note, Axis("probability given", _percent), Axis("share right", _percent), series)


def _matrix(scores: Evaluation) -> dict[str, Any]:
    """Lay out the confusion matrix. With many labels, it holds those most confused, partners side by side."""
    counts, labels = Counter(scores.confusion_counts()), scores.labels
    totals = [max(each.support, 1) for each in scores.per_label.values()]
    pairs = [(true, given) for (true, given), _ in counts.most_common() if true != given]
    shown = list(range(len(labels)))
    if len(labels) > _MATRIX_LABELS:
        shown = list(dict.fromkeys(chain(*pairs, shown)))[:_MATRIX_LABELS]
    return {"shown": shown, "rows": [[(counts[i, k], counts[i, k] / totals[i]) for k in shown] for i in shown]}
