"""A smooth bend in a numeric column's straight line: a restricted cubic spline."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ...base.arrays import Floats
from .. import sql_text
from .number import Number
from .term import ByColumn, Coefficient, Input, Product, Term


@dataclass(frozen=True)
class Spline(Term):
    """Cubic between its knots and straight beyond them. The basis is Harrell's, standardised."""

    kind = "spline"
    bends = only_drawn = True
    line: Number
    joints: tuple[float, ...]  # the knots
    centers: tuple[float, ...]
    scales: tuple[float, ...]

    def __post_init__(self) -> None:
        rises = all(low < high for low, high in itertools.pairwise(self.joints))
        if not (rises and 0 < self.width == len(self.centers) == len(self.scales)):
            raise ValueError("a spline needs three rising knots, and a center for all but two")
        if min(self.scales) <= 0:
            raise ValueError("a scale must be above 0")

    @property
    def inputs(self) -> tuple[Input, ...]:
        return (self.line,)

    @property
    def width(self) -> int:
        return len(self.joints) - 2

    def encode(self, rows: ByColumn) -> Floats:
        basis = spline_basis(self.line.filled(rows), self.joints)
        return ((basis.T - self.centers) / self.scales).T

    def sql_contrasts(self, values: Mapping[str, str]) -> list[str]:
        value, (first, *_, last) = self.line.sql_filled(values), self.joints
        ramps = [
            sql_text.standardised(sql_text.clipped(value, knot, last), knot, last - first)
            for knot in self.joints[:-1]
        ]
        beyond = f"{value} - {sql_text.number(last)}"
        parts = [f"{ramp} * {ramp} * {ramp}" for ramp in ramps]
        parts.append(f"CASE WHEN {beyond} > 0 THEN {beyond} ELSE 0 END")
        return [
            sql_text.standardised(f"({sql_text.weighted_sum(amounts, parts)})", center, scale)
            for amounts, center, scale in zip(_amounts(self.joints), self.centers, self.scales)
        ]

    def remarks(self, rows: ByColumn) -> list[tuple[str, str]]:
        knots = ", ".join(f"{knot:.4g}" for knot in self.joints)
        return [("Fitted a restricted cubic spline for {}.", f"{self.name} (knots at {knots})")]

    def coefficients(self) -> list[Coefficient]:
        column, knots = self.line.column, ", ".join(f"{knot:.12g}" for knot in self.joints)
        rows = []
        for number, (center, scale) in enumerate(zip(self.centers, self.scales), 1):
            level = f"spline {number}, knots {knots}"
            product: Product = ((column, level),)
            expansion = {product: 1 / scale, (): -center / scale}
            name, fill = f"{column} spline {number}", repr(self.line.fill)
            rows.append(Coefficient(name, product, expansion, column, level, fill=fill))
        return rows


def spline_basis(values: Floats, knots: tuple[float, ...]) -> Floats:
    """knots - 2 x rows. Beyond the last knot the cubes would cancel, so there it is a line."""
    first, *_, last = knots
    cubes = [((values.clip(knot, last) - knot) / (last - first)) ** 3 for knot in knots[:-1]]
    return _amounts(knots) @ np.array([*cubes, (values - last).clip(0)])


def _amounts(knots: tuple[float, ...]) -> Floats:
    """Of each knot's cube but the last, and of the line beyond that, in each basis function."""
    *inner, penultimate, last = knots
    span, reaches, final = last - knots[0], last - np.array(inner), last - penultimate
    slopes = 3 * reaches * (reaches - final) / span**2
    return np.column_stack([span * np.eye(len(inner)), -span * reaches / final, slopes])
