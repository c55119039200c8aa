"""The meat of the sandwich estimator, for groups and sample weights."""

import itertools

import numpy as np
import pandas as pd
import scipy.sparse

from ..base.arrays import Floats
from ..data.problem import Fold, Part
from ..model.coefficients import CoefficientMap
from ..model.design import softmax

_BLOCK_CELLS = 1 << 22
_MOSTLY_EMPTY = 0.05  # of its cells are filled; above this, a dense product is the faster


def gradient_variance(rows: Part, weights: Floats) -> Floats:
    """Of the mean loss, as the independent units' own gradients show it.

    The factor units / (units - 1) is that of R's survey package and of sandwich::vcovCL.
    """
    some, design = rows.observations, rows.design
    units = np.arange(len(rows)) if some.group_numbers is None else some.group_numbers
    order = units.argsort(kind="stable")
    size = max(
        256, _BLOCK_CELLS // (len(weights) * (1 + design.dense.shape[1] + len(design.codes)))
    )
    starts = np.unique(units[order].searchsorted(units[order[::size]]))  # which split no group
    total = np.zeros((weights.size, weights.size))
    for start, end in itertools.pairwise([*starts, len(order)]):
        at = order[start:end]
        residuals = softmax((block := design.take(at)).logits(weights))
        residuals[rows.labels[at], np.arange(len(at))] -= 1
        if some.unit_mass is not None:
            residuals *= some.unit_mass[at]
        columns = scipy.sparse.hstack(
            [np.ones((len(at), 1)), scipy.sparse.csr_array(block.dense), block.sparse_levels().T],
            format="csr",
        )
        places = units[at] - units[at[0]], np.arange(len(at))
        summing = (scipy.sparse.csr_array((own, places)) for own in residuals[-len(weights) :])
        gradients = scipy.sparse.hstack([by_unit @ columns for by_unit in summing], format="csr")
        if gradients.nnz > _MOSTLY_EMPTY * np.prod(gradients.shape):
            gradients = gradients.toarray()
        total += gradients.T @ gradients
    return total * some.units / max(1, some.units - 1) / some.size**2


def in_one_group(fold: Fold, coefficients: CoefficientMap) -> list[int]:
    """The coefficients that compare with a level that only one group has.

    Such a group is fitted perfectly, so its gradient is 0 and the sandwich sees no noise in it.
    """
    if (groups := fold.train.observations.group_numbers) is None:
        return []
    lone: dict[str, set[str] | None] = {}  # by column; None if the reference level is among them
    for column, term in fold.encoder.inputs.items():
        if (grid := term.grid(None)).labels and grid.values is not None:
            by_level = pd.Series(groups).groupby(fold.encoder.levels_in(column, fold.train.design))
            found = np.flatnonzero(by_level.nunique().reindex(range(len(grid.labels))) == 1)
            is_whole = grid.reference in found or (len(found) and len(grid.labels) == 2)
            lone[column] = None if is_whole else {grid.labels[at] for at in found}

    def is_lone(column: str, level: str) -> bool:
        return (levels := lone.get(column, set())) is None or level in levels

    rows = enumerate(coefficients.rows)
    found_rows = [
        at for at, r in rows if not r.is_reference and any(is_lone(*f) for f in r.product)
    ]
    return [0, *found_rows] if None in lone.values() else found_rows
