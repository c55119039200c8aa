"""A number that nearly repeats another, as an end time does a start time.

What it adds is far smaller than its spread, so a penalty or rounding would wipe that out.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ...base.arrays import Floats
from .. import sql_text
from .number import Number, round_step
from .term import ByColumn, Coefficient, Input, Product, Term


@dataclass(frozen=True)
class Difference(Term):
    """(x - slope * base - center) / scale, in place of x's own line; 0 if either is missing."""

    kind = "difference"
    bends = True
    line: Number
    base: Number
    slope: float
    center: float
    scale: float
    reach: float  # it is clipped to this size, since new rows need not keep the relation

    def __post_init__(self) -> None:
        if not (self.scale > 0 and self.reach > 0):
            raise ValueError("a scale and a reach must be above 0")

    @property
    def inputs(self) -> tuple[Input, ...]:
        return self.base, self.line

    @property
    def width(self) -> int:
        return 1

    @property
    def name(self) -> str:
        return f"{self.line.column} − {self.base.column}"

    @property
    def axes(self) -> tuple[Input, ...]:
        return ()

    def encode(self, rows: ByColumn) -> Floats:
        rest = self.line.known(rows) - self.slope * self.base.known(rows)
        return np.nan_to_num((rest[None] - self.center) / self.scale).clip(-self.reach, self.reach)

    def sql_contrasts(self, values: Mapping[str, str]) -> list[str]:
        own, base = values[self.line.column], values[self.base.column]
        rest = f"{own} - {sql_text.number(self.slope)} * {base}"
        scaled = f"COALESCE({sql_text.standardised(rest, self.center, self.scale)}, 0)"
        return [sql_text.clipped(scaled, -self.reach, self.reach)]

    def remarks(self, rows: ByColumn) -> list[tuple[str, str]]:
        return [("Near-duplicate columns, fitted by their difference: {}.", self.name)]

    def coefficients(self) -> list[Coefficient]:
        (own,), (base,) = self.line.coefficients(), self.base.coefficients()
        if self.base.span:  # its own row is of clipped values, so this one cannot share in that
            product: Product = ((self.name, ""),)
            name = f"{own.name} − {self.slope:.12g} {base.name}"
            expansion = {product: 1 / self.scale, (): -self.center / self.scale}
            return [
                Coefficient(
                    name,
                    product,
                    expansion,
                    self.name,
                    spread=self.scale,
                    step=round_step(self.scale),
                )
            ]
        amounts = {own.product: 1, base.product: -self.slope, (): -self.center}
        expansion = {product: amount / self.scale for product, amount in amounts.items()}
        return [replace(own, expansion=expansion, fill=f"as {self.base.column} implies")]
