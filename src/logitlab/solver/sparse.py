"""A design matrix whose rows differ in length, in SciPy's compressed form. It stays on the CPU."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .cores import cores, on_cores

_WORTH_A_THREAD = 100_000  # entries


@dataclass(frozen=True)
class SparseMatrix:
    """It does what `Matrix` does. Columns run: ones, and then those of `entries`."""

    entries: Any  # a csr_array or a csc_array

    @property
    def width(self) -> int:
        return 1 + self.entries.shape[1]

    @property
    def row_cells(self) -> int:
        return 1 + self.row_codes

    @property
    def row_codes(self) -> int:
        return round(self.entries.nnz / self.entries.shape[0])

    @property
    def optional(self) -> int:
        return self.entries.shape[1]

    def take(self, rows: Tensor | slice) -> SparseMatrix:
        return SparseMatrix(self._by_row[rows if isinstance(rows, slice) else rows.cpu().numpy()])

    def only(self, columns: Tensor) -> SparseMatrix:
        return SparseMatrix(self._by_column[:, columns.cpu().numpy()])

    def to(self, device: torch.device) -> SparseMatrix:
        return self

    def full(self) -> Tensor:
        return torch.nn.functional.pad(torch.from_numpy(self.entries.toarray()), (1, 0), value=1)

    def squared(self) -> SparseMatrix:
        return SparseMatrix(_with(self.entries, np.square(self.entries.data)))

    def shares_for(self, wanted: int, least: float) -> Tensor | None:
        """Each row's chance in a sample that has about so many rows of every column."""
        pattern = _with(self.entries, np.ones(self.entries.nnz))
        return torch.from_numpy(pattern @ (wanted / pattern.sum(axis=0).clip(1))).clamp_(max=1)

    def times(self, weights: Tensor) -> Tensor:
        slopes = weights[:, 1:].numpy().T
        return torch.from_numpy(self._product(slopes, False).T).add_(weights[:, :1]).contiguous()

    def transposed_times(self, residuals: Tensor) -> Tensor:
        sums = torch.from_numpy(self._product(residuals.numpy().T, True).T)
        return torch.cat([residuals.sum(1, keepdim=True), sums], 1)

    def add_gram(self, gram: Tensor, weights: Tensor) -> None:
        scaled = self.entries.multiply(weights.numpy()[:, None])
        gram[:1] += self.transposed_times(weights[None])
        gram[1:, 1:] += torch.from_numpy((self.entries.T @ scaled).toarray())

    def _product(self, values: Any, transposed: bool) -> Any:
        """Each core takes some of the compressed rows, or columns."""
        matrix, parts = (self.entries.T if transposed else self.entries), self._parts
        if len(parts) == 1:
            return matrix @ values
        if matrix.format == "csr":
            return np.concatenate(on_cores(lambda part: part[1 + transposed] @ values, parts))
        return sum(on_cores(lambda part: part[1 + transposed] @ values[part[0]], parts))

    @cached_property
    def _parts(self) -> list[tuple[slice, Any, Any]]:
        """Equal shares of the entries: where each lies, itself, and its transpose."""
        whole, count = self.entries, max(1, min(cores(), self.entries.nnz // _WORTH_A_THREAD))
        cuts = whole.indptr.searchsorted(np.arange(1, count) * whole.nnz / count)
        spans = [slice(*ends) for ends in pairwise([0, *cuts.tolist(), len(whole.indptr) - 1])]
        parts = (_span_of(whole, span) for span in spans)
        return [(span, part, part.T) for span, part in zip(spans, parts)]

    @cached_property
    def _by_row(self) -> Any:
        return self.entries.tocsr()

    @cached_property
    def _by_column(self) -> Any:
        return self.entries.tocsc()


def _with(matrix: Any, data: Any) -> Any:
    return type(matrix)((data, matrix.indices, matrix.indptr), matrix.shape)


def _span_of(matrix: Any, span: slice) -> Any:
    """Along its compressed axis. Slicing would look at every entry."""
    starts = matrix.indptr[span.start : span.stop + 1]
    shape, own = list(matrix.shape), slice(starts[0], starts[-1])
    shape[matrix.format == "csc"] = len(starts) - 1
    return type(matrix)((matrix.data[own], matrix.indices[own], starts - starts[0]), tuple(shape))
