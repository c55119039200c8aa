"""The rules that turn typed columns into a design matrix."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]

_TYPOGRAPHY = str.maketrans("’‘“”–—−", "''\"\"---", "\0\u200b\ufeff")


def level_key(text: str) -> str:
    """Equal for spellings of one level: `Yes`, `yes ` and `YES`; `1` and `1.0`."""
    folded = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY).casefold()
    key = " ".join(folded.split())
    if whole := re.fullmatch(r"(-?\d+)[.,](00?|0{4,})", key):  # 1,000 is not 1
        return whole[1]
    return key.replace(",", ".") if re.fullmatch(r"-?\d+,\d\d?", key) else key


@dataclass(frozen=True)
class Design:
    """Encoded rows. Weights run: intercept, then the dense columns, then one for each level."""

    dense: Floats  # rows x columns
    codes: Ints  # categories x rows; each is a position among all the levels
    levels: int

    def __len__(self) -> int:
        return len(self.dense)

    @property
    def width(self) -> int:
        return 1 + self.dense.shape[1] + self.levels

    def take(self, rows: Ints) -> "Design":
        return Design(self.dense[rows], self.codes.take(rows, axis=1), self.levels)

    def times(self, weights: Floats) -> Floats:
        """outputs x width -> outputs x rows"""
        first_level = 1 + self.dense.shape[1]
        result = weights[:, :1] + weights[:, 1:first_level] @ self.dense.T
        for codes in self.codes:
            result += weights[:, first_level:].take(codes, axis=1)
        return result


@dataclass(frozen=True)
class Piece:
    """An extra slope between two knots: (clip(x, low, high) - center) / scale."""

    low: float
    high: float
    center: float
    scale: float


@dataclass(frozen=True)
class Number:
    name: str
    fill: float
    center: float
    scale: float
    zero_is_blank: bool = False
    pieces: tuple[Piece, ...] = ()

    def blanks(self, values: Floats) -> NDArray[np.bool_]:
        return np.isnan(values) | (values == 0) if self.zero_is_blank else np.isnan(values)

    def basis(self, values: Floats) -> list[Floats]:
        filled = np.where(self.blanks(values), self.fill, values)
        pieces = [(filled.clip(p.low, p.high) - p.center) / p.scale for p in self.pieces]
        return [(filled - self.center) / self.scale, *pieces]


@dataclass(frozen=True)
class Category:
    name: str
    levels: tuple[str, ...]
    rows: tuple[int, ...]  # training rows at each level
    reference: int
    blank: int  # the level that a blank takes
    other: int  # the level that a pooled or unseen value takes
    pooled: tuple[str, ...] = ()

    @cached_property
    def known(self) -> dict[str, int]:
        pooled = {level_key(text): self.other for text in self.pooled}
        return pooled | {level_key(text): code for code, text in enumerate(self.levels)}

    @property
    def contrasts(self) -> list[int]:
        return [code for code in range(len(self.levels)) if code != self.reference]

    def codes(self, values: pd.Categorical) -> Ints:
        lookup = [self.known.get(level_key(text), self.other) for text in values.categories]
        return np.array([*lookup, self.blank], np.int32)[values.codes]

    def unseen(self, values: pd.Categorical) -> int:
        is_new = [level_key(text) not in self.known for text in values.categories]
        return int(np.array([*is_new, False])[values.codes].sum())


@dataclass(frozen=True)
class Encoder:
    numbers: tuple[Number, ...]
    categories: tuple[Category, ...]
    interactions: tuple[tuple[str, str], ...] = ()

    @cached_property
    def inputs(self) -> dict[str, Number | Category]:
        return {rule.name: rule for rules in (self.numbers, self.categories) for rule in rules}

    @cached_property
    def blocks(self) -> dict[str | tuple[str, str], slice]:
        """Where the weights of each column or interaction lie."""

        def factor_width(name: str) -> int:
            rule = self.inputs[name]
            return 1 if isinstance(rule, Number) else len(rule.levels) - 1

        widths: list[tuple[str | tuple[str, str], int]] = [
            *((number.name, 1 + len(number.pieces)) for number in self.numbers),
            *(((a, b), factor_width(a) * factor_width(b)) for a, b in self.interactions),
            *((category.name, len(category.levels)) for category in self.categories),
        ]
        ends = np.cumsum([1, *(width for _, width in widths)]).tolist()
        return {name: slice(ends[i], ends[i + 1]) for i, (name, _) in enumerate(widths)}

    @property
    def width(self) -> int:
        return max((block.stop for block in self.blocks.values()), default=1)

    @property
    def levels(self) -> int:
        return sum(len(category.levels) for category in self.categories)

    def encode(self, frame: pd.DataFrame) -> Design:
        first_level = self.width - self.levels
        dense = np.empty((first_level - 1, len(frame)))
        position = 0
        for number in self.numbers:
            for column in number.basis(frame[number.name].to_numpy()):
                dense[position] = column
                position += 1
        for a, b in self.interactions:
            product = self._factor(frame, a)[:, None] * self._factor(frame, b)
            block = self.blocks[a, b]
            dense[block.start - 1 : block.stop - 1] = product.reshape(
                block.stop - block.start, len(frame)
            )
        codes = np.empty((len(self.categories), len(frame)), np.int32)
        for row, category in zip(codes, self.categories):
            offset = self.blocks[category.name].start - first_level
            row[:] = category.codes(frame[category.name].array) + offset
        return Design(np.ascontiguousarray(dense.T), codes, self.levels)

    def _factor(self, frame: pd.DataFrame, name: str) -> Floats:
        rule = self.inputs[name]
        if isinstance(rule, Number):
            return rule.basis(frame[name].to_numpy())[0][None]
        return (rule.codes(frame[name].array) == np.array(rule.contrasts)[:, None]).astype(float)
