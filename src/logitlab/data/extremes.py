"""Telling wild values and codes for missing from the tail of an honest column."""

import re
from dataclasses import dataclass

import numpy as np

from ..base.arrays import Floats, Ints

_FALSE_ALARMS = 1e-3  # for a column with a Pareto tail; lighter tails have fewer
_TAIL = 30  # rows by which a tail is judged
# Times as far from the median as the next value. Many values beyond a leap may be a population of
# their own, and few before it say little of the tail.
_LEAST_LEAP, _LEAST_DOUBTFUL_LEAP, _SURE_LEAP = 6, 20, 1_000
_FEW_VALUES, _MANY_VALUES = 3, 10
_MOST_WILD = 0.1  # of the rows
_CODE = re.compile(r"-?(9+[5-9]|88+|77+|66+)(\.9+)?|-[7-9]|255")


@dataclass(frozen=True)
class Extremes:
    bounds: tuple[float, float] | None = None
    codes: tuple[float, ...] = ()


def find_extremes(ordered: Floats, counts: Ints | None = None) -> Extremes:
    """From a column's training values, sorted and without NaN, and how often each was observed."""
    starts = np.flatnonzero(np.diff(ordered, prepend=-np.inf))
    values, rows = ordered[starts], np.diff(starts, append=len(ordered))
    if counts is not None:
        rows = np.add.reduceat(counts, starts)
    kept = _without_codes(values)
    codes = (*values[: kept.start].tolist(), *values[kept.stop :].tolist())
    values, rows = values[kept], rows[kept]
    median = values[np.searchsorted(rows.cumsum(), rows.sum() / 2)]
    distances = np.abs(values - median)
    if not distances.any():
        return Extremes(None, codes)
    reach = _reach(distances, rows)
    return Extremes((float(median - reach), float(median + reach)), codes)


def _without_codes(values: Floats) -> slice:
    """A code such as 999 or -99 lies at an end, further from the rest than those are wide."""

    def looks_like_one(position: int) -> bool:
        return bool(_CODE.fullmatch(f"{values[position]:.15g}"))

    def stands_apart(code: float, rest: Floats) -> bool:
        gap = max(code - rest[-1], rest[0] - code)
        widths = 1 if abs(code) > 100 else 2  # honest values reach 99 far more often than 999
        # Prices of 9, 19 and 99 are not a scale with a code.
        is_scale = len(rest) >= _MANY_VALUES or rest[-1] - rest[0] < 2 * len(rest)
        return is_scale and (gap > widths * (rest[-1] - rest[0]) or code < 0 <= rest[0])

    start, stop = 0, len(values)
    while stop - start > 2 and values[start] < 0 and looks_like_one(start):
        start += 1
    while stop - start > 2 and values[stop - 1] > 0 and looks_like_one(stop - 1):
        stop -= 1
    while start and not stands_apart(values[start - 1], values[start:stop]):
        start -= 1
    while stop < len(values) and not stands_apart(values[stop], values[start:stop]):
        stop += 1
    return slice(start, stop)


def _reach(distances: Floats, rows: Ints) -> float:
    """How far from the median a value may lie: an unlikely leap beyond the last honest one."""
    total = rows.sum()
    near_first, position = np.unique(distances, return_inverse=True)
    logs, rows = np.log(near_first[:0:-1]), np.bincount(position, rows)[:0:-1].astype(int)
    for wild in np.flatnonzero(-np.diff(logs) > np.log(_LEAST_LEAP))[::-1] + 1:
        signs = (
            rows[:wild].sum() <= _MOST_WILD * total,  # they are rare
            wild <= _FEW_VALUES,  # they are a few values, as codes are
            len(logs) - wild >= _MANY_VALUES,  # the others are a measurement
        )
        limit = logs[wild] + _unlikely_leap(logs[wild:], rows[wild:], int(wild))
        if sum(signs) >= 2 and logs[wild - 1] > limit:
            return float(np.exp(limit))
    return float(np.exp(logs[0] + _unlikely_leap(logs, rows, 1)))


def _unlikely_leap(logs: Floats, rows: Ints, rank: int) -> float:
    """In logs, beyond the tail `logs`, for the value that is this far down from the top.

    In a Pareto tail, rank times spacing is exponential, and its mean is Hill's estimate.
    """
    tail = logs[:_TAIL].repeat(rows[:_TAIL].clip(max=_TAIL))[: min(_TAIL, 1 + rows.sum() // 4)]
    leap = (1 + (tail - tail[-1]).sum()) * (_FALSE_ALARMS ** (-1 / len(tail)) - 1) / rank
    is_doubtful = rank > _FEW_VALUES or len(logs) < _MANY_VALUES
    least = _LEAST_DOUBTFUL_LEAP if is_doubtful else _LEAST_LEAP
    return float(np.clip(leap, np.log(least), np.log(_SURE_LEAP)))
