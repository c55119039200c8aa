"""Some of a matrix's optional columns, as a matrix of their own."""

import math
from dataclasses import replace

import torch
from torch import Tensor

from ..base.batching import evenly
from .cores import cores, on_cores
from .matrix import Matrix
from .sparse import SparseMatrix

_BLOCK_CELLS = {"cpu": 1 << 15, "cuda": 1 << 27}  # a CPU turns them over within its cache


class WorkingSet:
    """Picking columns out of rows is slow, so those that stay in the set stay where they are."""

    def __init__(self, matrix: Matrix | SparseMatrix) -> None:
        self.whole = matrix
        self._held: Tensor | None = None  # the column in each row of `_store`

    def of(self, columns: Tensor) -> tuple[Matrix | SparseMatrix, Tensor]:
        """The matrix, which lasts until the next call, and the order that its columns are in."""
        if isinstance(whole := self.whole, SparseMatrix):
            return whole.only(columns), columns
        if whole.folded:
            with_ones = torch.nn.functional.pad(columns + 1, (1, 0))
            return replace(whole, dense=whole.dense[:, with_ones]), columns
        if self._held is None:  # memory that is never written to is never taken
            self._held, self._store = columns[:0], whole.dense.new_empty(whole.dense.T.shape)
        staying = self._held[: len(columns)]
        held = torch.full_like(columns, -1)
        held[: len(staying)] = staying.where(torch.isin(staying, columns), -1)
        gaps, newcomers = (held < 0).nonzero()[:, 0], columns[~torch.isin(columns, held)]
        held[gaps], self._held = newcomers, held

        def fetch(rows: slice) -> None:
            self._store[gaps, rows] = whole.dense[rows].index_select(1, newcomers).T

        size = max(1, _BLOCK_CELLS[whole.dense.device.type] // max(1, len(newcomers)))
        blocks = [slice(at, at + size) for at in range(0, len(whole.dense), size)]
        on_cores(
            lambda share: list(map(fetch, share)), evenly(blocks, math.ceil(len(blocks) / cores()))
        )
        return replace(whole, dense=self._store[: len(columns)].T), held
