"""What the data can and cannot determine: separation and standard errors."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..base.arrays import Floats, Mask
from ..config.schema import Config
from ..model.encoder import Encoder
from ..solver.curvature import LARGEST_MATRIX, hessian, representative_sample, scaled_cholesky
from ..solver.objective import Family, Objective
from .datamodule import DataModule
from .redundancy import SAMPLE_ROWS
from .sandwich import gradient_variance, in_one_group
from .values import Inference, Optimum, Redundancy

_WIDEST_BAND = 300  # weights


def infer(config: Config, data: DataModule, optimum: Optimum) -> tuple[Inference, Floats | None]:
    """Wald errors without a penalty, and a Laplace approximation under L2.

    With groups or sample weights they are sandwich errors. The weights' covariance comes too.
    """
    objective, reference = data.objective_of(config), data.problem.reference_class
    coefficients, redundancy = data.coefficients, data.redundancy(objective.unpenalised)
    weights = torch.from_numpy(optimum.weights).to(objective.rows.labels.device)
    best = redundancy.removed_from(optimum.weights) if redundancy else optimum.weights
    inference = partial(
        Inference, coefficients, redundancy, coefficients.values(best, reference), best
    )
    fits_all = objective.unpenalised and optimum.value < 1e-8
    if objective.l1 or redundancy is None or weights.numel() > LARGEST_MATRIX:
        return inference(None, np.arange(len(coefficients.rows)) if fits_all else None), None

    free = free_weights(objective, redundancy, reference)
    to_coefficients, some = redundancy.mapped(coefficients), data.fold.train.observations

    def errors_from(covariance: Floats) -> Floats:
        errors = _standard_errors(covariance, to_coefficients, reference)
        if redundancy.moves is not None:
            errors[:, coefficients.of_weight[redundancy.redundant]] = np.nan
        return errors

    inverse = _inverse_hessian(objective, weights, free)
    covariance, ridges = inverse.numpy() / some.size, objective.penalty.l2.cpu().numpy()
    freedoms = ((1 - ridges * inverse.numpy().diagonal().reshape(free.shape)).clip(0) * free).sum(0)
    is_separated = fits_all or (objective.unpenalised and _still_moves(objective, weights, inverse))
    if is_separated:
        at_null = _inverse_hessian(objective, objective.null_weights(), free).numpy() / some.size
        runaway = errors_from(covariance) > 300 * errors_from(at_null)
    if not some.is_simple and config.balance == "none":
        meat = (
            gradient_variance(data.fold.train, optimum.weights)
            + np.diag(ridges.ravel()) / some.size
        )
        covariance = inverse.numpy() @ meat @ inverse.numpy()
    errors = errors_from(covariance)
    lone = in_one_group(data.fold, coefficients) if objective.unpenalised else []
    errors[:, lone] = np.nan
    units = math.inf if some.is_simple else some.units
    found = inference(errors, freedoms=freedoms, units=units, in_one_group=lone)
    if is_separated:
        errors[runaway | fits_all] = np.nan
        return replace(found, separated=np.flatnonzero(runaway.any(axis=0))), covariance
    by_effect = _effect_covariances(covariance, data.fold.encoder, redundancy, objective.family)
    unsure = {coefficients.rows[row].column for row in lone}
    sure = {name: block for name, block in by_effect.items() if name not in unsure}
    return replace(found, covariances=sure), covariance


def free_weights(objective: Objective, redundancy: Redundancy, reference: int) -> Mask:
    """outputs x width: those that the objective determines, once the others are held still."""
    free = np.zeros(objective.penalty.l2.shape, bool)
    free[:, redundancy.kept if objective.unpenalised else slice(None)] = True
    if objective.family.outputs > 1:
        free[reference, slice(None) if objective.unpenalised else 0] = False
    return free


def _inverse_hessian(objective: Objective, weights: Tensor, free: Mask) -> Tensor:
    """Among the free weights, and 0 for the others."""
    family, rows, index = objective.family, objective.rows, torch.from_numpy(np.flatnonzero(free))
    if not objective.unpenalised:
        rows = representative_sample(rows, SAMPLE_ROWS, family.classes)
    matrix = hessian(family, rows, weights)
    matrix.diagonal().add_(objective.penalty.l2.view(-1))
    factor, scale = scaled_cholesky(matrix.cpu()[index][:, index])
    inverse = torch.zeros(matrix.shape, dtype=matrix.dtype)
    inverse[index[:, None], index] = torch.cholesky_inverse(factor) * scale * scale[:, None]
    return inverse


def _still_moves(objective: Objective, weights: Tensor, inverse: Tensor) -> bool:
    """At an optimum a Newton step is nil. On separated rows it moves logits by about 1 for ever."""
    matrix = objective.rows.matrix
    step = (inverse @ objective.evaluate(weights)[1].cpu().view(-1)).view_as(weights)
    # A far-off row has a vast logit, which rounding alone moves.
    allowed = 1e-3 + 1e-6 * matrix.times(weights).abs()
    return not (matrix.times(step.to(weights.device)).abs() < allowed).all()


def _effect_covariances(
    covariance: Floats, encoder: Encoder, redundancy: Redundancy, family: Family
) -> dict[str, Floats]:
    """For two classes. More would need a band for each, which no picture has room for."""
    if family.classes > 2:
        return {}
    (contrast,) = _contrasts(covariance, encoder.width, 0)
    if redundancy.moves is not None:
        contrast = redundancy.moves @ (redundancy.moves @ contrast).T
    narrow = {name: at for name, at in encoder.places.items() if len(at) <= _WIDEST_BAND}
    return {name: contrast[at[:, None], at] for name, at in narrow.items()}


def _contrasts(covariance: Floats, width: int, reference: int) -> list[Floats]:
    """The covariance of each other class's weights less the reference's."""
    outputs = len(covariance) // width
    blocks = covariance.reshape(outputs, width, outputs, width).transpose(0, 2, 1, 3)
    if outputs == 1:
        return [blocks[0, 0]]
    r, others = reference, (k for k in range(outputs) if k != reference)
    return [blocks[k, k] - blocks[k, r] - blocks[r, k] + blocks[r, r] for k in others]


def _standard_errors(covariance: Floats, to_coefficients: Any, reference: int) -> Floats:
    contrasts = _contrasts(covariance, to_coefficients.shape[1], reference)
    variances = np.array(
        [to_coefficients.multiply(to_coefficients @ c).sum(axis=1) for c in contrasts]
    )
    return np.sqrt(np.where(variances > 0, variances, np.nan))
