"""Fitting the encoder, on training rows only."""

import itertools

import numpy as np
import pandas as pd

from .. import limits
from ..config.schema import Config
from ..errors import LogitlabError
from ..scoring.encoder import Category, Encoder, Floats, Ints, Number, Piece, level_key
from ..tables.cells import find_columns
from ..tables.table import Table

BLANK_LEVEL, OTHER_LEVEL = "(blank)", "(other)"

# A piece of weight 1 lifts the log odds by this much from one knot to the next. Under the L2
# penalty, that sets how far a curve may bend away from a straight line.
PIECE_RISE = 0.35
TAIL_ROWS = 10


def fit_encoder(table: Table, rows: Ints, config: Config) -> Encoder:
    fewest = config.dataset.min_level_rows
    if fewest == "auto":
        fewest = min(5, len(rows) // 50)
    numbers, categories = [], []
    for name, column in table.features.items():
        if isinstance(column.array, pd.Categorical):
            if category := _fit_category(
                name, column.array[rows], fewest, table.references.get(name)
            ):
                categories.append(category)
        elif number := _fit_number(
            name, column.to_numpy()[rows], name in table.zero_is_blank, config.features.pieces
        ):
            numbers.append(number)
    if not numbers and not categories:
        raise LogitlabError(
            "Every column is constant in the training rows, or has only rare levels."
        )

    usable = {rule.name for rules in (numbers, categories) for rule in rules}
    pairs: dict[frozenset[str], tuple[str, str]] = {}
    for pair in config.features.interactions:
        a, b = find_columns(pair, list(table.features), "features.interactions")
        if a in usable and b in usable:
            pairs.setdefault(frozenset((a, b)), (a, b))
    encoder = Encoder(tuple(numbers), tuple(categories), tuple(pairs.values()))
    if encoder.width > limits.ENCODED_COLUMNS:
        widest = max(encoder.blocks, key=lambda n: encoder.blocks[n].stop - encoder.blocks[n].start)
        raise LogitlabError(
            f"The encoded table has {encoder.width:,} columns, and the limit is "
            f"{limits.ENCODED_COLUMNS:,}. Drop {widest!r}, or raise dataset.min_level_rows."
        )
    dense = encoder.width - encoder.levels
    limits.check_memory(
        8 * len(table.labels) * dense * max(1, config.split.folds), "The encoded table"
    )
    return encoder


def _fit_number(
    name: str, values: Floats, zero_is_blank: bool, pieces: int | None
) -> Number | None:
    blank = np.isnan(values)
    if blank.all():
        return None
    fill = float(np.median(values[~blank]))
    values[blank] = fill
    if values.min() == values.max() or not (scale := float(values.std())):
        return None
    bends = _fit_pieces(values, pieces) if pieces else ()
    return Number(name, fill, float(values.mean()), scale, zero_is_blank, bends)


def _fit_pieces(values: Floats, count: int) -> tuple[Piece, ...]:
    """Knots at equal shares of the rows, and at ever smaller shares in the two tails."""
    tails = 1 / count / 2 ** np.arange(1, 6)
    tails = tails[tails * len(values) >= TAIL_ROWS]
    shares = np.concatenate([np.linspace(0, 1, count + 1), tails, 1 - tails])
    knots = np.unique(np.quantile(values, shares, method="nearest")).tolist()
    if len(knots) < 3:
        return ()
    return tuple(
        Piece(low, high, float(values.clip(low, high).mean()), (high - low) / PIECE_RISE)
        for low, high in itertools.pairwise(knots)
    )


def _fit_category(
    name: str, values: pd.Categorical, fewest: int, reference: str | None
) -> Category | None:
    blanks, *counts = np.bincount(values.codes + 1, minlength=len(values.categories) + 1).tolist()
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
    commonest = blank = max(rows, key=rows.__getitem__)
    if blanks >= max(fewest, 1):
        blank = BLANK_LEVEL
    rows[blank] = rows.get(blank, 0) + blanks
    if len(rows) < 2:
        return None
    levels = tuple(rows)
    return Category(
        name=name,
        levels=levels,
        rows=tuple(rows.values()),
        reference=levels.index(reference) if reference is not None else 0,
        blank=levels.index(blank),
        other=levels.index(other or commonest),
        pooled=tuple(pooled),
    )
