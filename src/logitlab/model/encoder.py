"""A list of terms, laid out as one design matrix."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..base.arrays import Ints
from .design import Design
from .terms.term import Input, Term

_BLOCK_CELLS = 1 << 20
_FEWEST_BLOCK_ROWS = 4_096  # each term has a fixed cost for each block


@dataclass(frozen=True)
class Encoder:
    terms: tuple[Term, ...]

    @cached_property
    def inputs(self) -> dict[str, Input]:
        """The term that reads each column."""
        readers: dict[str, Input] = {}
        for part in (part for term in self.terms for part in term.inputs):
            readers.setdefault(part.column, part)
        return readers

    @cached_property
    def blocks(self) -> list[slice]:
        """Where each term's weights lie: after the intercept, and the coded terms last."""
        start = {False: 1, True: 1 + self.dense_width}
        blocks = []
        for term in self.terms:
            blocks.append(slice(start[term.coded], start[term.coded] + term.width))
            start[term.coded] += term.width
        return blocks

    @cached_property
    def dense_width(self) -> int:
        return sum(term.width for term in self.terms if not term.coded)

    @cached_property
    def width(self) -> int:
        return 1 + sum(term.width for term in self.terms)

    def encode(self, frame: pd.DataFrame, rows: Ints | None = None) -> Design:
        """`rows` of the frame, or all. They are taken in blocks, so no whole copy is made."""
        rows = np.arange(len(frame)) if rows is None else rows
        first_level = 1 + self.dense_width
        dense = np.empty((len(rows), self.dense_width))
        codes = np.empty((sum(term.coded for term in self.terms), len(rows)), np.int32)
        size = max(_FEWEST_BLOCK_ROWS, _BLOCK_CELLS // (first_level + len(codes)))
        for start in range(0, len(rows), size):
            span = slice(start, start + size)
            part = frame.take(rows[span])
            by_column, slots = np.empty((first_level, len(part))), iter(codes)
            for term, block in zip(self.terms, self.blocks):
                if term.coded:
                    next(slots)[span] = term.encode(part) + (block.start - first_level)
                else:
                    by_column[block] = term.encode(part)
            dense[span] = by_column[1:].T
        return Design(dense, codes, self.width - first_level)
