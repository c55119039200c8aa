"""A category, with a weight for each level."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ...base.arrays import Floats, Ints, Mask
from ...tables.cells import Cells, Reading, cells_from_frame
from ...tables.labels import LevelIndex, level_key, read_new_levels
from ...tables.words import BLANK_LEVEL, BLANKS, DOUBTFUL_BLANKS, NO, YES
from .. import sql_text
from ..distribution import Distribution
from .term import MISSING, UNSEEN, ByColumn, Coefficient, Grid, Input, Sparse

_COMMON_ROWS = 30


@dataclass(frozen=True)
class Levels(Input):
    kind = "levels"
    column: str
    levels: tuple[str, ...]
    rows: tuple[int, ...]  # training rows at each level
    reference: int
    missing: int  # the level that a missing value takes
    other: int  # the level that a pooled or unseen value takes
    pooled: int = 0  # how many levels; their names may be people's, so they are not kept
    pooled_doubtful: tuple[str, ...] = ()  # but for those such as NA, which could pass for missing

    def __post_init__(self) -> None:
        if not (
            len(self.rows) == self.width > 1
            and all(0 < rows < 2**53 for rows in self.rows)
            and all(0 <= code < self.width for code in (self.reference, self.missing, self.other))
        ):
            raise ValueError("the levels, their rows and their positions do not agree")

    @property
    def width(self) -> int:
        return len(self.levels)

    @property
    def slots(self) -> int:
        return 1

    @property
    def has_amounts(self) -> bool:
        return False

    @property
    def means(self) -> Floats:
        return np.array(self.rows) / sum(self.rows)

    @cached_property
    def _index(self) -> LevelIndex:
        return LevelIndex(self.levels, self.pooled_doubtful)

    def remarks(self, rows: ByColumn) -> list[tuple[str, str]]:
        if not self.pooled:
            return []
        return [("Pooled the rare levels of {}.", f"{self.column} ({self.pooled})")]

    @property
    def texts(self) -> tuple[str, ...]:
        return self.levels

    @property
    def filling(self) -> str:
        is_own = self.levels[self.missing] == BLANK_LEVEL
        return "a level of their own" if is_own else "the commonest level"

    def read(self, cells: Cells, name: str) -> pd.Categorical:
        return read_new_levels(cells, name, self._index)

    def is_missing(self, rows: ByColumn) -> Mask:
        return rows[self.column].codes < 0

    def surprises(self, rows: ByColumn) -> dict[str, int]:
        unseen = int(is_unseen(rows[self.column], self._index.find).sum())
        return {MISSING: int(self.is_missing(rows).sum()), UNSEEN: unseen}

    def encode(self, rows: ByColumn) -> Ints:
        values = rows[self.column]
        found = map(self._index.find, values.categories)
        lookup = [self.other if code is None else code for code in found]
        return np.array([*lookup, self.missing], np.int32)[values.codes]

    def contrasts(self, rows: ByColumn) -> Floats:
        others = np.delete(np.arange(self.width), self.reference)
        return (self.encode(rows) == others[:, None]).astype(float)

    def lone_contrast(self, rows: ByColumn) -> Sparse:
        codes = self.encode(rows)[None]
        return Sparse((codes - (codes >= self.reference)).clip(0), 1.0 * (codes != self.reference))

    def coefficients(self) -> list[Coefficient]:
        fill = self.levels[self.missing]
        comparison = f"against {self.levels[self.reference]}"
        rows = [level_coefficient(self.column, level, fill, comparison) for level in self.levels]
        # The reference level's indicator is 1 minus all the others.
        reference = rows[self.reference]
        expansion = {row.product: -1.0 for row in rows if row is not reference} | {(): 1.0}
        rows[self.reference] = replace(
            reference, expansion=expansion, is_reference=True, comparison=""
        )
        return rows

    def ranks(self, rows: ByColumn) -> Floats:
        """Only common levels count. Rare ones were kept by luck, which new rows do not share."""
        is_common = np.array(self.rows) >= min(_COMMON_ROWS, sum(self.rows) // 10)
        is_common[self.other] &= not self.pooled
        found = map(self._index.find, (values := rows[self.column]).categories)
        ranks = [code if code is not None and is_common[code] else np.nan for code in found]
        return np.array([*ranks, np.nan])[values.codes]

    def grid(self, distribution: Distribution | None) -> Grid:
        return Grid(pd.Categorical(self.levels), self.levels, self.rows, reference=self.reference)

    def sql_value(self, cell: str, blanks: tuple[str, ...]) -> str:
        """The position of its level, or NULL if it is missing."""
        return sql_by_spelling(self, cell, blanks, lambda rows: map(str, self.encode(rows)))

    def sql_is(self, values: Mapping[str, str], level: int) -> str:
        code = f"COALESCE({values[self.column]}, {self.missing})"
        return f"CASE WHEN {code} = {level} THEN 1 ELSE 0 END"

    def sql_contrasts(self, values: Mapping[str, str]) -> list[str]:
        return [self.sql_is(values, at) for at in range(self.width) if at != self.reference]

    def sql(self, values: Mapping[str, str], weights: Floats) -> str:
        cases = (f"WHEN {at} THEN {sql_text.number(weight)}" for at, weight in enumerate(weights))
        return f"CASE COALESCE({values[self.column]}, {self.missing}) {' '.join(cases)} END"


def sql_by_spelling(
    term: Input, cell: str, blanks: tuple[str, ...], answer: Callable[[ByColumn], Iterable[str]]
) -> str:
    """The term itself reads the spellings that a database is likely to hold, so the two agree."""
    keys = [level_key(level) for level in term.texts]
    whole = [key for key in keys if key.removeprefix("-").isdecimal()]
    words = sorted({*BLANKS, *DOUBTFUL_BLANKS, *blanks, *NO, *YES, "0.0", "1.0"})
    spellings = [*term.texts, *keys, *words, *map(str.upper, term.texts)]
    spellings += [spelling for key in whole for spelling in (str(int(key)), f"{int(key)}.0")]
    spellings = [spelling for spelling in dict.fromkeys(spellings) if "\0" not in spelling]
    no_level = "?" * (2 + max(map(len, spellings)))
    frame = pd.DataFrame({"cell": [*spellings, None, no_level]})
    rows = {term.column: term.read(cells_from_frame(frame, Reading(blanks=blanks)), "cell")}
    *answers, missing, unseen = np.where(term.is_missing(rows), "NULL", list(answer(rows))).tolist()
    return sql_text.looked_up(cell, dict(zip(spellings, answers)), missing, unseen)


def level_coefficient(column: str, level: str, fill: str, comparison: str = "") -> Coefficient:
    product = ((column, level),)
    return Coefficient(
        f"{column}={level}",
        product,
        {product: 1.0},
        column,
        level,
        fill=fill,
        comparison=comparison,
    )


def is_unseen(values: pd.Categorical, find: Callable[[str], int | None]) -> Mask:
    is_new = [find(text) is None for text in values.categories]
    return np.array([*is_new, False])[values.codes]
