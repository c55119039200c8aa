"""The page that `explore` writes."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..base.arrays import Floats, Ints
from ..base.wording import counted, listing, shorten_apart
from ..tables.association import cross_table
from ..tables.profile import Profile
from ..tables.words import BLANK_LEVEL
from .charts import COLOURS, GREY, Chart, Series, colour, number_axis
from .pages import render
from .text_table import TextTable, table_of

_DRAWN_COLUMNS, _DRAWN_LEVELS, _DRAWN_ROWS = 60, 12, 200_000
_MATRIX_COLUMNS, _MATRIX_ROWS = 6, 500
_FEW_VALUES = 4
_COMMONEST_CLASSES = 5  # get a colour each, where there are too many for all


@dataclass(frozen=True)
class Level:
    name: str
    rows: int
    parts: list[tuple[float, str]]  # of its bar: a percentage and its colour
    text: str


@dataclass(frozen=True)
class Category:
    title: str
    caption: str
    measure: str  # what the bars show
    levels: list[Level]
    overall: float | None  # the same of all rows, in percent


def column_table(profile: Profile) -> TextTable:
    described, strengths = profile.columns, profile.strengths
    columns = {
        "column": [column.name for column in described],
        "type": [column.kind for column in described],
        "relation": [f"{strengths[c.name]:.2f}" if c.name in strengths else "" for c in described],
        "missing": [f"{column.missing:,}" if column.missing else "" for column in described],
        "contents": [column.contents for column in described],
    }
    if not strengths:
        return table_of("Columns", columns, ["type", "contents"])
    note = f"The relation to {profile.target} is Cramér's V: 0 is none, and 1 is perfect."
    table = table_of("Columns, the most telling first", columns, ["type", "contents"], note)
    return replace(table, bars={2: [strengths.get(column.name, 0) for column in described]})


def explore_html(profile: Profile, title: str) -> bytes:
    features, ranked = profile.features, list(profile.strengths or profile.features)
    labels, names, colours = _coloured(profile)
    rows = np.random.default_rng(0).permutation(profile.observations.sampled(_DRAWN_ROWS))

    drawn = {name: _as_drawn(features[name]) for name in ranked[:_DRAWN_COLUMNS]}

    def figure(name: str) -> Chart | Category:
        caption = f"relation {profile.strengths[name]:.2f}" if profile.strengths else ""
        if isinstance(values := drawn[name], pd.Categorical):
            return Category(name, caption, *_levels(values, labels, colours, profile))
        return replace(_histogram(values[rows], labels[rows], colours), title=name, caption=caption)

    spread = [name for name in drawn if not isinstance(drawn[name], pd.Categorical)]
    paired, dots = spread[:_MATRIX_COLUMNS] if spread[1:] else [], rows[:_MATRIX_ROWS]
    points = [features[name].to_numpy()[dots] for name in paired]
    return render(
        "explore.html",
        title=title,
        profile=profile,
        columns=column_table(profile),
        legend=[(name, shade, "line") for name, shade in zip(names, colours) if name],
        figures=list(map(figure, drawn)),
        left_out=_left_out(profile, ranked[_DRAWN_COLUMNS:]),
        numbers=len(features.select_dtypes("number").columns),
        paired=paired,
        matrix=[[_scatter(x, y, labels[dots], colours) for x in points] for y in points],
    )


def _as_drawn(column: pd.Series) -> Floats | pd.Categorical:
    """A number of very few values, such as 0 and 1, says more as levels."""
    if column.dtype != float or column[:1_000].nunique() > _FEW_VALUES:
        return column.values
    codes, values = pd.factorize(column, sort=True)
    if len(values) > _FEW_VALUES:
        return column.values
    return pd.Categorical([f"{value:.15g}" for value in values]).take(codes, allow_fill=True)


def _coloured(profile: Profile) -> tuple[Ints, list[str], list[str]]:
    """Each row's position among the classes that are told apart, and their names and colours."""
    names = shorten_apart(profile.classes, 40)
    names = [f"{profile.target} = {name}" for name in names] if len(names) == 2 else names
    if len(names) <= len(COLOURS):
        return profile.labels, names, [colour(position) for position in range(len(names))]
    sizes = profile.observations.total(profile.labels)
    kept = np.sort(np.argsort(-sizes, kind="stable")[:_COMMONEST_CLASSES])
    lookup = np.full(len(names), len(kept))
    lookup[kept] = range(len(kept))
    named = [*(names[k] for k in kept), f"the other {len(names) - len(kept)}"]
    return lookup[profile.labels], named, [*COLOURS[: len(kept)], GREY]


