"""The page that `explore` writes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..base.arrays import Floats, Ints
from ..base.wording import shorten
from ..tables.profile import Profile
from .charts import COLOURS, GREY, Chart, Series, colour, number_axis
from .pages import render

MOST_COLUMNS = 60
_MATRIX_COLUMNS, _MATRIX_ROWS, _MOST_LEVELS, _SAMPLE_ROWS = 6, 500, 10, 200_000


@dataclass(frozen=True)
class LevelBars:
    """A category's commonest levels, each with a bar split by class."""

    name: str
    bars: list[tuple[str, int, list[float]]]  # a level, its rows, and each class's width in percent


def explore_html(profile: Profile, title: str) -> bytes:
    rng = np.random.default_rng(0)
    rows = np.sort(rng.permutation(len(profile.labels))[:_SAMPLE_ROWS])
    features, labels = profile.features.take(rows), profile.labels[rows]
    names = [shorten(name, 24) for name in profile.classes]
    colours = [colour(position) for position in range(len(names))]
    if len(names) > len(COLOURS):  # the commonest get a colour each
        kept = np.sort(np.argsort(-np.bincount(labels, minlength=len(names)), kind="stable")[:5])
        lookup = np.full(len(names), len(kept))
        lookup[kept] = range(len(kept))
        labels, names, colours = (
            lookup[labels],
            [*(names[k] for k in kept), "all others"],
            [*COLOURS[: len(kept)], GREY],
        )
    classes = list(zip(names, colours))

    numbers = {
        name: c.to_numpy()
        for name, c in features.select_dtypes("number").items()
        if c.notna().any()
    }
    strongest = sorted(numbers, key=lambda name: -_separation(numbers[name], labels))
    categories = features.select_dtypes("category").iloc[:, :MOST_COLUMNS]
    shown = rng.permutation(len(labels))[:_MATRIX_ROWS]
    paired = strongest[:_MATRIX_COLUMNS] if len(strongest) > 1 else []
    return render(
        "explore.html",
        title=title,
        profile=profile,
        legend=[(name, shade, "line") for name, shade in classes if name],
        histograms=[
            _histogram(name, numbers[name], labels, colours) for name in strongest[:MOST_COLUMNS]
        ],
        numbers=len(numbers),
        categories=[
            _levels(name, column.array, labels, len(classes)) for name, column in categories.items()
        ],
        colours=colours,
        paired=paired,
        matrix=[
            [_scatter(numbers[x][shown], numbers[y][shown], labels[shown], colours) for x in paired]
            for y in paired
        ],
    )


def _separation(values: Floats, labels: Ints) -> float:
    """The share of a column's variance that lies between the classes."""
    present = ~np.isnan(values)
    centred, labels = values[present] - values[present].mean(), labels[present]
    return float(
        (np.bincount(labels, centred) ** 2 / np.bincount(labels).clip(1)).sum()
        / (centred @ centred or 1)
    )


def _histogram(name: str, values: Floats, labels: Ints, colours: list[str]) -> Chart:
    present = values[~np.isnan(values)]
    low, high = np.quantile(present, [0.002, 0.998], method="nearest")  # outliers join the end bins
    low, high = (low, high) if low < high else (present.min(), present.max())
    edges = np.linspace(low, high if high > low else low + 1, 21)
    if (present % 1 == 0).all():
        step = np.ceil((high - low + 1) / 24)
        edges = low - 0.5 + step * np.arange(np.ceil((high - low + 1) / step) + 1)
    series = []
    for label, shade in enumerate(colours):
        counts = np.histogram(values[(labels == label) & ~np.isnan(values)].clip(low, high), edges)[
            0
        ]
        x, y = (
            edges.repeat(2).tolist(),
            [0, *(100 * counts / max(1, counts.sum())).repeat(2).tolist(), 0],
        )
        series += [Series(x, y, "", shade, "area"), Series(x, y, "", shade)]
    heights = number_axis(
        "% of the class" if len(colours) > 1 else "% of rows",
        [y for s in series for y in s.y],
        steps=4,
    )
    return Chart(shorten(name, 40), number_axis("", edges.tolist(), steps=4), heights, series)


def _levels(name: str, values: pd.Categorical, labels: Ints, classes: int) -> LevelBars:
    names = ["(blank)", *values.categories]
    cells = (values.codes.astype(np.intp) + 1) * classes + labels
    counts = np.bincount(cells, minlength=len(names) * classes).reshape(-1, classes)
    totals = counts.sum(axis=1)
    commonest = [
        level for level in np.argsort(-totals, kind="stable")[:_MOST_LEVELS] if totals[level]
    ]
    bars = [
        (shorten(names[k], 30), int(totals[k]), (100 * counts[k] / totals.max()).round(1).tolist())
        for k in commonest
    ]
    return LevelBars(name, bars)


def _scatter(x: Floats, y: Floats, labels: Ints, colours: list[str]) -> Chart:
    both = ~np.isnan(x + y)
    axes = [number_axis("", values[both].tolist() or [0], steps=20) for values in (x, y)]
    members = [both & (labels == label) for label in range(len(colours))]
    series = [
        Series(x[m].tolist(), y[m].tolist(), "", shade, "points")
        for m, shade in zip(members, colours)
    ]
    return Chart("", axes[0], axes[1], sorted(series, key=lambda s: -len(s.x)))
