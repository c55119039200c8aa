"""Free text, with a weight for each common word and each common pair of words."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...base.arrays import Floats, Ints, Mask
from ...tables.cells import Cells
from ...tables.text import read_texts, with_ends, words_in
from ..distribution import Distribution
from .term import ByColumn, Coefficient, Grid, Input, Sparse


@dataclass(frozen=True)
class Words(Input):
    """TF-IDF: a word counts by its rarity and its repeats, in a text scaled to a length of 1."""

    kind = "words"
    only_drawn = True
    column: str
    words: tuple[str, ...]  # the rarest first
    rows: tuple[int, ...]  # training texts with each word
    texts_seen: int
    most: int  # of a text with more words, only the rarest count
    mean_values: tuple[float, ...]  # of the block, in the training rows

    def __post_init__(self) -> None:
        is_counted = all(0 < rows <= self.texts_seen for rows in self.rows)
        sizes = {len(self.rows), len(self.mean_values)}
        if not (is_counted and sizes == {self.width} and 0 < self.most <= self.width):
            raise ValueError("the words and their rows do not agree")

    @property
    def width(self) -> int:
        return len(self.words)

    @property
    def slots(self) -> int:
        return self.most

    @property
    def means(self) -> Floats:
        return np.array(self.mean_values)

    @cached_property
    def _vocabulary(self) -> pa.Array:
        return pa.array(self.words, pa.large_string())

    @cached_property
    def _rarity(self) -> Floats:
        """The inverse document frequency."""
        return 1 + np.log(self.texts_seen / np.array(self.rows))

    @property
    def filling(self) -> str:
        return "an empty text"

    def read(self, cells: Cells, name: str) -> pd.Categorical:
        return read_texts(cells, name)

    def is_missing(self, rows: ByColumn) -> Mask:
        return rows[self.column].codes < 0

    def surprises(self, rows: ByColumn) -> dict[str, int]:
        return {"Empty texts": int(self.is_missing(rows).sum())}

    def encode(self, rows: ByColumn) -> Sparse:
        texts = rows[self.column]
        owners, words = words_in(texts)
        owners, words = with_ends(owners, words, self._find(words) < 0)
        found = self._find(words)
        cells, repeats = np.unique((owners * self.width + found)[found >= 0], return_counts=True)
        owners, found = np.divmod(cells, self.width)
        slots = np.arange(len(cells)) - np.searchsorted(owners, owners)
        fits = slots < self.most
        slots, owners, found = slots[fits], owners[fits], found[fits]
        codes = np.full((self.most, len(texts)), self.width - 1, np.int32)
        values = np.zeros(codes.shape)
        codes[slots, owners] = found
        values[slots, owners] = self._rarity[found] * (1 + np.log(repeats[fits]))
        return Sparse(codes, values / np.linalg.norm(values, axis=0).clip(1))

    def _find(self, words: pa.Array) -> Ints:
        return pc.index_in(words, self._vocabulary).fill_null(-1).to_numpy()

    def coefficients(self) -> list[Coefficient]:
        products = [((self.column, word),) for word in self.words]
        return [
            Coefficient(f"{self.column}: {word}", p, {p: 1.0}, self.column, word, overlaps=True)
            for word, p in zip(self.words, products)
        ]

    def grid(self, distribution: Distribution | None) -> Grid:
        """A word's effect within a text of the usual length."""
        length = self._rarity @ self.rows / self.texts_seen / max(self.means.sum(), 1e-9)
        return Grid(None, self.words, self.rows, self._rarity / length)
