"""From weights on encoded columns to coefficients in the table's own units."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse

from ..base.arrays import Floats, Ints
from .encoder import Encoder
from .terms.term import Coefficient

_INTERCEPT = Coefficient("intercept", (), {(): 1.0})


@dataclass(frozen=True)
class CoefficientMap:
    rows: list[Coefficient]  # the intercept, then each term's
    from_weights: scipy.sparse.csr_array  # coefficients x weights
    of_weight: Ints  # each weight's own coefficient

    def values(self, weights: Floats, reference: int) -> Floats:
        """Each other class against the reference class x coefficients."""
        if len(weights) > 1:
            weights = np.delete(weights - weights[reference], reference, axis=0)
        return (self.from_weights @ weights.T).T


def coefficient_map(encoder: Encoder) -> CoefficientMap:
    coefficients = [_INTERCEPT, *(row for term in encoder.terms for row in term.coefficients())]
    weights = [0, *(at for block in encoder.blocks for at in range(block.start, block.stop))]
    row_of = {coefficient.product: row for row, coefficient in enumerate(coefficients)}
    weighted = [row for row, coefficient in enumerate(coefficients) if coefficient.expansion]
    entries = [
        (amount, row_of[product], weight)
        for row, weight in zip(weighted, weights)
        for product, amount in coefficients[row].expansion.items()
    ]
    amounts, rows, columns = zip(*entries)
    matrix = scipy.sparse.csr_array((amounts, (rows, columns)), (len(coefficients), encoder.width))
    return CoefficientMap(coefficients, matrix, np.array(weighted)[np.argsort(weights)])
