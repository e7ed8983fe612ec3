"""Where lines, points and ticks go. The template draws them, so that it alone escapes users' text."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

COLOURS = ("#2463c7", "#e06c1b", "#1b9274", "#b0399b", "#7a5c2e", "#d1364a", "#4aa8d8", "#8a8f14", "#6b54c9", "#556070")
# After the colours run out, they come round again with another dash.
_DASHES = ("none", "7 3", "2 3", "9 3 2 3")
_TICKS = 5


@dataclass(frozen=True)
class Axis:
    """One axis of a chart."""

    title: str
    show: Callable[[float], str]
    log: bool = False

    def laid_out(self, values: Sequence[float], start: int, end: int) -> tuple[Callable[[float], float], list[Any]]:
        """Return the position of any value, and the ticks with their texts."""
        scale = math.log10 if self.log else float
        low, high = scale(min(values)), scale(max(values))
        width = max(high - low, 1.0 if self.log else 1e-3)
        unit = 10 ** math.floor(math.log10(width / _TICKS))
        step = next(unit * size for size in (1, 2, 5, 10) if unit * size * _TICKS >= width * 0.999)
        step = max(step, 1) if self.log else step
        first = math.floor(low / step + 1e-9)
        last = max(math.ceil(high / step - 1e-9), first + 1)

        def position(value: float) -> float:
            return round(start + (end - start) * (scale(value) / step - first) / (last - first), 2)

        ticks = [10.0 ** (k * step) if self.log else k * step for k in range(first, last + 1)]
        return position, [(position(tick), self.show(tick)) for tick in ticks]


class Series(NamedTuple):
    """One line of a chart."""

    name: str
    points: Sequence[Sequence[float]]
    """x and y, and optionally the two ends of y's interval."""
    marked: bool = True
    guide: bool = False
    stressed: bool = False
    """Whether it is the winner, which is drawn thicker and over the others."""


def chart(title: str, note: str, across: Axis, up: Axis, series: Sequence[Series]) -> dict[str, Any] | None:
    """Lay out a chart in percentages of its width and height, or return None if there is nothing to draw."""

    def drawable(point: Sequence[float]) -> bool:
        return all(map(math.isfinite, point)) and (point[0] > 0 or not across.log) and (point[1] > 0 or not up.log)

    series = [each._replace(points=kept) for each in series if (kept := list(filter(drawable, each.points)))]
    if not (points := [point for each in series for point in each.points]):
        return None
    x, x_ticks = across.laid_out([point[0] for point in points], 0, 100)
    y, y_ticks = up.laid_out([value for point in points for value in point[1:]], 100, 0)
    lines = [
        each._asdict()
        | {"points": [(x(first), *map(y, rest)) for first, *rest in each.points]}
        | {"colour": "#9aa3af" if each.guide else COLOURS[number % len(COLOURS)]}
        | {"dash": "4 5" if each.guide else _DASHES[number // len(COLOURS) % len(_DASHES)]}
        for number, each in enumerate(series)
    ]
    return {
        "title": title, "note": note, "across": across.title, "up": up.title, "x_ticks": x_ticks, "y_ticks": y_ticks,
        "lines": lines,
    }  # fmt: skip
