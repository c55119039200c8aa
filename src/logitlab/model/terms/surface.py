"""An interaction that may bend: the products of two columns' coarse curves or commonest levels."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ...base.arrays import Floats
from .. import sql_text
from .levels import Levels, level_coefficient
from .pair import Pair, contrasted
from .term import ByColumn, Coefficient, Input, Term


@dataclass(frozen=True)
class Surface(Pair):
    """Its sides are no terms of the model, so their centres stay within its coefficients."""

    kind = "surface"
    only_drawn = True

    def coefficients(self) -> list[Coefficient]:
        sides = (map(_centred, contrasted(side)) for side in (self.first, self.second))
        rows = []
        for (first, x), (second, y) in itertools.product(*sides):
            product = ((self.name, first), (self.name, second))
            name = f"{first} × {second}"
            rows.append(Coefficient(name, product, {product: x * y}, self.name, overlaps=True))
        return rows


def _centred(factor: Coefficient) -> tuple[str, float]:
    """Its name less its centre, and what that is multiplied by."""
    slope = factor.expansion[factor.product]
    center = -factor.expansion[()] / slope
    name = factor.name if factor.level in factor.name else f"{factor.name} {factor.level}"
    return f"({name} {'−' if center >= 0 else '+'} {abs(center):.12g})", slope


@dataclass(frozen=True)
class SomeLevels(Term):
    """A side of a surface: indicators, each less its share of the training rows."""

    kind = "some levels"
    of: Levels
    positions: tuple[int, ...]  # among its levels

    def __post_init__(self) -> None:
        if not self.positions or not all(0 <= at < self.of.width for at in self.positions):
            raise ValueError("its positions must be those of levels")

    @property
    def inputs(self) -> tuple[Input, ...]:
        return (self.of,)

    @property
    def width(self) -> int:
        return len(self.positions)

    @property
    def _shares(self) -> Floats:
        return self.of.means[list(self.positions)]

    def encode(self, rows: ByColumn) -> Floats:
        return (self.of.encode(rows) == np.array(self.positions)[:, None]) - self._shares[:, None]

    def sql_contrasts(self, values: Mapping[str, str]) -> list[str]:
        return [
            f"({self.of.sql_is(values, at)} - {sql_text.number(share)})"
            for at, share in zip(self.positions, self._shares)
        ]

    def coefficients(self) -> list[Coefficient]:
        rows = [level_coefficient(self.name, self.of.levels[at], "") for at in self.positions]
        for row, share in zip(rows, self._shares):
            row.expansion[()] = -float(share)
        return rows
