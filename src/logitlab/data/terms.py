"""Choosing and fitting a model's terms, on training rows only."""

import itertools

import numpy as np
import pandas as pd

from ..base import limits
from ..base.arrays import Floats, Ints
from ..base.errors import LogitlabError
from ..config.schema import Config
from ..model.encoder import Encoder
from ..model.terms.curve import Curve, Piece
from ..model.terms.levels import Levels
from ..model.terms.number import Number
from ..model.terms.pair import Pair
from ..model.terms.term import Input, Term
from ..tables.cells import find_columns
from ..tables.labels import level_key
from ..tables.table import Table

MISSING_LEVEL, OTHER_LEVEL = "(blank)", "(other)"

# A piece of weight 1 lifts the log odds by this much from one knot to the next. Under the L2
# penalty, that sets how far a curve may bend away from a straight line.
PIECE_RISE = 0.35
TAIL_ROWS = 10


def fit_terms(table: Table, rows: Ints, config: Config) -> Encoder:
    """Numbers with their curves, then categories, then pairs. A constant column gets no term."""
    fewest = config.dataset.min_level_rows
    if fewest == "auto":
        fewest = min(5, len(rows) // 50)
    numbers: list[Term | None] = []
    categories: list[Term | None] = []
    for name, column in table.values.items():
        if isinstance(column, pd.Categorical):
            reference = table.references.get(name)
            categories.append(_fit_levels(name, column[rows], fewest, reference))
            continue
        values = column[rows]
        numbers.append(line := _fit_number(name, values, name in table.zero_is_missing))
        if line and config.features.pieces:
            numbers.append(_fit_curve(line, values, config.features.pieces))
    singles = Encoder(tuple(filter(None, numbers + categories)))
    if not singles.terms:
        raise LogitlabError(
            "Every column is constant in the training rows, or has only rare levels."
        )
    encoder = Encoder((*singles.terms, *_pairs(singles.inputs, table, config)))
    _check_size(encoder, len(table.labels))
    return encoder


def _pairs(inputs: dict[str, Input], table: Table, config: Config) -> list[Pair]:
    pairs: dict[frozenset[str], Pair] = {}
    for names in config.features.interactions:
        a, b = find_columns(names, list(table.features), "features.interactions")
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
    limits.check_memory(8 * rows * encoder.dense_width, "The encoded table")


def _fit_number(name: str, values: Floats, zero_is_missing: bool) -> Number | None:
    missing = np.isnan(values)
    if missing.all():
        return None
    fill = float(np.median(values[~missing]))
    filled = np.where(missing, fill, values)
    if filled.min() == filled.max() or not (scale := float(filled.std())):
        return None
    return Number(name, fill, float(filled.mean()), scale, zero_is_missing)


def _fit_curve(line: Number, values: Floats, count: int) -> Curve | None:
    """Knots at equal shares of the rows, and at ever smaller shares in the two tails."""
    values = np.where(np.isnan(values), line.fill, values)
    tails = 1 / count / 2 ** np.arange(1, 6)
    tails = tails[tails * len(values) >= TAIL_ROWS]
    shares = np.concatenate([np.linspace(0, 1, count + 1), tails, 1 - tails])
    knots = np.unique(np.quantile(values, shares, method="nearest")).tolist()
    if len(knots) < 3:
        return None
    pieces = tuple(
        Piece(low, high, float(values.clip(low, high).mean()), (high - low) / PIECE_RISE)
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
        missing = MISSING_LEVEL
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
        pooled=tuple(pooled),
    )
