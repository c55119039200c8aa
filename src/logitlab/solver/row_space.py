"""Under a ridge the weights are a combination of the rows, so few rows are a small problem."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce

import torch
from torch import Tensor

from .cores import cores, on_cores
from .matrix import Matrix, product
from .objective import Objective

_MOST_ROWS, _FEWEST_COLUMNS_A_ROW = 1_500, 8  # within these it costs fewer passes than it saves


def suits_row_space(objective: Objective) -> bool:
    matrix, rows = objective.rows.matrix, len(objective.rows)
    is_dense = isinstance(matrix, Matrix) and matrix.codes is None
    is_ridge = objective.l2 > 0 and not objective.l1 and objective.scales is None
    return is_dense and is_ridge and rows <= min(_MOST_ROWS, matrix.width / _FEWEST_COLUMNS_A_ROW)


def in_row_space(objective: Objective) -> tuple[Objective, Callable[[Tensor], Tensor]]:
    """The same problem in as many columns as there are rows, and the way back for its weights."""
    rows = objective.rows
    assert isinstance(rows.matrix, Matrix)
    shares = rows.matrix.dense[:, rows.matrix.folded :].chunk(cores(), 1)
    kernel = reduce(torch.add, on_cores(lambda share: product(share, share.T), shares))
    kernel.diagonal().mul_(1 + 1e-12).add_(1e-300)  # rows may repeat
    factor = torch.linalg.cholesky_ex(kernel).L

    def restored(weights: Tensor) -> Tensor:
        of_rows = torch.linalg.solve_triangular(factor, weights[:, 1:], upper=False, left=False)
        whole = rows.transposed_times(of_rows)
        whole[:, 0] = weights[:, 0]
        return whole

    return replace(objective, rows=replace(rows, matrix=Matrix(factor.contiguous()))), restored
