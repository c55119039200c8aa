"""Finding numbers that nearly repeat an earlier one."""

import math
from collections.abc import Sequence

import numpy as np

from ..base.arrays import ROUNDING, Floats, Ints
from ..base.batching import thinned
from ..model.terms.difference import Difference
from ..model.terms.number import Number
from ..model.terms.term import ByColumn

_CORRELATION = 0.9999  # beyond this, the default penalty leaves next to nothing of a difference
_WITHOUT_PENALTY = 1 - 1e-8  # then only rounding threatens it
_SCREEN, _SAMPLE_ROWS = 0.995, 500
_MOST_COLUMNS = 3_000
_ROWS_A_COLUMN = 10  # with fewer, the penalty is all that keeps the fit from noise
_MOST_LOST = 0.1
_LEAST_REACH = 20  # standard deviations of the difference


def find_differences(
    lines: Sequence[Number], columns: ByColumn, rows: Ints, penalised: bool
) -> dict[str, Difference]:
    """By the column whose own line each replaces."""
    lines = [line for line in lines if not line.two_values]
    if not 1 < len(lines) <= min(_MOST_COLUMNS, len(rows) / _ROWS_A_COLUMN):
        return {}

    def known(line: Number, picked: Ints) -> Floats:
        return line.known({line.column: columns[line.column][picked]})

    sampled = rows[thinned(len(rows), _SAMPLE_ROWS)]
    sample = np.array([(known(line, sampled) - line.center) / line.scale for line in lines])
    close = np.tril(np.abs(_correlations(sample)), -1)
    found: dict[str, Difference] = {}
    for later in np.flatnonzero(close.max(axis=1) > _SCREEN):
        line, base = lines[later], lines[close[later].argmax()]
        if base.column in found:
            base = found[base.column].base
        own, other = known(line, rows), known(base, rows)
        is_base = any(base is taken.base for taken in found.values())
        if np.isnan(other).sum() > np.isnan(own).sum() and not is_base:  # keep the fuller whole
            line, base, own, other = base, line, other, own
        if difference := _fit(
            line, base, own, other, _CORRELATION if penalised else _WITHOUT_PENALTY
        ):
            found[line.column] = difference
    return found


def _correlations(columns: Floats) -> Floats:
    """Of roughly centred columns, each pair on the rows that have both."""
    present, values = ~np.isnan(columns), np.nan_to_num(columns)
    squares = np.square(values) @ present.T
    return values @ values.T / np.sqrt(squares * squares.T).clip(1e-300)


def _fit(
    line: Number, base: Number, own: Floats, other: Floats, correlation: float
) -> Difference | None:
    both = ~np.isnan(own + other)
    lost = (~both & ~np.isnan(own)).mean()  # rows whose own value would go unused
    own, other = own[both], other[both]
    if lost > _MOST_LOST or len(own) < len(both) / 2 or not (variance := other.var()):
        return None
    slope = float(((own - own.mean()) * (other - other.mean())).mean() / variance)
    rest = own - slope * other
    # Where only rounding is left, the column is an exact copy, which the fit names as redundant.
    rounding = ROUNDING * max(np.abs(own).max(), abs(slope) * np.abs(other).max())
    if not rounding < (scale := float(rest.std())) < own.std() * math.sqrt(1 - correlation**2):
        return None
    reach = max(_LEAST_REACH, float(np.abs(rest - rest.mean()).max()) / scale * 1.01)
    return Difference(line, base, slope, float(rest.mean()), scale, reach)
