"""The tables in docs/benchmarks.md and the chart in the README, from results.json."""

import json
import math
import re
from html import escape
from pathlib import Path

from benchmarks.harness import CHECKS, RACES, Figure, Heat

RESULTS = Path(__file__).with_name("results.json")
DOCS = Path(__file__).parents[1] / "docs"
CHARTED = ("default-predict", "default-classify", "default-train", "defaults")


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _race_table(results: dict[str, list[Heat]]) -> list[str]:
    lines = ["| Name | Job, and peer | On | Peer | maxent | Ratio | Target | Notes |", "|---" * 8 + "|"]
    for name, heats in results.items():
        race, (mean, met) = RACES[name], RACES[name].verdict(heats)
        verdict = f"{_number(race.target)}×, {'met' if met else '**missed**'}"
        lines.append(f"| `{name}` | {race.job}; {race.peer} | | | | **{_number(mean)}×** | {verdict} | |")
        lines += [
            f"| | | {heat.corpus} | {_number(heat.peer)} {race.unit} | {_number(heat.ours)} {race.unit} | "
            f"{_number(heat.ratio)}× | | {heat.note} |"
            for heat in heats
        ]
    return lines


def _check_table(results: dict[str, list[Figure]]) -> list[str]:
    lines = ["| Name | What | Measured | Target |", "|---" * 4 + "|"]
    for name, figures in results.items():
        for position, figure in enumerate(figures):
            bound = (
                f"≥ {figure.least:g}"
                if figure.least is not None
                else f"≤ {figure.most:g}"
                if figure.most is not None
                else ""
            )
            value = f"{figure.value:.2f}" if 10 <= figure.value < 100 else _number(figure.value)
            title, verdict = "" if position else f"`{name}`", "" if figure.met else ", **missed**"
            lines.append(f"| {title} | {figure.what} | {value} | {bound}{verdict} |")
    return lines


def _grid(figures: list[Figure]) -> list[str]:
    cells = {(figure.what, figure.column): figure for figure in figures}
    rows, columns = (list(dict.fromkeys(names)) for names in zip(*cells, strict=True))

    def shown(figure: Figure | None) -> str:
        if figure is None:
            return ""
        value = _number(float(f"{figure.value:.{figure.digits}g}"))
        return (value if figure.met else f"**{value}, missed**") + (f" ({figure.note})" if figure.note else "")

    lines = [["", *columns], ["---"] * (len(columns) + 1)]
    lines += [[row, *(shown(cells.get((row, column))) for column in columns)] for row in rows]
    return [f"| {' | '.join(line)} |" for line in lines]


def _chart(results: dict[str, list[Heat]]) -> str:
    """Bars on a logarithmic axis, from 1×, where the peer is as fast."""
    rows = [(RACES[name], RACES[name].verdict(results[name])[0]) for name in CHARTED if name in results]
    origin, decade, height = 470, 250, 26 * len(rows) + 62
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 860 {height}" font-family="sans-serif" font-size="13">',
        f'<rect width="860" height="{height}" fill="#fff"/>',
        '<text x="12" y="22" font-size="15" font-weight="bold">Times faster than each peer, with no settings</text>',
    ]
    for power in range(2):
        x = origin + decade * power
        parts.append(f'<path d="M{x} 34V{height - 22}" stroke="{"#ddd" if power else "#333"}"/>')
        parts.append(f'<text x="{x}" y="{height - 7}" text-anchor="middle" fill="#666">{10**power}×</text>')
    for row, (race, ratio) in enumerate(rows):
        y, end = 38 + 26 * row, origin + decade * math.log10(ratio)
        colour, shown = "#2578dc" if ratio >= 1 else "#eb6e14", _number(float(f"{ratio:.2g}"))
        parts += [
            f'<text x="12" y="{y + 14}">{escape(race.job)} <tspan fill="#777">· {escape(race.peer)}</tspan></text>',
            f'<rect x="{min(origin, end):.0f}" y="{y}" width="{abs(end - origin):.0f}" height="18" fill="{colour}"/>',
            f'<text x="{max(origin, end) + 6:.0f}" y="{y + 14}" font-weight="bold">{shown}×</text>',
        ]
    return "\n".join([*parts, "</svg>\n"])


def publish() -> None:
    recorded = json.loads(RESULTS.read_text())
    order = sorted(RACES, key=lambda name: (not name.startswith("default"), not name.startswith("many")))
    races = {name: [Heat(**each) for each in recorded[name]] for name in order if name in recorded}
    checks = {name: [Figure(**each) for each in recorded[name]] for name in CHECKS if name in recorded}
    page = (DOCS / "benchmarks.md").read_text()
    grids = {name: _grid(cells) for name, found in checks.items() if (cells := [each for each in found if each.column])}
    checks = {name: [each for each in found if not each.column] for name, found in checks.items()}
    for mark, lines in ({"races": _race_table(races), "checks": _check_table(checks)} | grids).items():
        table = "\n".join([f"<!-- {mark} -->", *lines, f"<!-- end of {mark} -->"])
        page = re.sub(f"<!-- {mark} -->.*<!-- end of {mark} -->", lambda _, table=table: table, page, flags=re.DOTALL)
    (DOCS / "benchmarks.md").write_text(page)
    (DOCS / "images" / "races.svg").write_text(_chart(races))
