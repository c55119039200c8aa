"""A category of two levels. It is fitted as if it were spelt 0 and 1."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ...base.arrays import Floats
from ...tables.cells import Cells
from ...tables.labels import LevelIndex, level_key, natural_order, read_new_levels
from ...tables.words import BLANK_LEVEL, NO, YES
from .. import sql_text
from ..distribution import Distribution
from .levels import is_unseen, level_coefficient, sql_by_spelling
from .number import Number, rows_of_two
from .term import MISSING, UNSEEN, ByColumn, Coefficient, Grid

_TICKS = YES | {"x", "✓", "✔", "on"}


@dataclass(frozen=True)
class Flag(Number):
    """The number is 0 for the first of its levels, which is the reference, and 1 for the second."""

    kind = "flag"
    levels: tuple[str, str] = field(kw_only=True)

    @cached_property
    def _index(self) -> LevelIndex:
        return LevelIndex(self.levels)

    @property
    def texts(self) -> tuple[str, ...]:
        return self.levels

    @property
    def filling(self) -> str:
        return "the commonest level" if self.fill in (0, 1) else "half of each level"

    def _value_of(self, text: str) -> int | None:
        """Of a tick box, any no is the empty box and any yes the tick."""
        if BLANK_LEVEL in self.levels and self._index.find(text) is None:
            empty, key = self.levels.index(BLANK_LEVEL), level_key(text)
            if level_key(self.levels[1 - empty]) in _TICKS and key in NO | _TICKS:
                return empty if key in NO else 1 - empty
        return self._index.find(text)

    def read(self, cells: Cells, name: str) -> pd.Categorical:
        return read_new_levels(cells, name, self._index)

    def known(self, rows: ByColumn) -> Floats:
        values = rows[self.column]
        found = [self._value_of(text) for text in values.categories]
        empty = self._index.by_text.get(BLANK_LEVEL, np.nan)
        return np.array([*(self.fill if v is None else v for v in found), empty], float)[
            values.codes
        ]

    def surprises(self, rows: ByColumn) -> dict[str, int]:
        unseen = int(is_unseen(rows[self.column], self._value_of).sum())
        return {MISSING: int(self.is_missing(rows).sum()), UNSEEN: unseen}

    def remarks(self, rows: ByColumn) -> list[tuple[str, str]]:
        return []

    def positions(self, rows: ByColumn) -> None:
        return None

    def ranks(self, rows: ByColumn) -> Floats:
        return np.where(is_unseen(rows[self.column], self._value_of), np.nan, self.known(rows))

    def grid(self, distribution: Distribution | None) -> Grid:
        return Grid(pd.Categorical(self.levels), self.levels, rows_of_two(distribution))

    def sql_value(self, cell: str, blanks: tuple[str, ...]) -> str:
        return sql_by_spelling(
            self, cell, blanks, lambda rows: map(sql_text.number, self.filled(rows))
        )

    def coefficients(self) -> list[Coefficient]:
        fill = self.levels[int(self.fill)] if self.fill in (0, 1) else "half of each"
        fill = BLANK_LEVEL if BLANK_LEVEL in self.levels else fill
        reference, other = (level_coefficient(self.column, level, fill) for level in self.levels)
        expansion = {other.product: 1 / self.scale, (): -self.center / self.scale}
        rows = [
            replace(reference, expansion={}, is_reference=True),
            replace(other, expansion=expansion, comparison=f"against {self.levels[0]}"),
        ]
        return sorted(rows, key=lambda row: natural_order(level_key(row.level)))
