"""Choosing and fitting a model's terms, on training rows only."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..base import limits
from ..base.arrays import ROUNDING, Floats, Ints
from ..base.errors import LogitlabError
from ..base.observations import Observations, Ranked
from ..base.threads import by_column
from ..config.schema import Config
from ..model.encoder import Encoder
from ..model.terms.flag import Flag
from ..model.terms.levels import Levels
from ..model.terms.missing import Missing
from ..model.terms.number import Number, without_extremes
from ..model.terms.pair import Pair
from ..model.terms.term import Input, Term
from ..tables.cells import find_columns
from ..tables.labels import level_key
from ..tables.table import Table
from ..tables.words import BLANK_LEVEL, DOUBTFUL_BLANKS, OTHER_LEVEL
from .auto.knots import Spread
from .auto.vocabulary import fit_words
from .curves import fit_pieces, fit_spline
from .extremes import Extremes, find_extremes
from .near_duplicates import find_differences

MISSING_ROWS = 10  # the fewest that earn a term of their own; in a small table, half as many
_MOST_REPEATED = 100_000  # for the searches that take no counts


def fit_terms(table: Table, some: Observations, config: Config) -> Encoder:
    """In the order of the table's columns, and then pairs. A constant column gets no term."""
    if config.features.kind == "auto" and some.counts is not None:
        some = replace(table.observations, counts=None).take(some.repeated(_MOST_REPEATED))
    found = [*_number_terms(table, some, config), *_word_terms(table, some, config)]
    place = {name: at for at, name in enumerate(table.values)}
    singles = Encoder(tuple(sorted(filter(None, found), key=lambda t: place[t.inputs[-1].column])))
    if not singles.terms:
        raise LogitlabError(
            "Every column is constant in the training rows, or has only rare levels."
        )
    encoder = Encoder((*singles.terms, *_pairs(singles.inputs, table, config)))
    if config.features.kind == "auto":
        from .auto.choice import choose_terms  # scipy's solvers are slow to import

        _check_size(encoder)
        encoder = choose_terms(encoder.terms, table, some.rows)
    _check_size(encoder)
    return encoder


def _curved_columns(table: Table, config: Config) -> list[str]:
    return find_columns(config.features.curves, [c.name for c in table.columns], "features.curves")


def check_curves(table: Table, config: Config) -> None:
    for name in _curved_columns(table, config):
        if name not in table.habits:
            raise LogitlabError(
                f"features.curves: {name!r} is not fitted as a number. Take it out."
            )
        if table.features[name].nunique() < 3:
            raise LogitlabError(f"features.curves: {name!r} has only two values. Take it out.")


def _number_terms(table: Table, some: Observations, config: Config) -> Iterator[Term | None]:
    columns, labels, curved = table.values, table.labels[some.rows], _curved_columns(table, config)

    def line_of(name: str) -> tuple[Number | None, Missing | None]:
        line = _fit_number(name, values := columns[name][some.rows], some, table, config)
        return line, _fit_missing(line, values, labels, some, config) if line else None

    fitted = by_column(line_of, table.habits, len(some), row_bytes=80)
    missing = {line.column: term for line, term in fitted if line}
    lines = [line for line, _ in fitted if line]
    straight = [line for line in lines if line.column not in table.derived]
    straight = [line for line in straight if line.column not in curved]
    differences = find_differences(
        straight, columns, some.repeated(_MOST_REPEATED), config.model.penalised
    )
    bent = set(curved or table.habits).difference(differences)
    for line in lines:
        name = line.column
        yield differences.get(name, line)
        if config.features.pieces and name in bent:
            yield fit_pieces(line, columns[name][some.rows], some, config.features.pieces)
        elif name in curved:
            yield fit_spline(line, columns[name][some.rows], some, int(some.count(labels).min()))
        yield missing[name]


