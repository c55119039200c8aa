"""Charts of what a model has learnt."""

import numpy as np
import pandas as pd

from ..errors import shorten
from ..evaluation.results import Columns
from ..scoring.encoder import Encoder, Floats, Number
from ..scoring.model import Model, probabilities
from .charts import Chart, Series, colour, number_axis

_GRID = 90
_MOST_EFFECTS = 30


def data_charts(model: Model, points: Columns) -> list[Chart]:
    """The fitted curve over one numeric column, or the decision regions over two."""
    if not points:
        return []
    numbers, labels = model.encoder.numbers, np.array(points["label"])
    axes = [number_axis(number.name, points[key]) for number, key in zip(numbers, "xy")]
    grids = [np.linspace(axis.low, axis.high, _GRID + 1) for axis in axes]
    names = [shorten(name, 24) if len(model.classes) <= 10 else "" for name in model.classes]
    x = np.array(points["x"])

    def logits_at(*values: Floats) -> Floats:
        frame = pd.DataFrame({number.name: v.ravel() for number, v in zip(numbers, values)})
        return model.logits(model.encoder.encode(frame))

    if len(numbers) == 1:
        # Zero may stand for a blank, which is not a point on the curve.
        chances = probabilities(logits_at(np.where(grids[0] == 0, 1e-300, grids[0])))
        two = len(names) == 2
        heights = np.abs((labels if two else 0) - np.random.default_rng(0).uniform(0, 0.05, len(x)))
        series = [
            Series(
                x[labels == k].tolist(), heights[labels == k].tolist(), name, colour(k), "points"
            )
            for k, name in enumerate(names)
        ]
        series += [
            Series(grids[0].tolist(), chances[k].tolist(), "", colour(k))
            for k in range(two, len(names))
        ]
        what = f"probability of {names[1]}" if two else "probability"
        return [
            Chart("Fitted curve, over training rows", axes[0], number_axis(what, [0, 1]), series)
        ]

    middles = [(grid[1:] + grid[:-1]) / 2 for grid in grids]
    called = model.decide(logits_at(*np.meshgrid(*middles))).reshape(_GRID, _GRID)
    y = np.array(points["y"])
    regions = [_region(called == k, grids[0], grids[1], colour(k)) for k in np.unique(called)]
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


def effect_charts(model: Model) -> list[Chart]:
    """Each curved column's share of the log odds, the strongest first."""
    weights = model.class_weights
    two = len(weights) == 2
    weights = weights[1:] - weights[0] if two else weights - weights.mean(axis=0)
    effects = [
        _effect(number, model.encoder, weights) for number in model.encoder.numbers if number.pieces
    ]
    effects = sorted(effects, key=lambda effect: -np.ptp(effect[2]))[:_MOST_EFFECTS]
    if not effects:
        return []
    shared = number_axis(
        "change in log odds", [f(effect[2]) for effect in effects for f in (np.min, np.max)]
    )
    names = (
        [""] * len(weights) if two or len(weights) > 10 else [shorten(n, 24) for n in model.classes]
    )
    return [
        Chart(
            shorten(name, 44),
            number_axis("", knots.tolist()),
            shared,
            [
                Series(knots.tolist(), row.tolist(), names[k], colour(k), "marked")
                for k, row in enumerate(rows)
            ],
        )
        for name, knots, rows in effects
    ]


def _effect(number: Number, encoder: Encoder, weights: Floats) -> tuple[str, Floats, Floats]:
    knots = np.array([number.pieces[0].low, *(piece.high for piece in number.pieces)])
    return (
        number.name,
        knots,
        weights[:, encoder.blocks[number.name]] @ np.array(number.basis(knots)),
    )
