"""The objective's curvature: as a matrix where that is affordable, else as products."""

import numpy as np
import torch
from torch import Tensor

from .objective import Family, Objective
from .rows import Rows

LARGEST_MATRIX = 3_000  # weights; factoring grows with the cube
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
    slots = matrix.row_cells - matrix.dense.shape[1] - 1
    one_pass = matrix.row_cells * (1 + family.outputs / 6) + 4 * slots + 10 * family.outputs
    return (3 * cells + cells**2 / 50 + 3 * slots * matrix.row_cells) / one_pass


def representative_sample(rows: Rows, size: int, classes: int) -> Rows:
    """About `size` rows, weighted to stand for all. Rare classes and levels are kept whole."""
    count, matrix = len(rows), rows.matrix
    if count < 2 * size:
        return rows
    labels = rows.labels.long()
    shares = (size / classes / torch.bincount(labels).double()).clamp(size / count / 2, 1)[labels]
    if matrix.codes is not None:
        level_shares = (
            30 / torch.bincount(matrix.codes.reshape(-1), minlength=matrix.levels).double()
        )
        if (level_shares > size / count / 2).any():
            for codes in matrix.codes:
                torch.maximum(shares, level_shares.clamp(max=1).index_select(0, codes), out=shares)
    generator = torch.Generator().manual_seed(size)
    draws = torch.rand(count, generator=generator).to(shares.device)
    picked = (draws < shares).nonzero()[:, 0]
    sample = rows.take(picked)
    sample.sample_weights = sample.weighted(len(picked) / count / shares[picked])
    return sample


class MatrixCurvature:
    """A Hessian, perhaps from a sample, that learns from each step's change in the gradient."""

    def __init__(self, objective: Objective, sample: Rows, weights: Tensor) -> None:
        self.matrix = hessian(objective.family, sample, weights)
        self.matrix.diagonal().add_(objective.penalty.l2.view(-1))
        self.diagonal = _floored(self.matrix.diagonal().clone())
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


class ProductCurvature:
    """Hessian-vector products over the rows, solved by conjugate gradients."""

    def __init__(self, objective: Objective, sample: Rows, weights: Tensor) -> None:
        self.family, self.rows, self.weights = objective.family, sample, weights
        self.l2 = objective.penalty.l2.view(-1)

        def moments(chunk: Rows) -> Tensor:
            bends = chunk.weighted(self.family.curvature_diagonal(chunk.matrix.times(weights)))
            return torch.stack(
                [m.transposed_times(bends) for m in (chunk.matrix, chunk.matrix.squared())]
            )

        sums, squares = sample.total(moments, len(weights)) / len(sample)
        self.diagonal = _floored(squares.view(-1) + self.l2)
        # Columns with a mean lean on the intercept, so the preconditioner centres them.
        self.means = sums / sums[:, :1].clamp(min=1e-250)
        self.means[:, 0] = 0
        centred = torch.maximum(squares - self.means * sums, 1e-12 * squares)
        self.spreads = _floored(centred + objective.penalty.l2)

    def _precondition(self, residual: Tensor, free: Tensor | None) -> Tensor:
        by_output = residual.view_as(self.means)
        result = (by_output - self.means * by_output[:, :1]) / self.spreads
        if free is not None:
            result *= free.view_as(result)
        result[:, 0] -= (self.means * result).sum(1)
        return result.view(-1)

    def times(self, vector: Tensor) -> Tensor:
        both = torch.cat([self.weights, vector.view_as(self.weights)])

        def bend(chunk: Rows) -> Tensor:
            logits, change = chunk.matrix.times(both).chunk(2)
            return chunk.matrix.transposed_times(
                chunk.weighted(self.family.curvature_times(logits, change))
            )

        return self.rows.total(bend, len(both)).view(-1) / len(self.rows) + self.l2 * vector

    def solve(self, vector: Tensor, free: Tensor | None = None, damping: float = 0) -> Tensor:
        result, residual = torch.zeros_like(vector), vector.clone()
        direction = self._precondition(residual, free)
        size, gained = float(residual.dot(direction)), 0.0
        for iteration in range(1, 500):
            bent = self.times(direction) + (damping + _RIDGE) * self.diagonal * direction
            if not (bend := float(direction.dot(bent))) > 0:
                break
            result += size / bend * direction
            residual -= size / bend * bent
            gained += (gain := size**2 / bend)
            if iteration * gain < 0.03 * gained:  # Nash and Sofer's rule
                break
            scaled = self._precondition(residual, free)
            size, previous = float(residual.dot(scaled)), size
            direction = scaled + size / previous * direction
        return result


Curvature = MatrixCurvature | ProductCurvature


def _floored(diagonal: Tensor) -> Tensor:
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
