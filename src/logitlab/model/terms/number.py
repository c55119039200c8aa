"""A numeric column as a straight line."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ...base import limits
from ...base.arrays import Floats, Mask
from ...base.wording import counted, listing
from ...tables.cells import Cells
from ...tables.numbers import Habits, read_as_trained
from ...tables.spelling import spelling_of
from .. import sql_text
from ..distribution import Distribution
from .term import MISSING, ByColumn, Coefficient, Grid, Input, Product

_FAR = 20  # standard deviations
_FAR_OUT = f"Over {_FAR} standard deviations from the training mean; check the units"
_BEYOND = "Beyond the only two values in training, and scored as the nearer"
_WILD = "Wild values or codes, scored as missing; check the units"
_WILD_IN_TRAINING = "Wild values or codes, taken as missing: {}. dataset.extremes=keep keeps them."


@dataclass(frozen=True)
class Number(Input):
    """(x - center) / scale, where a missing x is `fill`."""

    kind = "number"
    column: str
    fill: float
    center: float
    scale: float
    zero_is_missing: bool = False
    bounds: tuple[float, float] | None = None  # a value beyond these is wild, and so missing
    codes: tuple[float, ...] = ()  # values such as -999 that stand for a missing one
    two_values: tuple[float, float] | None = None  # if the training rows had no others
    span: tuple[float, float] | None = None  # x is clipped to this, so the line ends flat
    habits: Habits = field(default=Habits(), compare=False)  # spelling makes no other model

    def __post_init__(self) -> None:
        if not (self.scale > 0 and self.habits.percent > 0):
            raise ValueError("a scale must be above 0")

    @property
    def width(self) -> int:
        return 1

    @property
    def knots(self) -> tuple[float, ...]:
        return self.span or ()

    @property
    def filling(self) -> str:
        return "the training median"

    def read(self, cells: Cells, name: str) -> Any:
        words = self.two_values == (0, 1)
        values = read_as_trained(cells, name, self.habits, self._is_plausible, words)
        return np.where(values == 0, np.nan, values) if self.zero_is_missing else values

    def _is_plausible(self, values: Floats) -> Mask:
        reach = _FAR * self.scale
        low, high = self.bounds or (self.center - reach, self.center + reach)
        return (low <= values) & (values <= high)

    def known(self, rows: ByColumn) -> Floats:
        """The values, with NaN for a missing or a wild one."""
        return without_extremes(rows[self.column], self.bounds, self.codes)

    def filled(self, rows: ByColumn) -> Floats:
        values = self.known(rows)
        return np.where(np.isnan(values), self.fill, values)

    def encode(self, rows: ByColumn) -> Floats:
        values = self.filled(rows).clip(*self.span) if self.span else self.filled(rows)
        return (values[None] - self.center) / self.scale

    def is_missing(self, rows: ByColumn) -> Mask:
        return np.isnan(self.known(rows))

    def surprises(self, rows: ByColumn) -> dict[str, int]:
        missing, known = int(np.isnan(rows[self.column]).sum()), self.known(rows)
        found = {MISSING: missing, _WILD: int(np.isnan(known).sum()) - missing}
        if self.span is None:
            found[_FAR_OUT] = int((np.abs(known - self.center) > _FAR * self.scale).sum())
        elif self.two_values:
            found[_BEYOND] = int(((known < self.span[0]) | (known > self.span[1])).sum())
        return found

    def remarks(self, rows: ByColumn) -> list[tuple[str, str]]:
        values = rows[self.column]
        if not len(wild := values[self.is_missing(rows) & ~np.isnan(values)]):
            return []
        shown = listing((f"{value:.10g}" for value in pd.unique(wild)), 2)
        return [(_WILD_IN_TRAINING, f"{self.column} ({shown}; {counted(len(wild), 'row')})")]

    def positions(self, rows: ByColumn) -> Floats | None:
        """Rounded, since they are stored and no one's exact value should be."""
        return ((self.filled(rows) - self.center) / self.scale).round(2) * self.scale + self.center

    def coefficients(self) -> list[Coefficient]:
        product = ((self.column, ""),)
        expansion: dict[Product, float] = {product: 1 / self.scale, (): -self.center / self.scale}
        level = clipping(*self.span) if self.span and not self.two_values else ""
        row = Coefficient(self.column, product, expansion, self.column, level, fill=repr(self.fill))
        if self.two_values is None:
            return [replace(row, spread=self.scale, step=round_step(self.scale))]
        low, high = self.two_values
        comparison = f"{high:.15g} against {low:.15g}"
        return [replace(row, spread=high - low, step=high - low, comparison=comparison)]

    def ranks(self, rows: ByColumn) -> Floats:
        return self.known(rows)

    def grid(self, distribution: Distribution | None) -> Grid:
        if self.two_values:
            labels = tuple(f"{value:.15g}" for value in self.two_values)
            return Grid(np.array(self.two_values), labels, rows_of_two(distribution))
        if distribution is None:
            return Grid(self.center + self.scale * np.linspace(-2, 2, 9))
        edges = np.array(distribution.edges)
        return Grid((edges[1:] + edges[:-1]) / 2)

    def sql_value(self, cell: str, blanks: tuple[str, ...]) -> str:
        """The number, or NULL if it is missing."""
        value = f"CAST({cell} AS DOUBLE PRECISION)"
        named = spelling_of(pa.array(blanks, pa.string())).values("point")
        codes = [*self.codes, *named[~np.isnan(named)], *([0] if self.zero_is_missing else [])]
        reach = self.bounds or (-limits.LARGEST_NUMBER, limits.LARGEST_NUMBER)  # NaN is outside
        test = "{} BETWEEN {} AND {}".format(value, *map(sql_text.number, reach))
        if codes:
            test += f" AND {value} NOT IN ({', '.join(map(sql_text.number, codes))})"
        is_plain = f"LTRIM({sql_text.as_text(cell)}, '0123456789.+-eE') = ''"
        return (
            f"CASE WHEN {sql_text.is_blank(cell, blanks)} THEN NULL "
            f"WHEN NOT {is_plain} THEN {sql_text.failure(cell, 'no plain number')} "
            f"WHEN {test} THEN {value} END"
        )

    def sql_filled(self, values: Mapping[str, str]) -> str:
        return f"COALESCE({values[self.column]}, {sql_text.number(self.fill)})"

    def sql_contrasts(self, values: Mapping[str, str]) -> list[str]:
        value = self.sql_filled(values)
        value = sql_text.clipped(value, *self.span) if self.span else value
        return [sql_text.standardised(value, self.center, self.scale)]


def round_step(spread: float) -> float:
    """One unit, or where that is too little or too much, a power of ten near the spread."""
    return 1 if 0.3 <= spread < 10 else 10.0 ** math.floor(math.log10(spread))


def clipping(low: float, high: float) -> str:
    return f"clipped to [{low:.12g}, {high:.12g}]"


def rows_of_two(distribution: Distribution | None) -> tuple[int, ...]:
    return (distribution.rows[0], sum(distribution.rows[1:-1])) if distribution else ()


def without_extremes(
    values: Floats, bounds: tuple[float, float] | None, codes: Sequence[float]
) -> Floats:
    wild = (values < bounds[0]) | (values > bounds[1]) if bounds else np.False_
    for code in codes:
        wild = wild | (values == code)
    return np.where(wild, np.nan, values) if wild.any() else values
