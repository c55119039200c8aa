"""Which rows make up each minibatch, for the plain module and for a stack alike."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset, DistributedSampler

from ..config.schema import Config
from ..solver.matrix import Matrix
from ..solver.rows import Rows
from ..solver.sparse import SparseMatrix

_GATHERED_CELLS = 1 << 20
_MOST_DENSE_CELLS = 1 << 25


def batch_size(config: Config, rows: int, epoch: int) -> int:
    setting = "full" if config.optimizer.exact else config.trainer.batch_size
    if setting != "auto":
        return rows if setting == "full" else min(setting, rows)
    # Small batches get near the optimum in few passes, and only large ones settle on it. A
    # schedule by minibatch settles by its rate instead, and must know how many steps there are.
    doublings = 0 if config.scheduler.by_minibatch else epoch // 4
    batches = min(rows // 256, 256) >> doublings
    return math.ceil(rows / max(1, batches))


def epoch_seed(seed: int, epoch: int) -> int:
    """Rows are shuffled by the seed and the epoch alone, so a resumed run repeats them."""
    return hash((seed, epoch)) % 2**32


class Shuffled(DistributedSampler[int]):
    """One order of the rows for all processes, of which each takes its share."""

    def __init__(self, examples: Examples, seed: int, processes: int, rank: int) -> None:
        super().__init__(examples, processes, rank)
        self.run_seed = seed
        self.set_epoch(0)

    def set_epoch(self, epoch: int) -> None:
        super().set_epoch(epoch_seed(self.run_seed, epoch))


class Examples(Dataset[Any]):
    """Rows as torch expects them: features, labels and, if there are any, sample weights."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self.is_sparse = (
            rows.matrix.row_codes > 0 and len(rows) * rows.matrix.width > _MOST_DENSE_CELLS
        )

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, position: int) -> tuple[Tensor, ...]:
        return tuple(part[0] for part in self.__getitems__([position]))

    def __getitems__(self, positions: Sequence[int]) -> tuple[Tensor, ...]:
        """A whole minibatch at once, which is far faster than row by row."""
        rows = self.rows.take(torch.from_numpy(np.array(positions)).to(self.rows.labels.device))
        features = _sparse(rows.matrix) if self.is_sparse else rows.matrix.full()[:, 1:]
        weights = () if rows.sample_weights is None else (rows.sample_weights,)
        return features, rows.labels.long(), *weights


def _sparse(matrix: Matrix | SparseMatrix) -> Tensor:
    """Without the column of ones."""
    assert isinstance(matrix, Matrix) and matrix.codes is not None
    count, dense_width = matrix.dense.shape
    positions = torch.arange(max(count, dense_width), device=matrix.dense.device)
    columns = torch.cat(
        [positions[:dense_width].expand(count, -1), dense_width + matrix.codes.T], 1
    )
    amounts = matrix.dense.new_ones(matrix.codes.shape) if matrix.values is None else matrix.values
    values = torch.cat([matrix.dense, amounts.T], 1)
    indices = torch.stack([positions[:count, None].expand_as(columns), columns]).flatten(1)
    shape = count, matrix.width - 1
    is_tidy = matrix.values is None  # spare slots repeat a code
    return torch.sparse_coo_tensor(
        indices, values.flatten(), shape, check_invariants=False, is_coalesced=is_tidy
    ).coalesce()


def minibatches(rows: Rows, config: Config, epoch: int) -> Iterator[Rows]:
    """The same as a DataLoader's, for a stack. Many are gathered at once."""
    size = batch_size(config, len(rows), epoch)
    if size == len(rows):
        yield rows
        return
    generator = torch.Generator().manual_seed(epoch_seed(config.seed, epoch))
    order = torch.randperm(len(rows), generator=generator).to(rows.labels.device)
    together = size * max(1, _GATHERED_CELLS // (size * rows.matrix.row_cells))
    for part in order.split(together):
        yield from rows.take(part).split(size)
