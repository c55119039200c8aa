"""The LightningDataModule. A Lightning batch is a whole split; the module walks its minibatches."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import pandas as pd
import torch
from lightning.pytorch import LightningDataModule

from ..config.schema import Config
from ..tables.table import build_table, dataset_cells
from ..training.rows import Rows, rows_of
from .problem import Fold, Problem, check_model, prepare

_GATHERED_CELLS = 1 << 20


@dataclass(frozen=True)
class Block:
    rows: Rows
    batch_size: int | str
    seed: int

    def to(self, device: torch.device, **_: object) -> "Block":
        return (
            self if self.rows.labels.device == device else replace(self, rows=self.rows.to(device))
        )

    def size_in(self, epoch: int) -> int:
        count = len(self.rows)
        if isinstance(self.batch_size, int):
            return min(self.batch_size, count)
        if self.batch_size == "full":
            return count
        # Small batches get near the optimum in few passes, and only large ones settle on it.
        batches = min(count // 256, 256) >> (epoch // 4)
        return -(-count // max(1, batches))

    def minibatches(self, epoch: int) -> Iterator[Rows]:
        """Shuffled by the seed and the epoch alone, so a resumed run repeats them."""
        size = self.size_in(epoch)
        if size == len(self.rows):
            yield self.rows
            return
        generator = torch.Generator().manual_seed(hash((self.seed, epoch)) % 2**32)
        order = torch.randperm(len(self.rows), generator=generator).to(self.rows.labels.device)
        together = size * max(1, _GATHERED_CELLS // (size * self.rows.matrix.row_cells))
        for part in order.split(together):
            yield from self.rows.take(part).split(size)


class Loader:
    """The one batch of an epoch."""

    def __init__(self, block: Block) -> None:
        self.block = block

    def __len__(self) -> int:
        return 1

    def __iter__(self) -> Iterator[Block]:
        yield self.block


class DataModule(LightningDataModule):
    """Reads, splits and encodes the config's data set, or `data` in its place."""

    def __init__(
        self, config: Config, data: pd.DataFrame | Problem | None = None, fold: Fold | None = None
    ) -> None:
        super().__init__()
        if not isinstance(data, Problem):
            cells = dataset_cells(config.dataset, data)
            table = build_table(cells, config.dataset, config.split.group, config.split.time)
            check_model(config, table)
            data = prepare(table, config)
        self.config = config
        self.problem = data
        self.fold = fold or data.final
        self.move_to(torch.device("cpu"))

    def move_to(self, device: torch.device) -> None:
        """The rows are copied to a device once, for all epochs and stacks."""
        if device not in self.fold.tensors:
            val = rows_of(self.fold.val).to(device) if self.fold.val else None
            self.fold.tensors[device] = rows_of(self.fold.fitted).to(device), val
        self.train_rows: Rows = self.fold.tensors[device][0]
        self.val_rows: Rows | None = self.fold.tensors[device][1]

    def train_dataloader(self) -> Loader:
        return self._loader(self.train_rows)

    def val_dataloader(self) -> Loader | list[Block]:
        return self._loader(self.val_rows) if self.val_rows else []

    def test_dataloader(self) -> Loader | list[Block]:
        return self._loader(rows_of(self.problem.test)) if self.problem.test else []

    def _loader(self, rows: Rows) -> Loader:
        return Loader(Block(rows, self.config.trainer.batch_size, self.config.seed))
