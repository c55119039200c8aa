"""A list of terms, laid out as one design matrix."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..base.arrays import Ints
from .design import Design
from .terms.term import ByColumn, Input, Term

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

    def encode(self, columns: ByColumn, rows: Ints | None = None) -> Design:
        """`rows` of the columns, or all. They are taken in blocks, so no whole copy is made."""
        count = len(columns[next(iter(self.inputs))] if rows is None else rows)
        first_level = 1 + self.dense_width
        dense = np.empty((count, self.dense_width))
        codes = np.empty((sum(term.coded for term in self.terms), count), np.int32)
        size = max(_FEWEST_BLOCK_ROWS, _BLOCK_CELLS // (first_level + len(codes)))
        for span in (slice(start, start + size) for start in range(0, count, size)):
            part = {
                name: columns[name][span if rows is None else rows[span]] for name in self.inputs
            }
            by_column, slots = np.empty((first_level, len(dense[span]))), iter(codes)
            for term, block in zip(self.terms, self.blocks):
                if term.coded:
                    next(slots)[span] = term.encode(part) + (block.start - first_level)
                else:
                    by_column[block] = term.encode(part)
            dense[span] = by_column[1:].T
        return Design(dense, codes, self.width - first_level)
