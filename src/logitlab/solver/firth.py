"""Firth's correction: the likelihood times Jeffreys' prior, whose optimum is always finite."""

from dataclasses import dataclass, field
from functools import cached_property

import torch
from torch import Tensor

from ..base.arrays import Ints
from .curvature import hessian, scaled_cholesky
from .matrix import product
from .objective import Objective
from .rows import Rows


@dataclass(frozen=True)
class FirthObjective(Objective):
    """Adds -log det(information) / 2 to the summed loss, shifted to be 0 at the zero weights."""

    size: int = field(kw_only=True)  # the observations that the loss is a mean of
    kept: Ints = field(kw_only=True)  # columns of which all others are combinations

    def evaluate(self, weights: Tensor) -> tuple[float, Tensor]:
        value, gradient = super().evaluate(weights)
        factor, scale = self._factored(weights)
        # One matrix picks, scales and whitens the kept columns, so a chunk takes one product.
        picking = torch.eye(weights.shape[1]).to(weights)[self.kept] * scale[:, None]
        whitening = torch.linalg.solve_triangular(factor, picking, upper=False)

        def pull(chunk: Rows) -> Tensor:
            logits = chunk.matrix.times(weights)
            whitened = product(whitening, chunk.matrix.full().T)
            leverages = self.family.curvature_diagonal(logits) * whitened.square_().sum(0)
            return chunk.matrix.transposed_times(
                chunk.weighted(leverages * (logits.sigmoid() - 0.5))
            )

        gradient += self.rows.total(pull, self.rows.matrix.width) / len(self.rows) / self.size
        return value + (self._at_zero - _half_log_det(factor, scale)) / self.size, gradient

    @cached_property
    def _at_zero(self) -> float:
        return _half_log_det(*self._factored(torch.zeros_like(self.penalty.l2)))

    def _factored(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        return scaled_cholesky(hessian(self.family, self.rows, weights)[self.kept][:, self.kept])


def _half_log_det(factor: Tensor, scale: Tensor) -> float:
    return float((factor.diagonal() / scale).log().sum())
