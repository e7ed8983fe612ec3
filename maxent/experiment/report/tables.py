"""The table of variants: as cells, as Markdown and as LaTeX."""

import re

from maxent.evaluation.uncertainty import format_p_value
from maxent.experiment.results import (
    Entry,
    Result,
    finding,
    format_difference,
    format_interval,
    format_score,
    format_seconds,
    metric_name,
)

_LATEX = {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "<": r"\textless{}",
    ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}", **{c: "\\" + c for c in "&%$#_{}"},
}  # fmt: skip


def cells(result: Result) -> list[list[str]]:
    """Return the header, then a row for each variant and baseline."""
    metric, has_dev = result.metric, result.chosen.dev is not None
    others = [name for name in result.chosen.evaluation.intervals if name != metric]
    first, *rest = (metric_name(name, result.evaluation) for name in (metric, *others))
    timed = ["seconds", "iterations"] * bool(result.race)
    rows = [
        ["variant", first, "95% interval", *rest, *["on dev"] * has_dev, *timed, "difference", "p (Holm)", "finding"]
    ]
    for entry in result.variants:
        rows.append(
            [
                entry.name,
                format_score(metric, entry.score(metric)),
                format_interval(metric, entry.evaluation),
                *(format_score(name, entry.score(name)) for name in others),
                *["" if entry.dev is None else format_score(metric, entry.dev)] * has_dev,
                *(_effort(entry) if timed else ()),
                format_difference(metric, entry.test.difference) if entry.test else "",
                "" if entry.p_value is None else format_p_value(entry.p_value),
                finding(metric, entry),
            ]
        )
    return rows


def _effort(entry: Entry) -> list[str]:
    """Return the mean seconds and iterations of an entry's solver. A baseline has none."""
    if entry.kind == "baseline":
        return ["", ""]
    return [format_seconds(entry.mean_of_fits("seconds")), f"{entry.mean_of_fits('iterations'):,.0f}"]


def caption(result: Result) -> str:
    """Return the sentences that say what the table of variants shows."""
    return (
        f"Results on {result.documents:,} documents ({result.method}). Each difference in "
        f"{metric_name(result.metric, result.evaluation)} is from the first row, "
        "with a paired test and Holm's correction."
    )


def markdown(result: Result) -> str:
    """Return the table of variants in Markdown."""

    def escaped(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(text.split()))

    header, *rows = [list(map(escaped, row)) for row in cells(result)]
    rule = [":--", *["--:"] * (len(header) - 2), ":--"]
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, rule, *rows]) + f"\n{escaped(caption(result))}\n"


def latex(result: Result) -> str:
    """Return the table of variants in LaTeX."""

    def escaped(text: str) -> str:
        return " ".join(text.split()).translate(str.maketrans(_LATEX))

    header, *rows = [" & ".join(map(escaped, row)) + r" \\" for row in cells(result)]
    columns = "l" + "r" * (len(cells(result)[0]) - 2) + "l"
    lines = [
        r"% Needs \usepackage{booktabs}.", r"\begin{table}", r"\centering", rf"\begin{{tabular}}{{{columns}}}",
        r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}",
        rf"\caption{{{escaped(caption(result))}}}", r"\end{table}",
    ]  # fmt: skip
    return "\n".join(lines) + "\n"
