"""The meat of the sandwich estimator, for groups and sample weights."""

import itertools

import numpy as np
import scipy.sparse

from ..base.arrays import Floats
from ..data.problem import Part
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
