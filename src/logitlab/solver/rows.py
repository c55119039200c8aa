"""Labelled rows, and sums over them in cache-sized chunks on all cores."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce

import torch
from torch import Tensor

from .cores import cores, on_cores
from .matrix import Matrix
from .sparse import SparseMatrix

_CHUNK_CELLS = {"cpu": 1 << 19, "cuda": 1 << 27}
_FEWEST_ROWS = 64  # in a chunk


@dataclass(slots=True)
class Rows:
    matrix: Matrix | SparseMatrix
    labels: Tensor  # class positions, as floats
    sample_weights: Tensor | None = None  # with mean 1 over the whole split

    def __len__(self) -> int:
        return self.labels.shape[0]

    def take(self, rows: Tensor | slice) -> Rows:
        sample_weights = None if self.sample_weights is None else self.sample_weights[rows]
        return Rows(self.matrix.take(rows), self.labels[rows], sample_weights)

    def split(self, size: int) -> Iterator[Rows]:
        matrix = self.matrix  # small batches make this a hot loop
        if isinstance(matrix, Matrix) and matrix.folded and self.sample_weights is None:
            for dense, labels in zip(matrix.dense.split(size), self.labels.split(size)):
                yield Rows(Matrix(dense, None, 0, None, True), labels)
        else:
            yield from (self.take(slice(at, at + size)) for at in range(0, len(self), size))

    def to(self, device: torch.device) -> Rows:
        sample_weights = None if self.sample_weights is None else self.sample_weights.to(device)
        return Rows(self.matrix.to(device), self.labels.to(device), sample_weights)

    def weighted(self, values: Tensor) -> Tensor:
        return values if self.sample_weights is None else values.mul_(self.sample_weights)

    def chunk_rows(self, extra_cells: int) -> int:
        """How many rows to work on at once, when each needs this many cells beside its own."""
        cells = _CHUNK_CELLS["cpu" if self.labels.is_cpu else "cuda"]
        return max(_FEWEST_ROWS, cells // (self.matrix.row_cells + extra_cells))

    def total(self, function: Callable[[Rows], Tensor], outputs: int) -> Tensor:
        """The sum of `function` over chunks of the rows."""
        # Each chunk also goes over all the weights once, which must not be most of its work.
        size = max(
            self.chunk_rows(2 * outputs), 16 * self.matrix.width // (self.matrix.row_cells + 8)
        )
        if len(self) <= size or isinstance(self.matrix, SparseMatrix):  # which shares itself out
            return function(self)

        def add_up(share: Rows) -> Tensor:
            first, *rest = share.split(size)
            total = function(first)
            for chunk in rest:
                total += function(chunk)
            return total

        return reduce(torch.add, self.in_parallel(add_up))

    def in_parallel[T](self, function: Callable[[Rows], T]) -> list[T]:
        """`function` of each core's share of the rows."""
        return on_cores(function, [self.take(share) for share in self._shares()])

    def times(self, weights: Tensor) -> Tensor:
        """outputs x width -> outputs x rows, on all cores."""
        if isinstance(self.matrix, SparseMatrix):
            return self.matrix.times(weights)
        return torch.cat(self.in_parallel(lambda share: share.matrix.times(weights)), 1)

    def transposed_times(self, residuals: Tensor) -> Tensor:
        """outputs x rows -> outputs x width, on all cores."""
        if isinstance(matrix := self.matrix, SparseMatrix):
            return matrix.transposed_times(residuals)
        parts = on_cores(
            lambda at: matrix.take(at).transposed_times(residuals[:, at]), self._shares()
        )
        return reduce(torch.add, parts)

    def _shares(self) -> list[slice]:
        size = math.ceil(len(self) / (cores() if self.labels.is_cpu else 1))
        return [slice(at, at + size) for at in range(0, len(self), size)]
