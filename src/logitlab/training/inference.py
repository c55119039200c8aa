"""What the data can and cannot determine: redundant terms, separation and standard errors."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from ..base.arrays import Floats
from ..config.schema import Config
from ..solver.curvature import LARGEST_MATRIX, hessian, representative_sample
from ..solver.objective import Binary, Objective
from .coefficients import CoefficientMap, coefficient_map
from .datamodule import DataModule
from .values import Inference, Optimum, Redundancy

_SAMPLE_ROWS = 100_000  # enough for a figure that is labelled approximate


def find_redundancy(objective: Objective, coefficients: CoefficientMap) -> Redundancy | None:
    """Of an objective, only its rows matter here, and whether it has a penalty."""
    rows, exact = objective.rows, objective.unpenalised
    if rows.matrix.width > LARGEST_MATRIX:
        return None
    sample = rows if exact else representative_sample(rows, _SAMPLE_ROWS, 2)
    gram = hessian(Binary(), sample, rows.labels.new_zeros(1, rows.matrix.width)).cpu()
    is_reference = np.array([coefficients.rows[row].is_reference for row in coefficients.of_weight])
    candidates, references = np.flatnonzero(~is_reference), np.flatnonzero(is_reference)
    pivots = _scaled_cholesky(gram[candidates][:, candidates])[0].diagonal().square().numpy()
    kept, redundant = candidates[pivots >= 1e-9], candidates[pivots < 1e-9]
    combinations = None
    if exact and len(redundant):
        dropped = np.concatenate([redundant, references])
        combinations = torch.linalg.solve(gram[kept][:, kept], gram[kept][:, dropped]).numpy()
    return Redundancy(kept, redundant, references, combinations)


class Inferences:
    """Infers once for each optimum of a stack, and looks for redundancy at most twice."""

    def __init__(self, data: DataModule) -> None:
        self.data, self.coefficients = data, coefficient_map(data.fold.encoder)
        self._redundancies: dict[bool, Redundancy | None] = {}
        self._found: dict[Optimum, Inference] = {}

    def at(self, optimum: Optimum, config: Config) -> Inference:
        objective, reference = self.data.objective_of(config), self.data.problem.reference_class
        if objective.unpenalised not in self._redundancies:
            self._redundancies[objective.unpenalised] = find_redundancy(
                objective, self.coefficients
            )
        if optimum not in self._found:
            redundancy = self._redundancies[objective.unpenalised]
            self._found[optimum] = _infer(
                objective, optimum, self.coefficients, redundancy, reference
            )
        return self._found[optimum]


def _infer(
    objective: Objective,
    optimum: Optimum,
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
        sample = rows if unpenalised else representative_sample(rows, _SAMPLE_ROWS, family.classes)
        matrix = hessian(family, sample, point)
        matrix.diagonal().add_(objective.penalty.l2.view(-1))
        factor, scale = _scaled_cholesky(matrix.cpu()[index][:, index])
        covariance = torch.zeros(matrix.shape, dtype=matrix.dtype)
        covariance[index[:, None], index] = torch.cholesky_inverse(factor) * scale * scale[:, None]
        return covariance

    covariance = covariance_at(weights)
    errors = _standard_errors(
        covariance.numpy() / len(rows), coefficients, family.outputs, reference
    )
    if not unpenalised:
        return inference(errors, None)
    errors[:, coefficients.of_weight[redundancy.redundant]] = np.nan

    # At an optimum a Newton step is nil. On separated rows it moves the logits by about 1 for ever.
    step = (covariance @ objective.evaluate(weights)[1].cpu().view(-1)).view_as(weights)
    if optimum.value > 1e-8 and rows.matrix.times(step.to(weights.device)).abs().max() < 1e-3:
        return inference(errors, None)
    at_start = covariance_at(objective.null_weights()).numpy() / len(rows)
    runaway = errors > 300 * _standard_errors(at_start, coefficients, family.outputs, reference)
    errors[runaway | (optimum.value <= 1e-8)] = np.nan
    return inference(errors, np.flatnonzero(runaway.any(axis=0)))


def _scaled_cholesky(matrix: Tensor) -> tuple[Tensor, Tensor]:
    """The factor of the matrix scaled to a unit diagonal, and that scale."""
    scale = matrix.diagonal().clamp(min=1e-200).rsqrt()
    scaled = matrix * scale * scale[:, None]
    for ridge in 10.0 ** np.arange(-14, 1):
        scaled.diagonal().add_(ridge)
        factor, failed = torch.linalg.cholesky_ex(scaled)
        if not failed:
            break
    return factor, scale


def _standard_errors(
    covariance: Floats, coefficients: CoefficientMap, outputs: int, reference: int
) -> Floats:
    to_units = coefficients.from_weights
    blocks = covariance.reshape(outputs, to_units.shape[1], outputs, -1).transpose(0, 2, 1, 3)
    r = reference
    contrasts = (
        [blocks[0, 0]]
        if outputs == 1
        else [
            blocks[k, k] - blocks[k, r] - blocks[r, k] + blocks[r, r]
            for k in range(outputs)
            if k != r
        ]
    )
    variances = np.array([to_units.multiply(to_units @ c).sum(axis=1) for c in contrasts])
    return np.sqrt(np.where(variances > 0, variances, np.nan))
