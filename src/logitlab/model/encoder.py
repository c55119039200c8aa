"""A list of terms, laid out as one design matrix."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from ..base.arrays import Floats, Ints, Mask
from ..base.batching import grouped
from ..base.threads import in_threads
from .design import Design
from .terms.term import ByColumn, Input, Term

_BLOCK_CELLS = 1 << 20
_FEWEST_BLOCK_ROWS = 4_096  # each term has a fixed cost for each block


@dataclass(frozen=True)
class Encoder:
    terms: tuple[Term, ...]
    penalties: tuple[float, ...] = ()  # each term's factor on the ridge, if they are not all 1

    @cached_property
    def inputs(self) -> dict[str, Input]:
        """The term that reads each column."""
        readers: dict[str, Input] = {}
        for part in (part for term in self.terms for part in term.inputs):
            readers.setdefault(part.column, part)
        return readers

    @cached_property
    def readers(self) -> dict[str, list[str]]:
        """The names of the terms that each column is in."""
        names: dict[str, dict[str, None]] = {column: {} for column in self.inputs}
        for term in self.terms:
            for part in term.inputs:
                names[part.column][term.name] = None
        return {column: list(found) for column, found in names.items()}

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
    def places(self) -> dict[str, Ints]:
        """Where the weights of the terms of each name lie, in the order of the terms."""
        groups = grouped(zip(self.terms, self.blocks), lambda pair: pair[0].name)
        return {
            same[0][0].name: np.concatenate([np.r_[block] for _, block in same]) for same in groups
        }

    @cached_property
    def dense_width(self) -> int:
        return sum(term.width for term in self.terms if not term.coded)

    @cached_property
    def width(self) -> int:
        return 1 + sum(term.width for term in self.terms)

    @cached_property
    def slots(self) -> int:
        return sum(term.slots for term in self.terms)

    @cached_property
    def penalty_scales(self) -> Floats:
        """What each weight is multiplied by before it is penalised."""
        scales = np.ones(self.width)
        for block, factor in zip(self.blocks, self.penalties):
            scales[block] = np.sqrt(factor)
        return scales

    def is_complete(self, rows: ByColumn) -> Mask:
        """The rows in which no value has to be made up."""
        return ~reduce(np.logical_or, (term.is_missing(rows) for term in self.inputs.values()))

    def alone(self, name: str, design: Design) -> tuple[Encoder, Design]:
        """The terms of this name, and their part of some rows that this encoder made."""
        first_level, places = 1 + self.dense_width, self.places[name]
        levels = places[places >= first_level] - first_level
        own = np.repeat([t.name == name for t in self.terms], [t.slots for t in self.terms])
        part = Design(
            design.dense[:, places[places < first_level] - 1],
            design.codes[own] - int(levels.min(initial=self.width)),
            len(levels),
            None if design.values is None else design.values[own],
        )
        return Encoder(tuple(term for term in self.terms if term.name == name)), part

    def levels_in(self, column: str, design: Design) -> Ints:
        """Each row's place in the column's `grid`; -1 if it was filled with something between."""
        term, own = self.inputs[column], self.alone(column, design)[1]
        levels = term.encode({column: term.grid(None).values})
        if term.coded:
            return np.argsort(levels)[own.codes[0]]
        matches = own.dense[:, 0] == levels.T
        return np.where(matches.any(axis=0), matches.argmax(axis=0), -1)

    def encode(
        self, columns: ByColumn, rows: Ints | None = None, empty: Callable[..., Any] = np.empty
    ) -> Design:
        """`rows` of the columns, or all. They are taken in blocks, so no whole copy is made."""
        count = len(columns[next(iter(self.inputs))] if rows is None else rows)
        first_level = 1 + self.dense_width
        dense = empty((count, self.dense_width))
        codes = empty((self.slots, count), np.int32)
        values = empty(codes.shape) if any(term.has_amounts for term in self.terms) else None

        def fill(span: slice) -> None:
            part = {
                name: columns[name][span if rows is None else rows[span]] for name in self.inputs
            }
            by_column, own = np.empty((first_level, len(dense[span]))), slice(0, 0)
            for term, block in zip(self.terms, self.blocks):
                encoded, own = term.encode(part), slice(own.stop, own.stop + term.slots)
                if values is not None:
                    encoded, values[own, span] = encoded if term.has_amounts else (encoded, 1)
                if term.coded:
                    codes[own, span] = encoded + (block.start - first_level)
                else:
                    by_column[block] = encoded
            dense[span] = by_column[1:].T

        size = max(_FEWEST_BLOCK_ROWS, _BLOCK_CELLS // (first_level + len(codes)))
        in_threads(fill, (slice(start, start + size) for start in range(0, count, size)), count)
        return Design(dense, codes, self.width - first_level, values)
