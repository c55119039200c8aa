"""How strongly a column relates to the target, on one scale for numbers and categories."""

import math
from typing import Any

import numpy as np
import pandas as pd

from ..base.arrays import Floats, Ints
from ..base.observations import Observations, Ranked

_MOST_BINS = 10
_ROWS_A_BIN = 10


def cramers_v(values: Any, labels: Ints, some: Observations) -> float:
    """From 0 to 1, with Bergsma's correction, so that many levels earn nothing by chance.

    A number is cut into deciles, and missing values are a level of their own.
    """
    codes = values.codes if isinstance(values, pd.Categorical) else _binned(values, some)
    table = cross_table(codes, labels, some)
    table = table[table.any(axis=1)][:, table.any(axis=0)]
    (levels, classes), rest = table.shape, max(1, some.effective_size - 1)
    if min(levels, classes) < 2:
        return 0
    phi_squared = (np.square(table) / np.outer(table.sum(axis=1), table.sum(axis=0))).sum() - 1
    beyond_chance = phi_squared - (levels - 1) * (classes - 1) / rest
    most = min(size - 1 - (size - 1) ** 2 / rest for size in (levels, classes))
    return math.sqrt(min(1, beyond_chance / most)) if min(beyond_chance, most) > 0 else 0


def cross_table(codes: Ints, labels: Ints, some: Observations) -> Floats:
    """levels x classes, by mass. The first row is of the code -1."""
    classes, levels = int(labels.max()) + 1, int(codes.max()) + 2
    cells = (codes.astype(np.intp) + 1) * classes + labels
    return some.total(cells, levels * classes).reshape(levels, classes)


def _binned(values: Floats, some: Observations) -> Ints:
    """A value that is common enough has a bin of its own, as has each of a few values."""
    ranked, bins = Ranked(values, some), max(2, min(_MOST_BINS, some.size // _ROWS_A_BIN))
    if len(ends := np.unique(ranked.values)) > bins:
        cuts, repeats = np.unique(ranked.nearest(np.arange(1, bins) / bins), return_counts=True)
        is_common = (repeats > 1) | (cuts == ends[-1])
        ends = np.union1d(cuts, np.nextafter(cuts[is_common], -np.inf))
    return np.where(np.isnan(values), -1, ends.searchsorted(values))
