"""The objective's curvature as a matrix, from a sample of the rows if there are many."""

import numpy as np
import torch
from torch import Tensor

from .objective import Family, Objective
from .rows import Rows

LARGEST_MATRIX = 3_000  # weights; factoring grows with the cube
_LEVEL_ROWS = 30  # in a sample
_RIDGE = 1e-11  # relative to the diagonal; keeps a singular matrix solvable


def hessian(family: Family, rows: Rows, weights: Tensor) -> Tensor:
    """Of the mean cross-entropy, over the flattened weights."""
    count = weights.numel()
    extra = 2 * rows.matrix.row_cells if family.outputs == 1 else count
    size = max(rows.chunk_rows(extra), min(count, 2048))

    def add_up(share: Rows) -> Tensor:
        upper = weights.new_zeros(count, count)
        for chunk in share.split(size):
            family.add_hessian(upper, chunk, chunk.matrix.times(weights))
        return upper

    upper, *others = rows.in_parallel(add_up) if len(rows) > size else [add_up(rows)]
    for other in others:
        upper += other
    upper.triu_().div_(len(rows))
    return upper + upper.triu(1).T


def hessian_cost(family: Family, rows: Rows) -> float:
    """For one row, in units of that row's share of a pass."""
    matrix = rows.matrix
    cells = matrix.row_cells if family.outputs == 1 else family.outputs * matrix.width
    slots = matrix.row_codes
    one_pass = matrix.row_cells * (1 + family.outputs / 6) + 4 * slots + 10 * family.outputs
    return (3 * cells + cells**2 / 50 + 3 * slots * matrix.row_cells) / one_pass


def representative_sample(rows: Rows, size: int, classes: int) -> Rows:
    """About `size` rows, weighted to stand for all. Rare classes and levels are kept whole."""
    count, matrix = len(rows), rows.matrix
    if count < 2 * size:
        return rows
    labels = rows.labels.int()
    by_class = (size / classes / torch.bincount(labels).double()).clamp(size / count / 2, 1)
    shares = by_class.index_select(0, labels)
    if (for_levels := matrix.shares_for(_LEVEL_ROWS, float(by_class.min()))) is not None:
        torch.maximum(shares, for_levels, out=shares)
    if shares.mean() > 0.5:
        return rows
    generator = torch.Generator().manual_seed(size)
    draws = torch.rand(count, generator=generator).to(shares.device)
    picked = (draws < shares).nonzero()[:, 0]
    sample = rows.take(picked)
    sample.sample_weights = sample.weighted(len(picked) / count / shares[picked])
    return sample


class Curvature:
    """A Hessian, perhaps from a sample, that learns from each step's change in the gradient."""

    def __init__(self, objective: Objective, sample: Rows, weights: Tensor) -> None:
        self.matrix = hessian(objective.family, sample, weights)
        self.matrix.diagonal().add_(objective.penalty.l2.view(-1))
        self.diagonal = floored(self.matrix.diagonal().clone())
        self.secants: list[tuple[Tensor, Tensor, Tensor]] = []
        self._factor: Tensor | None = None

    def times(self, vector: Tensor) -> Tensor:
        return self.matrix @ vector

    def solve(self, vector: Tensor, free: Tensor | None = None, damping: float = 0) -> Tensor:
        if free is not None:
            index = free.nonzero()[:, 0]
            factor = _cholesky(self.matrix[index][:, index], self.diagonal[index], damping)
            return torch.zeros_like(vector).index_copy_(0, index, _solve(factor, vector[index]))
        if self._factor is None:
            self._factor = _cholesky(self.matrix.clone(), self.diagonal, 0)
        # The two loops of L-BFGS, so that the matrix is factored only once.
        shares = []
        for step, change, scale in reversed(self.secants):
            shares.append(scale * step.dot(vector))
            vector = vector - shares[-1] * change
        result = _solve(self._factor, vector)
        for (step, change, scale), share in zip(self.secants, reversed(shares)):
            result += (share - scale * change.dot(result)) * step
        return result

    def learn(self, step: Tensor, change: Tensor) -> None:
        """The BFGS update."""
        expected = self.times(step)
        bend, expected_bend = step.dot(change), step.dot(expected)
        if not (bend > 1e-4 * expected_bend > 0):
            return
        if self._factor is not None:
            self.secants.append((step, change, 1 / bend))
        else:
            self.matrix.addr_(change, change / bend).addr_(expected, -expected / expected_bend)


def floored(diagonal: Tensor) -> Tensor:
    return diagonal.masked_fill_(diagonal < 1e-250, 1)


def _cholesky(matrix: Tensor, diagonal: Tensor, damping: float) -> Tensor:
    """Factor `matrix`, raising its diagonal in place until that works."""
    ridge = damping + _RIDGE
    while True:
        matrix.diagonal().add_(diagonal, alpha=ridge)
        factor, failed = torch.linalg.cholesky_ex(matrix)
        if not failed or ridge > 1e6:
            return factor
        ridge *= 100


def _solve(factor: Tensor, vector: Tensor) -> Tensor:
    half = torch.linalg.solve_triangular(factor, vector[:, None], upper=False)
    return torch.linalg.solve_triangular(factor.T, half, upper=True)[:, 0]


def scaled_cholesky(matrix: Tensor) -> tuple[Tensor, Tensor]:
    """The factor of the matrix scaled to a unit diagonal, and that scale."""
    scale = matrix.diagonal().clamp(min=1e-200).rsqrt()
    scaled = matrix * scale * scale[:, None]
    for ridge in 10.0 ** np.arange(-14, 1):
        scaled.diagonal().add_(ridge)
        factor, failed = torch.linalg.cholesky_ex(scaled)
        if not failed:
            break
    return factor, scale
