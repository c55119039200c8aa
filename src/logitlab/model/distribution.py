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
    rows: tuple[int, ...]  # in each bin, and then the missing
    design_effect: float = 1  # rows that count as one, since a group's rows are alike

    def __post_init__(self) -> None:
        fits = len(self.rows) == len(self.edges) > 1 and list(self.edges) == sorted(self.edges)
        if not (fits and min(self.rows) >= 0 < sum(self.rows) < 2**53 and self.design_effect >= 1):
            raise ValueError("a distribution's edges and rows do not agree")

    def count(self, values: Floats) -> Ints:
        return _count(self.edges, values)


def distribution_of(values: Floats) -> Distribution | None:
    """Bins of equal shares, in which a common value stands alone."""
    distinct, rows = np.unique(values[~np.isnan(values)], return_counts=True)
    if not len(distinct):
        return None
    bins, shares = min(_BINS, 1 + rows.sum() // _FEWEST_ROWS), rows.cumsum() / rows.sum()
    ends = np.searchsorted(shares, np.arange(1, bins) / bins)
    common = np.flatnonzero(rows >= rows.sum() / bins)
    ends = np.r_[: len(distinct)] if len(distinct) <= bins else np.r_[ends, common, common - 1]
    first, last = np.searchsorted(shares, [_TAIL, 1 - _TAIL])
    ends = np.unique(np.clip(ends, 0, max(0, len(distinct) - 2)))[: len(distinct) - 1]
    first, last = min([first, *ends]), max([last, *(ends + 1)])

    steps = np.diff(distinct) if len(distinct) > 1 else np.ones(1)
    padded = np.concatenate([distinct[:1] - steps[0], distinct, distinct[-1:] + steps[-1]])
    below = _between(max(padded[first], 2 * distinct[first] - padded[first + 2]), distinct[first])
    above = _between(distinct[last], min(padded[last + 2], 2 * distinct[last] - padded[last]))
    edges = (below, *(_between(distinct[end], distinct[end + 1]) for end in ends), above)
    return Distribution(edges, tuple(_count(edges, values).tolist()))


def _between(low: float, high: float) -> float:
    """Near the middle, and rounded so that neither can be worked out from it."""
    digits = 1 - math.floor(math.log10(max((high - low) / 2, 1e-300)))
    return round(float(low + high) / 2, digits)


def _count(edges: tuple[float, ...], values: Floats) -> Ints:
    bins = np.where(np.isnan(values), len(edges) - 1, np.searchsorted(edges[1:-1], values))
    return np.bincount(bins, minlength=len(edges))
