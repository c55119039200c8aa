"""A chart as plain data. png.py draws it with matplotlib, and templates/chart.html as SVG."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from ..base.batching import thinned

# Paul Tol's colours, which stay distinct for colour-blind readers.
COLOURS = (
    "#0077bb", "#ee7733", "#009988", "#cc3311", "#aa3377",
    "#33bbee", "#999933", "#332288", "#ee99aa", "#664422",
)  # fmt: skip
GREY = "#777777"
MOST_POINTS = 1_000


def colour(position: int) -> str:
    return COLOURS[position % len(COLOURS)]


@dataclass(frozen=True)
class Series:
    x: Sequence[float]
    y: Sequence[float]
    label: str = ""
    colour: str = COLOURS[0]
    style: Literal["line", "thin", "dashed", "points", "marked", "area"] = "line"


@dataclass(frozen=True)
class Axis:
    label: str
    low: float
    high: float
    ticks: tuple[tuple[float, str], ...]

    def share(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low)

    def ticks_within(self, characters: int) -> tuple[tuple[float, str], ...]:
        """As many as can stand side by side in a line of so many. Zero is among them."""
        values, texts = zip(*self.ticks)
        step = math.ceil((1 + max(map(len, texts))) * max(1, len(texts) - 1) / characters)
        return self.ticks[values.index(0) % step if 0 in values else 0 :: step]

    def cropped(self, low: float, high: float) -> Axis:
        """To these ends, if that leaves two ticks."""
        ticks = tuple(tick for tick in self.ticks if low <= tick[0] <= high)
        return Axis(self.label, low, high, ticks) if len(ticks) > 1 else self


@dataclass(frozen=True)
class Chart:
    title: str
    x: Axis
    y: Axis
    series: Sequence[Series] = ()
    caption: str = ""
    counts: Sequence[Sequence[int]] = ()  # a grid of shaded cells, from the top row down

    @property
    def legend(self) -> tuple[tuple[str, str, str], ...]:
        return tuple((s.label, s.colour, s.style) for s in self.series if s.label)


def number_axis(label: str, values: Iterable[float], whole: bool = False, steps: int = 5) -> Axis:
    """With round ends, which also lets the trials of a sweep reuse one drawn frame."""
    numbers = list(values)
    low, high = min(numbers), max(numbers)
    if high - low <= 1e-12 * max(abs(low), abs(high), 1e-200):
        low, high = low - (abs(low) / 20 or 0.5), high + (abs(high) / 20 or 0.5)
    unit = 10.0 ** math.floor(math.log10((high - low) / steps))
    step = next(
        unit * size for size in (1, 2, 5, 10, 20) if (high - low) / (unit * size) <= steps + 1
    )
    step = max(step, 1) if whole else step
    ticks = [
        n * step for n in range(math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9) + 1)
    ]
    return Axis(label, ticks[0], ticks[-1], tuple((tick, _tick_text(tick)) for tick in ticks))


def named_axis(label: str, names: Sequence[str], most: int = 40) -> Axis:
    """Positions 0, 1, 2 and so on; of very many names, only some are written."""
    ticks = list(enumerate(names))[thinned(len(names), most)]
    return Axis(label, -0.5, len(names) - 0.5, tuple(ticks))


def _tick_text(value: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if 10 * size <= abs(value) < 1e13 and len(text := f"{value / size:.10g}") <= 4:
            return text + suffix
    return f"{value:.10g}"


def by_epoch(values: Sequence[float]) -> tuple[list[float], list[float]]:
    """Epochs count from 1. A long curve is thinned, and keeps its last point."""
    kept = [*range(0, len(values) - 1, 1 + len(values) // MOST_POINTS), len(values) - 1]
    return [position + 1.0 for position in kept], [values[position] for position in kept]
