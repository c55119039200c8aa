"""Bends in a numeric column's straight line."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...base.arrays import Floats
from .. import sql_text
from .number import Number, clipping
from .term import ByColumn, Coefficient, Input, Product, Term

_FADING = 4  # times in the length of a curve, a weight's say falls by the factor e


@dataclass(frozen=True)
class Piece:
    """An extra slope between two knots: (clip(x, low, high) - center) / scale."""

    low: float
    high: float
    center: float
    scale: float


@dataclass(frozen=True)
class Curve(Term):
    """Flat beyond its knots, where only the `line` goes on."""

    kind = "curve"
    bends = only_drawn = True
    line: Number
    pieces: tuple[Piece, ...]
    smooth: bool = False  # each weight also moves the pieces near its own, so a ridge smooths

    def __post_init__(self) -> None:
        if not self.pieces or not all(piece.scale > 0 for piece in self.pieces):
            raise ValueError("a curve needs pieces, each with a scale above 0")

    @property
    def inputs(self) -> tuple[Input, ...]:
        return (self.line,)

    @property
    def width(self) -> int:
        return len(self.pieces)

    @property
    def knots(self) -> tuple[float, ...]:
        return tuple(sorted({end for piece in self.pieces for end in (piece.low, piece.high)}))

    @cached_property
    def _blend(self) -> Floats:
        """How much of each piece is in each column of the block."""
        places, own = np.arange(self.width), np.eye(self.width)
        near = np.exp(-_FADING * np.abs(places[:, None] - places) / self.width)
        return (own + near / np.linalg.norm(near, axis=1)[:, None]) / 2 if self.smooth else own

    def encode(self, rows: ByColumn) -> Floats:
        values = self.line.filled(rows)
        block = np.array([(values.clip(p.low, p.high) - p.center) / p.scale for p in self.pieces])
        return self._blend @ block if self.smooth else block

    def sql_contrasts(self, values: Mapping[str, str]) -> list[str]:
        return [self.sql(values, weights) for weights in np.eye(self.width)]

    def sql(self, values: Mapping[str, str], weights: Floats) -> str:
        return sql_text.weighted_sum(weights @ self._blend, self._sql_pieces(values))

    def _sql_pieces(self, values: Mapping[str, str]) -> list[str]:
        value = self.line.sql_filled(values)
        return [
            sql_text.standardised(sql_text.clipped(value, p.low, p.high), p.center, p.scale)
            for p in self.pieces
        ]

    def coefficients(self) -> list[Coefficient]:
        column, spans = self.line.column, [clipping(p.low, p.high) for p in self.pieces]
        products: list[Product] = [((column, span),) for span in spans]
        slopes = self._blend / [piece.scale for piece in self.pieces]
        shifts = -slopes @ [piece.center for piece in self.pieces]
        return [
            Coefficient(
                f"{column} {span}",
                product,
                {other: slope for other, slope in zip(products, row) if slope} | {(): shift},
                column,
                span,
                fill=repr(self.line.fill),
                overlaps=True,  # the pieces add up to the straight line
            )
            for span, product, row, shift in zip(spans, products, slopes.tolist(), shifts.tolist())
        ]
