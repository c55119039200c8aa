"""A picture of each term's effect on the log odds, on a scale of its own."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..base.arrays import Floats
from ..base.wording import shorten_apart
from ..evaluation.results import DRAWN_TERMS, Line, Results
from ..evaluation.terms import drawn_terms
from ..model.distribution import Distribution
from ..model.fitted import Effect, Model, against_the_rest
from ..model.terms.term import Grid, Input
from ..tables.derived import date_text
from .charts import GREY, Axis, Chart, Series, colour, number_axis

_MOST_LEVELS, _MOST_CELLS, _MOST_CLASSES = 16, 10, 7
_DENSITY_HEIGHT = 0.22  # of the chart


@dataclass(frozen=True)
class Level:
    name: str
    rows: int | None
    effects: list[float]  # for each drawn class
    error: float | None


@dataclass(frozen=True)
class Dots:
    """Levels or words, one below the other."""

    axis: Axis
    levels: list[Level]
    legend: tuple[tuple[str, str, str], ...]


@dataclass(frozen=True)
class HeatMap:
    names: tuple[str, str]  # of what runs down, and across
    down: list[str]
    across: list[str]
    effects: list[list[float]]
    reach: float  # the size of the darkest shade


@dataclass(frozen=True)
class Picture:
    name: str
    remark: str = ""
    curve: Chart | None = None
    dots: Dots | None = None
    heat: HeatMap | None = None


def pictures_of(model: Model, results: Results) -> list[Picture]:
    """In the order of terms.csv. A run of format version 1 has no importances."""
    effects = model.pruned.effects
    names = [
        name
        for name in (drawn_terms(results.terms) if results.terms else effects)
        if name in effects
    ]
    drawn = [name for name in names if effects[name].axes][:DRAWN_TERMS]
    return [_picture(name, model, results.bands.get(name)) for name in drawn]


def _picture(name: str, model: Model, band: Line | None) -> Picture:
    effect = model.pruned.effects[name]
    if len(effect.axes) == 2:
        return _heat_map(name, effect, model)
    grid = effect.grid(model.training.distributions)
    lines = _by_class(against_the_rest(effect.logits_along(grid)), model)
    classes = len(model.classes)
    remark = f"{len(lines)} of {classes} classes. " if 1 < len(lines) < classes else ""
    distribution = model.training.distributions.get(name)
    is_flagged = len(effect.encoder.terms) > 1 or not grid.labels  # or it is among the levels
    if distribution and distribution.rows[-1] and is_flagged and len(lines) == 1:
        blank = (
            np.array([np.nan]) if isinstance(grid.values, np.ndarray) else pd.Categorical([None])
        )
        share = distribution.rows[-1] / sum(distribution.rows)
        missing = effect.contributions({name: blank})[1, 0]
        remark += f"Where it is missing ({share:.1%} of rows): {missing:+.2f}."
    if grid.labels:
        dots = _dots(grid, lines, band)
        if len(dots.levels) < len(grid.labels):
            remark += f"The strongest {len(dots.levels)} of {len(grid.labels):,}."
        return Picture(name, remark, dots=dots)
    chart = _curve(name, grid.values, lines, band, distribution)
    ticks = [(at, _label(model, name, at, text)) for at, text in chart.x.ticks]
    return Picture(name, remark, curve=replace(chart, x=replace(chart.x, ticks=tuple(ticks))))


def _by_class(contributions: Floats, model: Model) -> list[tuple[str, str, Floats]]:
    """The label, colour and values of the event, or of the classes that are moved most."""
    if len(contributions) == 2:
        return [("", colour(0), contributions[1])]
    drawn = sorted(np.argsort(-np.ptp(contributions, axis=1))[:_MOST_CLASSES].tolist())
    names = shorten_apart(model.classes, 20)
    return [(names[k], colour(n), contributions[k]) for n, k in enumerate(drawn)]


def _label(model: Model, name: str, value: float, usual: str) -> str:
    is_time = name in model.made and model.made[name].part == "time"
    return date_text(value) if is_time and (value % 1 or "." in usual) else usual


def _curve(
    name: str,
    x: Floats,
    lines: list[tuple[str, str, Floats]],
    band: Line | None,
    distribution: Distribution | None,
) -> Chart:
    series = [Series(x.tolist(), y.tolist(), label, shade) for label, shade, y in lines]
    if band:
        y, half = lines[0][2], np.interp(x, *band)
        outline = np.append(y + half, (y - half)[::-1])
        series.insert(0, Series([*x, *x[::-1]], outline.tolist(), style="area"))
    up = number_axis("", [0, *(value for one in series for value in one.y)], steps=4)
    if distribution:
        edges = np.array(distribution.edges)
        heights = np.array(distribution.rows[:-1]) / np.diff(edges).clip(1e-300)
        # A narrow spike would flatten all else, so it is cut off.
        tallest = heights[np.diff(edges) >= np.ptp(edges) / 100].max() or 1
        tops = up.low + _DENSITY_HEIGHT * (up.high - up.low) * (heights / tallest).clip(max=1.5)
        steps = [up.low, *tops.repeat(2), up.low]
        series.insert(
            0, Series(edges.clip(x[0], x[-1]).repeat(2).tolist(), steps, colour=GREY, style="area")
        )
    across = number_axis("", x.tolist(), whole=bool(x[0] % 1 == x[-1] % 1 == 0))
    return Chart(name, across.cropped(x[0], x[-1]), up, series)


def _dots(grid: Grid, lines: list[tuple[str, str, Floats]], band: Line | None) -> Dots:
    effects = np.array([values for _, _, values in lines])
    shown = np.arange(len(grid.labels))
    if len(shown) > _MOST_LEVELS or grid.values is None:  # words have no order of their own
        strengths = np.abs(effects).max(axis=0) * np.power(grid.rows, 0.25)  # and sure of it
        shown = np.argsort(-strengths, kind="stable")[:_MOST_LEVELS]
        shown = shown[np.argsort(-effects[0, shown], kind="stable")]
    names = shorten_apart([grid.labels[at] for at in shown], 48)
    levels = [
        Level(
            name,
            grid.rows[at] if grid.rows else None,
            effects[:, at].tolist(),
            band[1][at] if band else None,
        )
        for name, at in zip(names, shown.tolist())
    ]
    errors = np.array([level.error or 0 for level in levels])
    ends = np.ravel([effects[:, shown] - errors, effects[:, shown] + errors]).tolist()
    legend = tuple((label, shade, "line") for label, shade, _ in lines)
    return Dots(number_axis("", [0, *ends], steps=2), levels, legend)


def _heat_map(name: str, effect: Effect, model: Model) -> Picture:
    grids = {axis.column: _cells(axis, model) for axis in effect.axes}
    down, across = sorted(grids, key=lambda name: -_length(grids[name]))
    rows, columns = grids[down], grids[across]
    row, column = np.indices((len(rows.labels), len(columns.labels))).reshape(2, -1)
    contributions = effect.contributions({down: rows.values[row], across: columns.values[column]})
    label, _, values = max(_by_class(contributions, model), key=lambda line: np.ptp(line[2]))
    heat = HeatMap(
        (down, across),
        shorten_apart(rows.labels, 32),
        shorten_apart(columns.labels, 18),
        values.reshape(len(rows.labels), -1).tolist(),
        float(np.abs(values).max()) or 1,
    )
    remarks = [f"For {model.target} = {label}."] if label else []
    for axis in effect.axes:
        if (levels := len(axis.grid(None).labels)) > _MOST_CELLS:
            remarks.append(
                f"The commonest {_MOST_CELLS} of the {levels:,} levels of {axis.column}."
            )
    return Picture(name, " ".join(remarks), heat=heat)


def _length(grid: Grid) -> int:
    return max(map(len, grid.labels)) + len(grid.labels)


def _cells(axis: Input, model: Model) -> Grid:
    """The commonest levels, or numbers that stand for equal shares of the rows."""
    grid = axis.grid(model.training.distributions.get(axis.column))
    if grid.labels:
        kept = np.sort(np.argsort(-np.array(grid.rows or [0, 0]), kind="stable")[:_MOST_CELLS])
        return Grid(grid.values[kept], tuple(grid.labels[at] for at in kept))
    picked = np.linspace(0, len(grid.values) - 1, _MOST_CELLS).round().astype(int)
    values = grid.values[np.unique(picked)]
    for digits in range(2, 13):  # the fewest that tell them apart
        texts = [f"{float(f'{value:.{digits}g}'):,.12g}" for value in values]
        if len(set(texts)) == len(texts):
            break
    return Grid(values, tuple(_label(model, axis.column, *pair) for pair in zip(values, texts)))
