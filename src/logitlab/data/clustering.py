"""How much less the rows of a group tell than as many independent rows."""

import numpy as np

from ..base.arrays import Floats, Ints


def mean_partners(groups: Ints) -> float:
    """The other rows in a row's group, on average."""
    return float(np.bincount(groups)[groups].mean()) - 1


def intraclass_correlation(values: Floats, groups: Ints) -> float:
    """Between two rows of one group, from 0 to 1. A missing value counts as the mean."""
    known = ~np.isnan(values)
    centred = np.where(known, values - values[known].sum() / max(1, int(known.sum())), 0)
    squares = float(centred @ centred)
    shared = float(np.square(np.bincount(groups, centred)).sum()) - squares
    most = squares * mean_partners(groups)
    return min(1, max(0, shared / most)) if most else 0
