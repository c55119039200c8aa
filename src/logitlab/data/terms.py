"""Choosing and fitting a model's terms, on training rows only."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..base import limits
from ..base.arrays import ROUNDING, Floats, Ints
from ..base.errors import LogitlabError
from ..config.schema import Config
from ..model.encoder import Encoder
from ..model.terms.curve import Curve, Piece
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
from .extremes import Extremes, find_extremes
from .near_duplicates import find_differences

# A piece of weight 1 lifts the log odds by this much from one knot to the next. Under the L2
# penalty, that sets how far a curve may bend away from a straight line.
PIECE_RISE = 0.35
TAIL_ROWS = 10
MISSING_ROWS = 10  # the fewest that earn a term of their own; in a small table, half as many


def fit_terms(table: Table, rows: Ints, config: Config) -> Encoder:
    """Numbers, then categories and texts, then pairs. A constant column gets no term."""
    fewest = config.dataset.min_level_rows
    if fewest == "auto":
        fewest = min(5, len(rows) // 50)
    terms = [*_number_terms(table, rows, config), *_word_terms(table, rows, fewest, config)]
    singles = Encoder(tuple(filter(None, terms)))
    if not singles.terms:
        raise LogitlabError(
            "Every column is constant in the training rows, or has only rare levels."
        )
    encoder = Encoder((*singles.terms, *_pairs(singles.inputs, table, config)))
    if config.features.kind == "auto":
        from .auto.choice import choose_terms  # scipy's solvers are slow to import

        _check_size(encoder, len(table.labels))
        encoder = choose_terms(encoder.terms, table, rows)
    _check_size(encoder, len(table.labels))
    return encoder


def _number_terms(table: Table, rows: Ints, config: Config) -> Iterator[Term | None]:
    columns, labels = table.values, table.labels[rows]
    found = (_fit_number(name, columns[name][rows], table, config) for name in table.habits)
    lines = list(filter(None, found))
    own = [line for line in lines if line.column not in table.derived]
    differences = find_differences(own, columns, rows)
    for line in lines:
        values = columns[line.column][rows]
        yield differences.get(line.column, line)
        if config.features.pieces and line.column not in differences:
            yield _fit_curve(line, values, config.features.pieces)
        yield _fit_missing(line, values, labels, config)


def _word_terms(table: Table, rows: Ints, fewest: int, config: Config) -> Iterator[Term | None]:
    groups = None if table.groups is None else table.groups[rows]
    for name in (name for name in table.values if name not in table.habits):
        values = table.values[name][rows]
        is_choice = name in table.derived and not table.derived[name].is_dated
        if is_choice and (values == "yes").sum() < fewest:
            continue  # like a rare level, its name is not stored
        term: Input | None
        if name in table.texts:
            yield (term := fit_words(name, values, groups, fewest))
        else:
            yield (term := _fit_category(name, values, fewest, table.references.get(name)))
        if term and not isinstance(term, Levels):  # which has a level for them
            yield _fit_missing(term, values, table.labels[rows], config)


def _pairs(inputs: dict[str, Input], table: Table, config: Config) -> list[Pair]:
    pairs: dict[frozenset[str], Pair] = {}
    for names in config.features.interactions:
        a, b = find_columns(names, list(table.features), "features.interactions")
        if texts := table.texts & {a, b}:
            raise LogitlabError(f"features.interactions: {min(texts)!r} is text. Take it out.")
        if a in inputs and b in inputs:
            pairs.setdefault(frozenset((a, b)), Pair(inputs[a], inputs[b]))
    return list(pairs.values())


def _check_size(encoder: Encoder, rows: int) -> None:
    if encoder.width > limits.ENCODED_COLUMNS:
        widest = max(encoder.terms, key=lambda term: term.width)
        raise LogitlabError(
            f"The encoded table has {encoder.width:,} columns, and the limit is "
            f"{limits.ENCODED_COLUMNS:,}. Drop {widest.name!r}, or raise dataset.min_level_rows."
        )
    limits.check_memory(rows * encoder.row_bytes, "The encoded table")


def _fit_number(name: str, values: Floats, table: Table, config: Config) -> Number | None:
    ordered = np.sort(values[~np.isnan(values)])
    if not len(ordered):
        return None
    has_extremes = config.dataset.extremes == "auto" and name not in table.derived
    extremes = find_extremes(ordered) if has_extremes else Extremes()
    values, ordered = (
        without_extremes(v, extremes.bounds, extremes.codes) for v in (values, ordered)
    )
    ordered = ordered[~np.isnan(ordered)]
    low, high = float(ordered[0]), float(ordered[-1])
    fill, center, scale = _standardising(values, ordered)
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


def _standardising(values: Floats, ordered: Floats) -> tuple[float, float, float]:
    """The median, and the mean and standard deviation once that fills the missing values."""
    fill = float(ordered[(len(ordered) - 1) // 2 : len(ordered) // 2 + 1].mean())
    filled = np.where(np.isnan(values), fill, values)
    mean, bulk = float(filled.mean()), ordered[-1 - len(ordered) // 4] - ordered[len(ordered) // 4]
    # Centred on a mean that a far-off row has dragged away, all others would look like a constant.
    return fill, fill if abs(mean - fill) > 100 * bulk > 0 else mean, float(filled.std())


def _fit_missing(term: Input, values: Any, labels: Ints, config: Config) -> Missing | None:
    missing = term.is_missing({term.column: values})
    if missing.sum() < np.clip(len(labels) // 20, MISSING_ROWS // 2, MISSING_ROWS):
        return None
    sides = (len(np.unique(labels[side])) for side in (missing, ~missing))
    if not config.model.penalised and min(sides) < len(np.unique(labels)):
        return None  # a class on only one side of it would leave the fit without an optimum
    return Missing(term, float(missing.mean()))


def _fit_category(
    name: str, values: pd.Categorical, fewest: int, reference: str | None
) -> Input | None:
    levels = _fit_levels(name, values, fewest, reference)
    present = np.flatnonzero(np.bincount(values.codes + 1)[1:])
    if levels is None or levels.pooled or len(present) != 2:
        return levels
    off, on = present[::-1] if values.categories[present[1]] == reference else present
    numbers = np.where(values.codes < 0, np.nan, values.codes == on)
    fill, center, scale = _standardising(numbers, np.sort(numbers[values.codes >= 0]))
    return Flag(name, fill, center, scale, levels=(values.categories[off], values.categories[on]))


def _fit_curve(line: Number, values: Floats, count: int) -> Curve | None:
    """Knots at equal shares of the rows, and at ever smaller shares in the two tails."""
    values = line.known({line.column: values})
    values, filled = values[~np.isnan(values)], np.where(np.isnan(values), line.fill, values)
    tails = 1 / count / 2 ** np.arange(1, 6)
    tails = tails[tails * len(values) >= TAIL_ROWS]
    shares = np.concatenate([np.linspace(0, 1, count + 1), tails, 1 - tails])
    knots = np.unique(np.quantile(values, shares, method="nearest")).tolist()
    if len(knots) < 3:
        return None
    pieces = tuple(
        Piece(low, high, float(filled.clip(low, high).mean()), (high - low) / PIECE_RISE)
        for low, high in itertools.pairwise(knots)
    )
    return Curve(line, pieces)


def _fit_levels(
    name: str, values: pd.Categorical, fewest: int, reference: str | None
) -> Levels | None:
    missing_rows, *counts = np.bincount(
        values.codes + 1, minlength=len(values.categories) + 1
    ).tolist()
    rows = {level: count for level, count in zip(values.categories, counts) if count}
    if reference is not None and reference not in rows:
        raise LogitlabError(f"dataset.reference: no training row has {name}={reference}.")
    rare = [level for level, count in rows.items() if count < fewest and level != reference]
    pooled = rare if len(rare) > 1 else []
    other = None
    if pooled:
        total = sum(rows.pop(level) for level in pooled)
        other = next((level for level in rows if level_key(level) == OTHER_LEVEL), OTHER_LEVEL)
        rows[other] = rows.get(other, 0) + total
    if not rows:
        return None
    commonest = missing = max(rows, key=rows.__getitem__)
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
