"""Bends in a numeric column's straight line."""

from dataclasses import dataclass

import numpy as np

from ...base.arrays import Floats
from .number import Number
from .term import ByColumn, Coefficient, Input, Term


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
    bends = True
    line: Number
    pieces: tuple[Piece, ...]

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
        return (self.pieces[0].low, *(piece.high for piece in self.pieces))

    def encode(self, rows: ByColumn) -> Floats:
        values = self.line.filled(rows)
        return np.array([(values.clip(p.low, p.high) - p.center) / p.scale for p in self.pieces])

    def coefficients(self) -> list[Coefficient]:
        return [self._coefficient(piece) for piece in self.pieces]

    def _coefficient(self, piece: Piece) -> Coefficient:
        column, span = self.line.column, f"clipped to [{piece.low:.12g}, {piece.high:.12g}]"
        product = ((column, span),)
        return Coefficient(
            f"{column} {span}",
            product,
            {product: 1 / piece.scale, (): -piece.center / piece.scale},
            column,
            span,
            fill=repr(self.line.fill),
            overlaps=True,  # the pieces add up to the straight line
        )
