"""Finding terms that are exact combinations of earlier ones."""

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from ..base.arrays import Floats, Ints
from ..model.coefficients import CoefficientMap
from ..solver.curvature import LARGEST_MATRIX, hessian, representative_sample, scaled_cholesky
from ..solver.objective import Binary
from ..solver.rows import Rows
from .values import Redundancy

SAMPLE_ROWS = 100_000  # enough for a penalised fit, whose intervals are labelled approximate
_SUSPECT = 1e-9  # the share of a column's squares that earlier columns leave unexplained
_EXACT = 1e-14  # the same, measured on the rows, which is far more precise
_ROWS_A_WEIGHT = 10


def find_redundancy(
    rows: Rows, size: int, unpenalised: bool, coefficients: CoefficientMap
) -> Redundancy | None:
    """`size` is the observations that the rows stand for."""
    width = rows.matrix.width
    if width > LARGEST_MATRIX:
        return None
    sample = rows if unpenalised else representative_sample(rows, SAMPLE_ROWS, 2)
    # At the zero weights, a binary model's Hessian is a quarter of X'X / rows.
    gram = 4 * hessian(Binary(), sample, rows.labels.new_zeros(1, width)).cpu()
    own = [coefficients.rows[row] for row in coefficients.of_weight]
    is_reference = np.array([coefficient.is_reference for coefficient in own])
    # Where terms overlap by design, a penalty is there to share them out. Handing weights to such
    # terms would take vast ones that cancel on the training rows alone.
    is_shared = np.array([coefficient.overlaps and not unpenalised for coefficient in own])
    in_order = coefficients.of_weight.argsort()  # of the terms, so that the later one gives way
    candidates = in_order[(~is_reference & ~is_shared)[in_order]]
    references = np.flatnonzero(is_reference)
    pivots = scaled_cholesky(gram[candidates][:, candidates])[0].diagonal().square().numpy()
    kept, suspects = np.sort(candidates[pivots >= _SUSPECT]), candidates[pivots < _SUSPECT]
    if not len(suspects) or not (unpenalised or size >= _ROWS_A_WEIGHT * len(kept)):
        return Redundancy(kept, suspects, None)

    lost = _moves(gram, kept, suspects)[:, suspects].T - np.eye(width)[suspects]
    errors = torch.from_numpy(lost).to(rows.labels.device)
    squares = rows.total(lambda chunk: chunk.matrix.times(errors).square().sum(1), len(errors))
    is_exact = (squares.cpu() / len(rows) <= _EXACT * gram.diagonal()[suspects]).numpy()
    kept, redundant = np.union1d(kept, suspects[~is_exact]), suspects[is_exact]
    if not len(redundant):
        return Redundancy(kept, redundant, None)
    moves = _moves(gram, kept, np.concatenate([redundant, references]))
    return Redundancy(kept, redundant, scipy.sparse.csr_array(moves))


def _moves(gram: Tensor, kept: Ints, dropped: Ints) -> Floats:
    """The matrix that hands the dropped weights to the kept columns, by least squares."""
    factor, scale = scaled_cholesky(gram[kept][:, kept])
    scaled = torch.cholesky_solve(scale[:, None] * gram[kept][:, dropped], factor)
    shares = (scale[:, None] * scaled).numpy()
    moves = np.eye(len(gram))
    moves[dropped, dropped] = 0
    moves[np.ix_(kept, dropped)] = np.where(np.abs(shares) > 1e-10, shares, 0)
    return moves
