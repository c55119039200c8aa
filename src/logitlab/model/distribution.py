"""A column's training rows in a few bins. No edge is anyone's value."""

import math
from dataclasses import dataclass

import numpy as np

from ..base.arrays import Floats, Ints

_BINS = 20
_FEWEST_ROWS = 5  # in a bin, on average
_TAIL = 0.005


@dataclass(frozen=True)
class Distribution:
    edges: tuple[float, ...]  # the first and the last only frame a picture: their bins are open
    rows: tuple[int, ...]  # in each bin, and then the rest: missing values and rare levels
    design_effect: float = 1  # rows that count as one, since a group's rows are alike

    def __post_init__(self) -> None:
        fits = len(self.rows) == len(self.edges) > 1 and list(self.edges) == sorted(self.edges)
        if not (fits and min(self.rows) >= 0 < sum(self.rows) < 2**53 and self.design_effect >= 1):
            raise ValueError("a distribution's edges and rows do not agree")

    def count(self, values: Floats) -> Ints:
        return _count(self.edges, values)


def distribution_of(values: Floats) -> Distribution | None:
    distinct, rows = np.unique(values[~np.isnan(values)], return_counts=True)
    if not len(distinct):
        return None
    ends = _bin_ends(rows)
    first, last = np.searchsorted(rows.cumsum() / rows.sum(), [_TAIL, 1 - _TAIL]).tolist()
    first, last = min([first, *ends]), max([last, *(ends + 1)])
    inner = (between(distinct[end], distinct[end + 1]) for end in ends)
    edges = (_just_beyond(distinct, first, -1), *inner, _just_beyond(distinct, last, 1))
    return Distribution(edges, tuple(_count(edges, values).tolist()))


def _bin_ends(rows: Ints) -> Ints:
    """The distinct values that close a bin. Shares are equal, and a common value stands alone."""
    bins, ends = min(_BINS, 1 + int(rows.sum()) // _FEWEST_ROWS), np.arange(len(rows) - 1)
    if len(rows) <= bins:
        return ends
    at_shares = np.searchsorted(rows.cumsum() / rows.sum(), np.arange(1, bins) / bins)
    common = np.flatnonzero(rows >= rows.sum() / bins)
    return np.intersect1d(ends, np.concatenate([at_shares, common, common - 1]))


def _just_beyond(distinct: Floats, at: int, direction: int) -> float:
    """Half the way to the nearer of its neighbours."""
    step = np.diff(distinct[max(0, at - 1) : at + 2]).min() if len(distinct) > 1 else 1
    return between(*sorted([distinct[at], distinct[at] + direction * step]))


def between(low: float, high: float) -> float:
    """Near the middle, and rounded so that neither can be worked out from it."""
    digits = 1 - math.floor(math.log10(max((high - low) / 2, 1e-300)))
    return round(float(low + high) / 2, digits)


def _count(edges: tuple[float, ...], values: Floats) -> Ints:
    bins = np.where(np.isnan(values), len(edges) - 1, np.searchsorted(edges[1:-1], values))
    return np.bincount(bins, minlength=len(edges))
