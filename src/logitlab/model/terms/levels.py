"""A category, with a weight for each level."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ...base.arrays import Floats, Ints
from ...tables.cells import Cells
from ...tables.labels import level_key, read_levels
from .term import MISSING, ByColumn, Coefficient, Input, Product

_UNSEEN = "Unseen levels, scored as the pooled level or else the commonest"


@dataclass(frozen=True)
class Levels(Input):
    kind = "levels"
    coded = True
    column: str
    levels: tuple[str, ...]
    rows: tuple[int, ...]  # training rows at each level
    reference: int
    missing: int  # the level that a missing value takes
    other: int  # the level that a pooled or unseen value takes
    pooled: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not (
            len(self.rows) == self.width > 1
            and all(0 < rows < 2**53 for rows in self.rows)
            and all(0 <= code < self.width for code in (self.reference, self.missing, self.other))
        ):
            raise ValueError("the levels, their rows and their positions do not agree")

    @cached_property
    def _codes(self) -> dict[str, int]:
        pooled = {level_key(text): self.other for text in self.pooled}
        return pooled | {level_key(text): code for code, text in enumerate(self.levels)}

    @property
    def width(self) -> int:
        return len(self.levels)

    @property
    def means(self) -> Floats:
        return np.array(self.rows) / sum(self.rows)

    @property
    def remarks(self) -> list[tuple[str, str]]:
        if not self.pooled:
            return []
        return [("Pooled the rare levels of {}.", f"{self.column} ({len(self.pooled)})")]

    def read(self, cells: Cells, name: str) -> pd.Categorical:
        return read_levels(cells, name, self._codes)

    def surprises(self, values: pd.Categorical) -> dict[str, int]:
        is_new = [level_key(text) not in self._codes for text in values.categories]
        unseen = np.array([*is_new, False])[values.codes]
        return {MISSING: int((values.codes < 0).sum()), _UNSEEN: int(unseen.sum())}

    def encode(self, rows: ByColumn) -> Ints:
        values = rows[self.column]
        lookup = [self._codes.get(level_key(text), self.other) for text in values.categories]
        return np.array([*lookup, self.missing], np.int32)[values.codes]

    def contrasts(self, rows: ByColumn) -> Floats:
        others = np.delete(np.arange(self.width), self.reference)
        return (self.encode(rows) == others[:, None]).astype(float)

    def coefficients(self) -> list[Coefficient]:
        products: list[Product] = [((self.column, level),) for level in self.levels]
        expansions = [{product: 1.0} for product in products]
        # The reference level's indicator is 1 minus all the others.
        reference = products[self.reference]
        expansions[self.reference] = {p: -1.0 for p in products if p != reference} | {(): 1.0}
        return [
            Coefficient(
                f"{self.column}={level}",
                product,
                expansion,
                self.column,
                level,
                fill=self.levels[self.missing],
                is_reference=product == reference,
            )
            for level, product, expansion in zip(self.levels, products, expansions)
        ]
