"""The design matrix in torch: a dense block, plus codes that stand for one-hot columns."""

from dataclasses import dataclass

import torch
from torch import Tensor

_FOLDED_CELLS = 1 << 19


def product(a: Tensor, b: Tensor) -> Tensor:
    # For large blocks NumPy's BLAS is up to twice as fast as torch's, and it shares the memory.
    if b.numel() > 50_000 and b.is_cpu:
        return torch.from_numpy(a.numpy() @ b.numpy())
    return a @ b


@dataclass(slots=True)
class Matrix:
    """Columns run: ones, the dense block, then one for each level."""

    dense: Tensor  # rows x columns
    codes: Tensor | None = None  # slots x rows
    levels: int = 0
    values: Tensor | None = None  # what stands at each code, if not 1
    folded: bool = False  # `dense` holds all the columns, the ones too

    @property
    def width(self) -> int:
        return self.dense.shape[1] + self.levels + (not self.folded)

    @property
    def row_cells(self) -> int:
        return self.dense.shape[1] + self.row_codes + 1

    @property
    def row_codes(self) -> int:
        return 0 if self.codes is None else len(self.codes)

    @property
    def optional(self) -> int:
        """The dense columns, which a working set may omit. Idle levels cost nothing."""
        return self.dense.shape[1] - self.folded

    def shares_for(self, wanted: int, least: float) -> Tensor | None:
        """Each row's chance in a sample that has about so many rows of every level.

        None if the chance `least` is enough for all.
        """
        if self.codes is None:
            return None
        sizes = torch.bincount(self.codes.reshape(-1), minlength=self.levels)
        chances = (wanted / sizes.double()).clamp(max=1)
        if chances.max() <= least:
            return None
        shares = self.dense.new_zeros(len(self.dense))
        for codes in self.codes:
            torch.maximum(shares, chances.index_select(0, codes), out=shares)
        return shares

    def take(self, rows: Tensor | slice) -> Matrix:
        dense = self.dense[rows] if isinstance(rows, slice) else self.dense.index_select(0, rows)
        codes, values = (t if t is None else t[:, rows] for t in (self.codes, self.values))
        return Matrix(dense, codes, self.levels, values, self.folded)

    def to(self, device: torch.device) -> Matrix:
        codes, values = (t if t is None else t.to(device) for t in (self.codes, self.values))
        return Matrix(self.dense.to(device), codes, self.levels, values, self.folded)

    def full(self) -> Tensor:
        if self.folded:
            return self.dense
        rows, first_level = len(self.dense), 1 + self.dense.shape[1]
        full = self.dense.new_zeros(rows, self.width)
        full[:, 0], full[:, 1:first_level] = 1, self.dense
        if self.codes is not None:
            values = (
                full.new_ones(()).expand(self.codes.shape) if self.values is None else self.values
            )
            full[:, first_level:].scatter_add_(1, self.codes.T.long(), values.T)
        return full

    def compact(self) -> Matrix:
        """A small matrix is faster as one dense block, where a product is a single call."""
        small = len(self.dense) * self.width <= _FOLDED_CELLS
        return Matrix(self.full(), folded=True) if small else self

    def squared(self) -> Matrix:
        values = None if self.values is None else self.values.square()
        return Matrix(self.dense.square(), self.codes, self.levels, values, self.folded)

    def times(self, weights: Tensor) -> Tensor:
        """outputs x width -> outputs x rows"""
        if self.folded:
            return torch.nn.functional.linear(weights, self.dense)
        first_level = 1 + self.dense.shape[1]
        result = product(weights[:, 1:first_level], self.dense.T).add_(weights[:, :1])
        if self.codes is not None:
            # Looking up whole rows of a table is the fast way, so the outputs go last for now.
            table = weights[:, first_level:].T.contiguous().squeeze(1)
            total = table.new_zeros(len(self.dense), *table.shape[1:])
            for slot, codes in enumerate(self.codes):
                total += self._scaled(table.index_select(0, codes), slot)
            result += total.view(len(self.dense), -1).T
        return result

    def transposed_times(self, residuals: Tensor) -> Tensor:
        """outputs x rows -> outputs x width"""
        if self.folded:
            return residuals.mm(self.dense)
        parts = [residuals.sum(1, keepdim=True), product(residuals, self.dense)]
        if self.codes is not None:
            by_row = residuals.T.contiguous().squeeze(1)
            table = by_row.new_zeros(self.levels, *by_row.shape[1:])
            for slot, codes in enumerate(self.codes if by_row.ndim == 1 else self.codes.long()):
                table.index_add_(0, codes, self._scaled(by_row, slot))
            parts.append(table.view(self.levels, -1).T)
        return torch.cat(parts, 1)

    def add_gram(self, gram: Tensor, weights: Tensor) -> None:
        """Add X' diag(weights) X to the upper triangle of `gram`; the rest is left undefined."""
        root = weights.sqrt()[:, None]
        scaled = self.dense * root if self.folded else torch.cat([root, self.dense * root], 1)
        first_level = scaled.shape[1]
        gram[:first_level, :first_level] += product(scaled.T, scaled)
        if self.codes is None:
            return
        only_codes = Matrix(self.dense[:, :0], self.codes, self.levels, self.values)
        gram[:first_level, first_level:] += only_codes.transposed_times((scaled * root).T)[:, 1:]
        positions = self.codes.long() + first_level
        for slot, first in enumerate(positions):  # the codes of a row rise from slot to slot
            amounts = self._scaled(weights, slot).expand(len(positions) - slot, -1)
            if self.values is not None:
                amounts = amounts * self.values[slot:]
            cells = first * self.width + positions[slot:]
            gram.view(-1).index_add_(0, cells.view(-1), amounts.reshape(-1))

    def _scaled(self, by_row: Tensor, slot: int) -> Tensor:
        if self.values is None:
            return by_row
        return by_row * (self.values[slot] if by_row.ndim == 1 else self.values[slot, :, None])
