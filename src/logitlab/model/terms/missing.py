"""Being missing, which can tell more than the value would have."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ...base.arrays import Floats
from ...tables.words import BLANK_LEVEL
from .levels import level_coefficient
from .term import AnyInput, ByColumn, Coefficient, Input, Term


@dataclass(frozen=True)
class Missing(Term):
    """1 where `of` has no value, and otherwise 0."""

    kind = "missing"
    of: AnyInput
    share: float  # of the training rows

    def __post_init__(self) -> None:
        if self.of.inputs != (self.of,) or not 0 < self.share < 1:
            raise ValueError("it needs a single column, and a share between 0 and 1")

    @property
    def inputs(self) -> tuple[Input, ...]:
        return (self.of,)

    @property
    def width(self) -> int:
        return 1

    @property
    def means(self) -> Floats:
        return np.array([self.share])

    def encode(self, rows: ByColumn) -> Floats:
        return self.of.is_missing(rows)[None].astype(float)

    def sql_contrasts(self, values: Mapping[str, str]) -> list[str]:
        return [f"CASE WHEN {values[self.of.column]} IS NULL THEN 1 ELSE 0 END"]

    def remarks(self, rows: ByColumn) -> list[tuple[str, str]]:
        return [("Being missing is a term of its own in {}.", self.name)]

    def coefficients(self) -> list[Coefficient]:
        fill = self.of.coefficients()[0].fill
        return [level_coefficient(self.name, BLANK_LEVEL, fill, f"against {self.of.filling}")]
