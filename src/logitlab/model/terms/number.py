"""A numeric column as a straight line."""

from dataclasses import dataclass

import numpy as np

from ...base.arrays import Floats
from ...tables.cells import Cells
from ...tables.numbers import read_numbers, refuse_strays
from .term import MISSING, ByColumn, Coefficient, Input, Product

_FAR = 20  # standard deviations
_FAR_OUT = f"Over {_FAR} standard deviations from the training mean; check the units"


@dataclass(frozen=True)
class Number(Input):
    """(x - center) / scale, where a missing x is `fill`."""

    kind = "number"
    column: str
    fill: float
    center: float
    scale: float
    zero_is_missing: bool = False

    def __post_init__(self) -> None:
        if not self.scale > 0:
            raise ValueError("a scale must be above 0")

    @property
    def width(self) -> int:
        return 1

    def read(self, cells: Cells, name: str) -> Floats:
        values = refuse_strays(cells, name, read_numbers(cells, name))
        return np.where(values == 0, np.nan, values) if self.zero_is_missing else values

    def surprises(self, values: Floats) -> dict[str, int]:
        far = np.abs(values - self.center) > _FAR * self.scale
        return {MISSING: int(np.isnan(values).sum()), _FAR_OUT: int(far.sum())}

    def filled(self, rows: ByColumn) -> Floats:
        values = rows[self.column]
        return np.where(np.isnan(values), self.fill, values)

    def encode(self, rows: ByColumn) -> Floats:
        return (self.filled(rows)[None] - self.center) / self.scale

    def positions(self, rows: ByColumn) -> Floats:
        """Rounded, since they are stored and no one's exact value should be."""
        return self.encode(rows)[0].round(2) * self.scale + self.center

    def coefficients(self) -> list[Coefficient]:
        product = ((self.column, ""),)
        expansion: dict[Product, float] = {product: 1 / self.scale, (): -self.center / self.scale}
        return [
            Coefficient(
                self.column,
                product,
                expansion,
                self.column,
                spread=self.scale,
                fill=repr(self.fill),
            )
        ]
