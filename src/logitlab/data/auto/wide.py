"""One ridge for terms that are too wide for a Hessian, by cross-validation along a path."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse
from scipy.special import expit

from ...model.encoder import Encoder
from ...model.terms.term import Term
from .evidence import strongest_ridge
from .sample import Sample, Singles, row_losses

_FOLDS = 4
_STEP = 2.5  # from one ridge to the next
_LEAST_RIDGE = 0.02
_NEWTON_STEPS, _GRADIENT_STEPS = 2, 8


def shared_ridge(terms: Sequence[Term], offsets: Singles, sample: Sample) -> tuple[float, float]:
    """The held-out loss, and the ridge on the summed loss. `offsets` are other terms' logits.

    Each question in each fold is a column of weights, so one product serves them all.
    """
    matrix = _matrix_of(Encoder(tuple(terms)), sample)
    squares, questions = matrix * matrix, len(offsets)
    folds = np.arange(_FOLDS if questions < _FOLDS else 1)
    is_held = np.repeat(sample.units[:, None] % _FOLDS == folds, questions, axis=1)
    outcomes, offsets = (np.tile(part.T, len(folds)) for part in (sample.outcomes, offsets))
    weights = np.zeros((matrix.shape[1], is_held.shape[1]), np.float32)
    is_slope = (np.arange(len(weights)) > 0).astype(np.float32)[:, None]

    # From a ridge that leaves next to nothing, for as long as held-out rows gain.
    ridge, losses = _STEP**3 * float(squares.sum(axis=0)[1:].mean()), list[float]()
    while ridge > _LEAST_RIDGE and (len(losses) < 3 or losses[-1] < losses[-2]):
        ridge /= _STEP
        for _ in range(_NEWTON_STEPS):
            probabilities = expit(offsets + matrix @ weights)
            # The floor keeps a step from overshooting where the model is sure.
            curvature = ~is_held * (probabilities * (1 - probabilities)).clip(0.01)
            slope = matrix.T @ (~is_held * (outcomes - probabilities)) - ridge * is_slope * weights
            weights += _solved(matrix, squares, curvature, ridge * is_slope, slope)
        losses.append(float(row_losses(offsets + matrix @ weights, outcomes)[is_held].sum()))
    best = ridge * _STEP ** _steps_back(losses) if losses else 1.0
    return min(losses, default=0), min(best, strongest_ridge(len(weights), sample))


def _steps_back(losses: Sequence[float]) -> float:
    """To the lowest loss, by a parabola if that has a neighbour on each side."""
    best = int(np.argmin(losses))
    if not 0 < best < len(losses) - 1:
        return len(losses) - 1 - best
    before, lowest, after = losses[best - 1 : best + 2]
    return len(losses) - 1 - best - (before - after) / (before - 2 * lowest + after) / 2


def _matrix_of(encoder: Encoder, sample: Sample) -> Any:
    design = encoder.encode(sample.rows)
    dense = np.hstack([np.ones((len(design), 1)), design.dense], dtype=np.float32)
    if not design.levels:
        return dense
    parts = [scipy.sparse.csr_array(dense), design.sparse_levels().T]
    return scipy.sparse.hstack(parts, "csr", np.float32)


def _solved(
    matrix: Any, squares: Any, curvature: Singles, ridges: Singles, slope: Singles
) -> Singles:
    """A Newton step for each column, by conjugate gradients. scipy's take one at a time."""
    diagonal = squares.T @ curvature + ridges + 1e-9
    step, residual = np.zeros_like(slope), slope
    direction = residual / diagonal
    size = (residual * direction).sum(axis=0)
    for _ in range(_GRADIENT_STEPS):
        bent = matrix.T @ (curvature * (matrix @ direction)) + ridges * direction
        length = size / (direction * bent).sum(axis=0).clip(1e-30)
        step, residual = step + length * direction, residual - length * bent
        size, before = (np.square(residual) / diagonal).sum(axis=0), size
        direction = residual / diagonal + size / before.clip(1e-30) * direction
    return step
