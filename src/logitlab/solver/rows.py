"""Labelled rows, and sums over them in cache-sized chunks on all cores."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import Tensor

from ..base.threads import one_blas_thread
from .matrix import Matrix

T = TypeVar("T")
_CHUNK_CELLS = {"cpu": 1 << 19, "cuda": 1 << 27}
_threads: ContextVar[tuple[ThreadPoolExecutor, int] | None] = ContextVar("threads", default=None)


@dataclass(slots=True)
class Rows:
    matrix: Matrix
    labels: Tensor  # class positions, as floats
    sample_weights: Tensor | None = None  # with mean 1 over the whole split

    def __len__(self) -> int:
        return self.labels.shape[0]

    def take(self, rows: Tensor | slice) -> "Rows":
        sample_weights = None if self.sample_weights is None else self.sample_weights[rows]
        return Rows(self.matrix.take(rows), self.labels[rows], sample_weights)

    def split(self, size: int) -> Iterator["Rows"]:
        if self.matrix.folded and self.sample_weights is None:  # small batches make this a hot loop
            for dense, labels in zip(self.matrix.dense.split(size), self.labels.split(size)):
                yield Rows(Matrix(dense, None, 0, None, True), labels)
        else:
            yield from (self.take(slice(at, at + size)) for at in range(0, len(self), size))

    def to(self, device: torch.device) -> "Rows":
        sample_weights = None if self.sample_weights is None else self.sample_weights.to(device)
        return Rows(self.matrix.to(device), self.labels.to(device), sample_weights)

    def weighted(self, values: Tensor) -> Tensor:
        return values if self.sample_weights is None else values.mul_(self.sample_weights)

    def chunk_rows(self, extra_cells: int) -> int:
        """How many rows to work on at once, when each needs this many cells beside its own."""
        cells = _CHUNK_CELLS["cpu" if self.labels.is_cpu else "cuda"]
        return max(256, cells // (self.matrix.row_cells + extra_cells))

    def total(self, function: Callable[["Rows"], Tensor], outputs: int) -> Tensor:
        """The sum of `function` over chunks of the rows."""
        size = self.chunk_rows(2 * outputs)
        if len(self) <= size:
            return function(self)

        def add_up(share: Rows) -> Tensor:
            first, *rest = share.split(size)
            total = function(first)
            for chunk in rest:
                total += function(chunk)
            return total

        return torch.stack(self.in_parallel(add_up)).sum(0)

    def in_parallel(self, function: Callable[["Rows"], T]) -> list[T]:
        """`function` of each core's share of the rows."""
        threads = _threads.get()
        if threads is None or not self.labels.is_cpu or len(self) < 512:
            return [function(self)]
        pool, count = threads
        return list(pool.map(function, self.split(math.ceil(len(self) / count))))


@contextmanager
def threads_over_rows() -> Iterator[None]:
    """Give each core its own rows. Libraries that split each small product do far worse."""
    count = torch.get_num_threads()
    if count == 1:
        yield
        return
    torch.set_num_threads(1)
    try:
        with one_blas_thread(), ThreadPoolExecutor(count) as pool:
            token = _threads.set((pool, count))
            try:
                yield
            finally:
                _threads.reset(token)
    finally:
        torch.set_num_threads(count)
