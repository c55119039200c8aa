"""A model of one or two numbers, drawn over its training rows."""

import numpy as np

from ..base.arrays import Floats
from ..base.types import Columns
from ..base.wording import shorten_apart
from ..model.design import softmax
from ..model.fitted import Model
from .charts import Chart, Series, colour, number_axis

_GRID = 90


def data_charts(model: Model, points: Columns) -> list[Chart]:
    """The fitted curve over one numeric column, or the decision regions over two."""
    if not points:
        return []
    columns, labels = list(model.encoder.inputs), np.array(points["label"])
    axes = [number_axis(name, points[key]) for name, key in zip(columns, "xy")]
    grids = [np.linspace(axis.low, axis.high, _GRID + 1) for axis in axes]
    names = (
        shorten_apart(model.classes, 24) if len(model.classes) <= 10 else [""] * len(model.classes)
    )
    x = np.array(points["x"])

    def logits_at(*values: Floats) -> Floats:
        rows = {name: grid.ravel() for name, grid in zip(columns, values)}
        return model.logits(model.encoder.encode(rows))

    if len(columns) == 1:
        probabilities = softmax(logits_at(grids[0]))
        two = len(names) == 2
        heights = np.abs((labels if two else 0) - np.random.default_rng(0).uniform(0, 0.05, len(x)))
        series = [
            Series(
                x[labels == k].tolist(), heights[labels == k].tolist(), name, colour(k), "points"
            )
            for k, name in enumerate(names)
        ]
        series += [
            Series(grids[0].tolist(), probabilities[k].tolist(), "", colour(k))
            for k in range(two, len(names))
        ]
        what = f"probability of {model.outcome()}" if two else "probability"
        return [
            Chart("Fitted curve, over training rows", axes[0], number_axis(what, [0, 1]), series)
        ]

    middles = [(grid[1:] + grid[:-1]) / 2 for grid in grids]
    predicted = model.decide(logits_at(*np.meshgrid(*middles))).reshape(_GRID, _GRID)
    y = np.array(points["y"])
    regions = [
        _region(predicted == k, grids[0], grids[1], colour(k))
        for k in np.unique(predicted).tolist()
    ]
    dots = [
        Series(x[labels == k].tolist(), y[labels == k].tolist(), name, colour(k), "points")
        for k, name in enumerate(names)
    ]
    return [Chart("Decision regions, over training rows", axes[0], axes[1], regions + dots)]


def _region(inside: np.ndarray, xs: Floats, ys: Floats, shade: str) -> Series:
    """One outline that visits a rectangle for each run of cells, returning to a corner between."""
    x, y = [], []
    for row, cells in enumerate(inside):
        edges = np.flatnonzero(np.diff(cells, prepend=False, append=False))
        for left, right in zip(xs[edges[::2]], xs[edges[1::2]]):
            x += [xs[0], left, right, right, left, left]
            y += [ys[0], ys[row], ys[row], ys[row + 1], ys[row + 1], ys[row]]
    return Series(x, y, "", shade, "area")