def _left_out(profile: Profile, undrawn: list[str]) -> str:
    sentences = []
    if undrawn:
        which = "weaker" if profile.strengths else "later"
        sentences.append(
            f"Listed above, but not drawn: {counted(len(undrawn), f'{which} column')} "
            f"({listing(undrawn, 8)})."
        )
    if profile.observations.size > _DRAWN_ROWS:
        sentences.append(f"Numbers are drawn from a sample of {_DRAWN_ROWS:,} rows.")
    return " ".join(sentences)


def _histogram(values: Floats, labels: Ints, colours: list[str]) -> Chart:
    present = values[~np.isnan(values)]
    present = present if len(present) else np.zeros(1)  # the sample may have missed them all
    low, high = np.quantile(present, [0.002, 0.998], method="nearest")  # outliers join the end bins
    low, high = (low, high) if low < high else (present.min(), present.max())
    edges = np.linspace(low, high if high > low else low + 1, 21)
    if (present % 1 == 0).all():
        step = np.ceil((high - low + 1) / 24)
        edges = low - 0.5 + step * np.arange(np.ceil((high - low + 1) / step) + 1)
    series = []
    for label, shade in enumerate(colours):
        own = values[(labels == label) & ~np.isnan(values)]
        counts = np.histogram(own.clip(low, high), edges)[0]
        x = edges.repeat(2).tolist()
        y = [0, *(100 * counts / max(1, int(counts.sum()))).repeat(2).tolist(), 0]
        series += [Series(x, y, "", shade, "area"), Series(x, y, "", shade)]
    heights = number_axis(
        "% of the class" if len(colours) > 1 else "% of rows",
        [y for s in series for y in s.y],
        steps=4,
    )
    return Chart("", number_axis("", edges.tolist(), steps=4), heights, series)


def _levels(
    values: pd.Categorical, labels: Ints, colours: list[str], profile: Profile
) -> tuple[str, list[Level], float | None]:
    """The commonest, and the others together. With two classes, by their event rate."""
    some, names = profile.observations, [BLANK_LEVEL, *values.categories]
    table = cross_table(values.codes, labels, some)
    sizes = some.count(values.codes.astype(np.intp) + 1)
    commonest = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    drawn, rest = commonest[:_DRAWN_LEVELS], commonest[_DRAWN_LEVELS:]
    if len(colours) == 2:
        drawn = drawn[np.argsort(-table[drawn, 1] / table[drawn].sum(axis=1), kind="stable")]

    def level(name: str, members: Ints) -> Level:
        mass, rows = table[members].sum(axis=0), int(sizes[members].sum())
        shares = (100 * mass / (mass.sum() if len(colours) > 1 else some.size)).tolist()
        if len(colours) > 2:
            return Level(name, rows, list(zip(shares, colours)), "")
        return Level(name, rows, [(shares[-1], colours[-1])], f"{shares[-1]:.1f}%")

    short = shorten_apart([names[at] for at in drawn], 40)
    levels = [level(name, drawn[at : at + 1]) for at, name in enumerate(short)]
    if len(rest):
        levels.append(level(counted(len(rest), "rarer level"), rest))
    if len(colours) == 2:
        return "event rate", levels, 100 * table[:, 1].sum() / table.sum()
    return "classes" if len(colours) > 2 else "share of rows", levels, None


def _scatter(x: Floats, y: Floats, labels: Ints, colours: list[str]) -> Chart:
    both = ~np.isnan(x + y)
    axes = [number_axis("", values[both].tolist() or [0], steps=20) for values in (x, y)]
    members = [both & (labels == label) for label in range(len(colours))]
    series = [
        Series(x[m].tolist(), y[m].tolist(), "", shade, "points")
        for m, shade in zip(members, colours)
    ]
    return Chart("", axes[0], axes[1], sorted(series, key=lambda s: -len(s.x)))
