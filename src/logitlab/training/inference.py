"""What the data can and cannot determine: separation and standard errors."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..base.arrays import Floats
from ..config.schema import Config
from ..model.coefficients import CoefficientMap, coefficient_map
from ..model.encoder import Encoder
from ..solver.curvature import LARGEST_MATRIX, hessian, representative_sample, scaled_cholesky
from ..solver.objective import Family, Objective
from .datamodule import DataModule
from .redundancy import SAMPLE_ROWS, find_redundancy
from .values import Descent, Inference, Optimum, Redundancy

_WIDEST_BAND = 300  # weights


class Inferences:
    """Infers once for each optimum of a stack, and looks for redundancy at most twice."""

    def __init__(self, data: DataModule) -> None:
        self.data, self.coefficients = data, coefficient_map(data.fold.encoder)
        self._redundancies: dict[bool, Redundancy | None] = {}
        self._found: dict[Optimum, Inference] = {}

    def of(self, descent: Descent, config: Config) -> Inference:
        objective, reference = self.data.objective_of(config), self.data.problem.reference_class
        if objective.unpenalised not in self._redundancies:
            self._redundancies[objective.unpenalised] = find_redundancy(
                objective, self.coefficients
            )
        redundancy, optimum = self._redundancies[objective.unpenalised], descent.optimum
        if optimum is None:  # standard errors hold only for the logistic loss
            values = self.coefficients.values(descent.weights, reference)
            return Inference(self.coefficients, redundancy, values, None, None)
        if optimum not in self._found:
            self._found[optimum] = _infer(
                objective, optimum, self.data.fold.encoder, self.coefficients, redundancy, reference
            )
        return self._found[optimum]


def _infer(
    objective: Objective,
    optimum: Optimum,
    encoder: Encoder,
    coefficients: CoefficientMap,
    redundancy: Redundancy | None,
    reference: int,
) -> Inference:
    """Wald errors without a penalty, and a Laplace approximation under L2."""
    family, rows = objective.family, objective.rows
    unpenalised = objective.unpenalised
    weights = torch.from_numpy(optimum.weights).to(rows.labels.device)
    best = redundancy.removed_from(optimum.weights) if redundancy else optimum.weights
    inference = partial(Inference, coefficients, redundancy, coefficients.values(best, reference))
    if objective.l1 or redundancy is None or weights.numel() > LARGEST_MATRIX:
        separable = unpenalised and optimum.value < 1e-8
        return inference(None, np.arange(len(coefficients.rows)) if separable else None)

    free = np.zeros(weights.shape, bool)
    free[:, redundancy.kept if unpenalised else slice(None)] = True
    if family.outputs > 1:
        free[reference, slice(None) if unpenalised else 0] = False
    index = torch.from_numpy(np.flatnonzero(free))

    def covariance_at(point: Tensor) -> Tensor:
        sample = rows if unpenalised else representative_sample(rows, SAMPLE_ROWS, family.classes)
        matrix = hessian(family, sample, point)
        matrix.diagonal().add_(objective.penalty.l2.view(-1))
        factor, scale = scaled_cholesky(matrix.cpu()[index][:, index])
        covariance = torch.zeros(matrix.shape, dtype=matrix.dtype)
        covariance[index[:, None], index] = torch.cholesky_inverse(factor) * scale * scale[:, None]
        return covariance

    to_coefficients = coefficients.from_weights
    if redundancy.moves is not None:
        to_coefficients = to_coefficients @ redundancy.moves

    def errors_from(covariance: Tensor) -> Floats:
        return _standard_errors(covariance.numpy() / len(rows), to_coefficients, reference)

    covariance = covariance_at(weights)
    errors = errors_from(covariance)
    if redundancy.moves is not None:
        errors[:, coefficients.of_weight[redundancy.redundant]] = np.nan
    shrunk = objective.penalty.l2.cpu() * covariance.diagonal().view_as(weights)
    freedoms = ((1 - shrunk.numpy()).clip(0) * free).sum(axis=0)
    by_effect = _effect_covariances(covariance.numpy() / len(rows), encoder, redundancy, family)
    if not unpenalised:
        return inference(errors, None, freedoms, by_effect)

    # At an optimum a Newton step is nil. On separated rows it moves the logits by about 1 for ever.
    step = (covariance @ objective.evaluate(weights)[1].cpu().view(-1)).view_as(weights)
    moved = rows.matrix.times(step.to(weights.device)).abs()
    # A far-off row has a vast logit, which rounding alone moves.
    allowed = 1e-3 + 1e-6 * rows.matrix.times(weights).abs()
    if optimum.value > 1e-8 and (moved < allowed).all():
        return inference(errors, None, freedoms, by_effect)
    runaway = errors > 300 * errors_from(covariance_at(objective.null_weights()))
    errors[runaway | (optimum.value <= 1e-8)] = np.nan
    return inference(errors, np.flatnonzero(runaway.any(axis=0)))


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