def _word_terms(table: Table, some: Observations, config: Config) -> Iterator[Term | None]:
    fewest = config.dataset.min_level_rows
    if fewest == "auto":
        fewest = min(5, some.size // 50)
    for name in (name for name in table.values if name not in table.habits):
        values = table.values[name][some.rows]
        is_choice = name in table.derived and not table.derived[name].is_dated
        if is_choice and (values == "yes").sum() < fewest:
            continue  # like a rare level, its name is not stored
        term: Input | None
        if name in table.texts:
            yield (term := fit_words(name, values, some.groups, fewest))
        else:
            yield (term := _fit_category(name, values, some, fewest, table.references.get(name)))
        if term and not isinstance(term, Levels):  # which has a level for them
            yield _fit_missing(term, values, table.labels[some.rows], some, config)


def _pairs(inputs: dict[str, Input], table: Table, config: Config) -> list[Pair]:
    pairs: dict[frozenset[str], Pair] = {}
    for names in config.features.interactions:
        a, b = find_columns(names, list(table.features), "features.interactions")
        if texts := table.texts & {a, b}:
            raise LogitlabError(f"features.interactions: {min(texts)!r} is text. Take it out.")
        if a in inputs and b in inputs:
            pairs.setdefault(frozenset((a, b)), Pair(inputs[a], inputs[b]))
    return list(pairs.values())


def _check_size(encoder: Encoder) -> None:
    if encoder.width > limits.ENCODED_COLUMNS:
        widest = max(encoder.terms, key=lambda term: term.width)
        raise LogitlabError(
            f"The encoded table has {encoder.width:,} columns, and the limit is "
            f"{limits.ENCODED_COLUMNS:,}. Drop {widest.name!r}, or raise dataset.min_level_rows."
        )


def _fit_number(
    name: str, values: Floats, some: Observations, table: Table, config: Config
) -> Number | None:
    ranked = Ranked(values, some)
    if not ranked.size:
        return None
    has_extremes = config.dataset.extremes == "auto" and name not in table.derived
    extremes = find_extremes(ranked.values, ranked.counts) if has_extremes else Extremes()
    if (tame := without_extremes(values, extremes.bounds, extremes.codes)) is not values:
        values, ranked = tame, Ranked(tame, some)
    ordered = ranked.values
    low, high = float(ordered[0]), float(ordered[-1])
    fill, center, scale = _standardising(values, ranked, some)
    if high - low <= ROUNDING * max(-low, high) or not scale:
        return None
    is_two_valued = ordered[np.searchsorted(ordered, low, "right")] == high
    line = Number(
        name,
        fill,
        center,
        scale,
        zero_is_missing=name in table.zero_is_missing,
        bounds=extremes.bounds,
        codes=extremes.codes,
        two_values=(low, high) if is_two_valued else None,
        habits=table.habits[name],
    )
    if config.features.kind != "auto":
        return line
    # Between two dates there are others.
    if is_two_valued and not (name in table.derived and table.derived[name].is_dated):
        return replace(line, span=(low, high))
    return Spread(replace(line, two_values=None), values).clipped_line()


def _standardising(
    values: Floats, ranked: Ranked, some: Observations
) -> tuple[float, float, float]:
    """The median, and the mean and standard deviation once that fills the missing values."""
    last, quarter = ranked.size - 1, ranked.size // 4
    low, *middle, high = ranked.at([quarter, last // 2, ranked.size // 2, last - quarter])
    fill = float(np.mean(middle))
    filled = np.where(np.isnan(values), fill, values)
    mean = float(some.mean(filled))
    scale = float(np.sqrt(some.mean(np.square(filled - mean))))
    # Centred on a mean that a far-off row has dragged away, all others would look like a constant.
    return fill, fill if abs(mean - fill) > 100 * (high - low) > 0 else mean, scale


def _fit_missing(
    term: Input, values: Any, labels: Ints, some: Observations, config: Config
) -> Missing | None:
    missing = term.is_missing({term.column: values})
    if not missing.any():
        return None
    if some.take(missing).size < np.clip(some.size // 20, MISSING_ROWS // 2, MISSING_ROWS):
        return None
    sides = (len(np.unique(labels[side])) for side in (missing, ~missing))
    if not config.model.penalised and min(sides) < len(np.unique(labels)):
        return None  # a class on only one side of it would leave the fit without an optimum
    return Missing(term, float(some.mean(missing)))


def _fit_category(
    name: str, values: pd.Categorical, some: Observations, fewest: int, reference: str | None
) -> Input | None:
    levels = _fit_levels(name, values, some, fewest, reference)
    present = np.flatnonzero(np.bincount(values.codes + 1)[1:])
    if levels is None or levels.pooled or len(present) != 2:
        return levels
    off, on = present[::-1] if values.categories[present[1]] == reference else present
    numbers = np.where(values.codes < 0, np.nan, values.codes == on)
    fill, center, scale = _standardising(numbers, Ranked(numbers, some), some)
    return Flag(name, fill, center, scale, levels=(values.categories[off], values.categories[on]))


def _fit_levels(
    name: str, values: pd.Categorical, some: Observations, fewest: int, reference: str | None
) -> Levels | None:
    """Whether a level is rare goes by its rows, and which is the commonest by their weights."""
    codes, length = values.codes + 1, len(values.categories) + 1
    missing_rows, *counts = some.count(codes, length).tolist()
    rows = {level: count for level, count in zip(values.categories, counts) if count}
    mass = dict(zip(values.categories, some.total(codes, length)[1:]))
    if reference is not None and reference not in rows:
        raise LogitlabError(f"dataset.reference: no training row has {name}={reference}.")
    rare = [level for level, count in rows.items() if count < fewest and level != reference]
    pooled = rare if len(rare) > 1 else []
    other = None
    if pooled:
        total = sum(rows.pop(level) for level in pooled)
        other = next((level for level in rows if level_key(level) == OTHER_LEVEL), OTHER_LEVEL)
        rows[other] = rows.get(other, 0) + total
        mass[other] = sum(mass.get(level, 0) for level in {other, *pooled})
    if not rows:
        return None
    commonest = missing = max(rows, key=mass.__getitem__)
    if missing_rows >= max(fewest, 1):
        missing = BLANK_LEVEL
    rows[missing] = rows.get(missing, 0) + missing_rows
    if len(rows) < 2:
        return None
    levels = tuple(rows)
    return Levels(
        column=name,
        levels=levels,
        rows=tuple(rows.values()),
        reference=levels.index(reference) if reference is not None else 0,
        missing=levels.index(missing),
        other=levels.index(other or commonest),
        pooled=len(pooled),
        pooled_doubtful=tuple(key for key in map(level_key, pooled) if key in DOUBTFUL_BLANKS),
    )
