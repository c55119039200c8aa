"""What the data can and cannot determine: redundant terms, separation and standard errors."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..scoring.encoder import Floats, Ints
from ..training.curvature import LARGEST_MATRIX, hessian, representative_sample
from ..training.fit import Optimum
from ..training.objective import Binary
from ..training.rows import Rows
from .terms import PIECE, Terms

_SAMPLE_ROWS = 100_000  # enough for a figure that is labelled approximate


@dataclass(frozen=True)
class Redundancy:
    """Weights whose columns are exact combinations of earlier ones."""

    kept: Ints
    redundant: Ints
    combinations: Floats  # kept x redundant
    references: Ints

    def redundant_terms(self, terms: Terms) -> list[int]:
        """Without pieces: those of a column add up to its straight line by design."""
        found = (terms.of_weight[weight] for weight in self.redundant)
        return [term for term in found if not terms.terms[term].level.startswith(PIECE)]

    def removed_from(self, weights: Floats) -> Floats:
        """The same logits on the training rows, with the redundant terms at zero."""
        if not len(self.redundant):
            return weights
        dropped = np.concatenate([self.redundant, self.references])
        moved = weights.copy()
        moved[:, self.kept] += weights[:, dropped] @ self.combinations.T
        moved[:, dropped] = 0
        return moved


@dataclass(frozen=True)
class Inference:
    values: Floats  # the coefficients at the optimum: other classes x terms
    errors: Floats | None  # NaN where a term has none
    separated: Ints | None  # terms that grow without bound; None if an optimum exists


def find_redundancy(rows: Rows, terms: Terms, exact: bool) -> Redundancy | None:
    width = rows.matrix.width
    if width > LARGEST_MATRIX:
        return None
    sample = rows if exact else representative_sample(rows, _SAMPLE_ROWS, 2)
    gram = hessian(Binary(), sample, rows.labels.new_zeros(1, width)).cpu()
    is_reference = np.array([terms.terms[term].is_reference for term in terms.of_weight])
    candidates = np.flatnonzero(~is_reference)
    pivots = _scaled_cholesky(gram[candidates][:, candidates])[0].diagonal().square().numpy()
    kept, redundant = candidates[pivots >= 1e-9], candidates[pivots < 1e-9]
    references = np.flatnonzero(is_reference)
    combinations = np.empty((len(kept), 0))
    if exact and len(redundant):
        dropped = np.concatenate([redundant, references])
        combinations = torch.linalg.solve(gram[kept][:, kept], gram[kept][:, dropped]).numpy()
    return Redundancy(kept, redundant, combinations, references)


def infer(
    optimum: Optimum, terms: Terms, redundancy: Redundancy | None, reference: int
) -> Inference:
    """Wald errors without a penalty, and a Laplace approximation under L2."""
    objective, weights = optimum.objective, optimum.weights
    family, rows = objective.family, objective.rows
    unpenalised = objective.unpenalised
    exact = weights.cpu().numpy()
    values = terms.coefficients(
        redundancy.removed_from(exact) if redundancy and unpenalised else exact, reference
    )
    if objective.l1 or redundancy is None or weights.numel() > LARGEST_MATRIX:
        separable = unpenalised and optimum.value < 1e-8
        return Inference(values, None, np.arange(len(terms.terms)) if separable else None)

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
    errors = _term_errors(covariance.numpy() / len(rows), terms, family.outputs, reference)
    if not unpenalised:
        return Inference(values, errors, None)
    errors[:, [terms.of_weight[weight] for weight in redundancy.redundant]] = np.nan

    # At an optimum a Newton step is nil. On separated rows it moves the logits by about 1 for ever.
    step = (covariance @ objective.evaluate(weights)[1].cpu().view(-1)).view_as(weights)
    if optimum.value > 1e-8 and rows.matrix.times(step.to(weights.device)).abs().max() < 1e-3:
        return Inference(values, errors, None)
    at_start = covariance_at(objective.null_weights()).numpy() / len(rows)
    runaway = errors > 300 * _term_errors(at_start, terms, family.outputs, reference)
    errors[runaway | (optimum.value <= 1e-8)] = np.nan
    return Inference(values, errors, np.flatnonzero(runaway.any(axis=0)))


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


def _term_errors(covariance: Floats, terms: Terms, outputs: int, reference: int) -> Floats:
    to_terms = terms.from_weights
    blocks = covariance.reshape(outputs, to_terms.shape[1], outputs, -1).transpose(0, 2, 1, 3)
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
    variances = np.array([to_terms.multiply(to_terms @ c).sum(axis=1) for c in contrasts])
    return np.sqrt(np.where(variances > 0, variances, np.nan))
