"""Where a number's curve may bend."""

import itertools
import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from ...base.arrays import Floats, Ints
from ...model.distribution import between
from ...model.terms.curve import Curve, Piece
from ...model.terms.number import Number

_CLIPPED = 0.02  # of the rows at each end lie beyond a line, or a curve that is not detailed
_LAST_SHARE, _LAST_ROWS = 0.005, 3  # beyond a detailed curve lies the lesser of these
_TAIL_ROWS = 10
_SPIKE = 1.5  # times the rows of a piece, at one value
_COMMON_ROWS = 5  # a rarer value is someone's own, and is not stored


class Spread:
    """A number's distinct training values, and the rows at each."""

    def __init__(self, line: Number, values: Floats) -> None:
        known = line.known({line.column: values})
        self.line, self.missing = line, int(np.isnan(known).sum())
        self.values, self.rows = np.unique(known[~np.isnan(known)], return_counts=True)

    def clipped_line(self) -> Number:
        """Flat beyond the bulk of the rows, so that no far value makes a risk run away."""
        low, high = self._knots(self._at([_CLIPPED, 1 - _CLIPPED], self.rows))
        if not low < high:
            low, high = self._knots([0, len(self.values) - 1])
        center, scale = self._moments(low, high)
        return replace(self.line, span=(low, high), center=center, scale=scale)

    def curve(self, pieces: int, detailed: bool) -> Curve:
        knots = sorted(set(self._knots(self._positions(pieces, detailed))))
        if len(knots) < 2:  # nearly all rows have one value
            knots = self._knots([0, len(self.values) - 1])
        found = (Piece(a, b, self._moments(a, b)[0], b - a) for a, b in itertools.pairwise(knots))
        return Curve(self.line, tuple(found))

    def _positions(self, pieces: int, detailed: bool) -> list[int]:
        """At equal shares of the rows. In detail, also beside spikes and further into the tails."""
        share, last = self.rows.sum() / pieces, len(self.values) - 1
        if last <= pieces:
            return list(range(last + 1))
        is_spike = self.rows >= _SPIKE * share
        spikes, rest = np.flatnonzero(is_spike), np.where(is_spike, share / 4, self.rows)
        shares, end = np.linspace(0, 1, max(3, pieces + 1 - len(spikes))), _CLIPPED
        if detailed:
            tails = shares[1] / 2 ** np.arange(1, 6)
            tails = tails[tails * rest.sum() >= _TAIL_ROWS]
            shares = np.concatenate([shares, tails, 1 - tails])
            spikes = np.concatenate([spikes, spikes - 1, spikes + 1]).clip(0, last)
            end = min(_LAST_SHARE, _LAST_ROWS / rest.sum())
        return sorted({*self._at(shares.clip(end, 1 - end), rest), *spikes.tolist()})

    def _at(self, shares: Floats | list[float], rows: Floats | Ints) -> list[int]:
        return np.searchsorted(rows.cumsum() / rows.sum(), shares).clip(max=len(rows) - 1).tolist()

    def _knots(self, positions: list[int]) -> list[float]:
        """A rare value is rounded to a tenth or so of the way to the next knot."""
        gaps = np.diff(self.values[positions], prepend=-np.inf, append=np.inf)
        nearest = np.minimum(gaps[:-1], gaps[1:]).clip(max=self._bulk).tolist()
        return [self._knot(at, gap) for at, gap in zip(positions, nearest)]

    def _knot(self, at: int, gap: float) -> float:
        value, count = float(self.values[at]), len(self.values)
        if self.rows[at] >= _COMMON_ROWS or count < 4 or not 0 < gap < np.inf:
            return value
        rounded = round(value, 1 - math.floor(math.log10(gap)))
        if rounded not in self.values:
            return rounded
        inward = at if at < count / 2 else at - 1
        return between(*self.values[inward : inward + 2])

    @cached_property
    def _bulk(self) -> float:
        return float(np.ptp(self.values[self._at([0.25, 0.75], self.rows)])) or np.inf

    def _moments(self, low: float, high: float) -> tuple[float, float]:
        values = np.append(self.values, self.line.fill).clip(low, high)
        rows = np.append(self.rows, self.missing)
        mean = float(values @ rows / rows.sum())
        return mean, math.sqrt(np.square(values - mean) @ rows / rows.sum())
