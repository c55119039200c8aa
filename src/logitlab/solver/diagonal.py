"""A diagonal that stands in for the Hessian, from which L-BFGS starts each step."""

from dataclasses import replace

import torch
from torch import Tensor

from .curvature import floored, hessian, representative_sample
from .matrix import Matrix, product
from .objective import Binary, Objective
from .rows import Rows

_MOST_TURNED = 1_500  # columns; finding their axes grows with the cube
_ROWS_A_COLUMN = 20  # in the sample that the axes come from


class Diagonal:
    """The Hessian's diagonal, as if each column were centred: a mean leans on the intercept."""

    def __init__(self, objective: Objective, weights: Tensor) -> None:
        def moments(chunk: Rows) -> Tensor:
            bends = chunk.weighted(objective.family.curvature_diagonal(chunk.matrix.times(weights)))
            return torch.stack(
                [m.transposed_times(bends) for m in (chunk.matrix, chunk.matrix.squared())]
            )

        sums, squares = objective.rows.total(moments, len(weights)) / len(objective.rows)
        self.means = sums / sums[:, :1].clamp(min=1e-250)
        self.means[:, 0] = 0
        centred = torch.maximum(squares - self.means * sums, 1e-12 * squares)
        self.spreads = floored(centred + objective.penalty.l2)

    def solve(self, vector: Tensor, free: Tensor | None) -> Tensor:
        if free is not None or len(self.spreads) == 1:
            return self._divided(vector, free)
        # Moving all classes' weights together changes only the ridge, which is nearly flat. The
        # optimum has no such part, and a step that gained one would take long to lose it.
        step = self._divided(_less_their_mean(vector.view_as(self.spreads)), None)
        return _less_their_mean(step.view_as(self.spreads))

    def _divided(self, vector: Tensor, free: Tensor | None) -> Tensor:
        result = self.of_centred(vector).div_(self.spreads)
        if free is not None:
            result *= free.view_as(result)
        return self.centred(result)

    def of_centred(self, gradient: Tensor) -> Tensor:
        """outputs x width: what the gradient would be, if the columns were centred."""
        by_output = gradient.view_as(self.means)
        return torch.addcmul(by_output, self.means, by_output[:, :1], value=-1)

    def centred(self, step: Tensor) -> Tensor:
        """With intercepts that leave the average row's logits as they were. It works in place."""
        by_output = step.view_as(self.means)
        by_output[:, 0] -= torch.linalg.vecdot(self.means, by_output)
        return step.view(-1)


class Turned(Diagonal):
    """The diagonal along the columns' principal axes, where alike columns no longer slow it.

    Its cost is that of one class's Hessian, however many classes there are.
    """

    def __init__(self, objective: Objective, weights: Tensor) -> None:
        super().__init__(objective, weights)
        family, ridges = objective.family, objective.penalty.l2
        size = _ROWS_A_COLUMN * objective.rows.matrix.width
        sample = representative_sample(objective.rows, size, family.classes)

        def bends(chunk: Rows) -> Tensor:
            return chunk.weighted(family.curvature_diagonal(chunk.matrix.times(weights)))

        # At the zero weights, a binary model's curvature is a quarter.
        shared = replace(sample, sample_weights=4 * bends(sample).mean(0))
        gram = hessian(Binary(), shared, torch.zeros_like(weights[:1])) + ridges[0].diag()
        scale = floored(gram.diagonal().clone()).rsqrt()
        self.axes = scale[:, None] * torch.linalg.eigh(gram * scale * scale[:, None]).eigenvectors

        def squares(chunk: Rows) -> Tensor:
            return product(bends(chunk), chunk.matrix.times(self.axes.T).square_().T)

        along = sample.total(squares, len(self.axes)) / len(sample) + ridges @ self.axes.square()
        self.along = along.clamp(min=1e-10)  # columns may be redundant, with no ridge

    @staticmethod
    def suits(objective: Objective) -> bool:
        matrix = objective.rows.matrix
        return isinstance(matrix, Matrix) and matrix.width <= _MOST_TURNED and not objective.l1

    def _divided(self, vector: Tensor, free: Tensor | None) -> Tensor:
        turned = product(vector.view_as(self.along), self.axes).div_(self.along)
        result = product(turned, self.axes.T).reshape(-1)
        return result if free is None else result * free


def _less_their_mean(by_class: Tensor) -> Tensor:
    return (by_class - by_class.mean(0)).view(-1)
