"""The LightningDataModule. A Lightning batch is a whole split; the module walks its minibatches."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import pandas as pd
import torch
from lightning.pytorch import LightningDataModule

from ..config.schema import Config
from ..data.balance import balanced
from ..data.problem import Fold, Part, Problem, check_model, prepare
from ..data.sources import Tables
from ..solver.matrix import Matrix
from ..solver.objective import Objective, family_for
from ..solver.rows import Rows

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
        return math.ceil(count / max(1, batches))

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
            table = Tables(data)[config]
            check_model(config, table)
            data = prepare(table, config)
        self.config = config
        self.problem = data
        self.fold = fold or data.final
        fitted = balanced(self.fold, config.balance, config.seed)
        self.train_rows = _rows_of(fitted.train)
        self.val_rows = _rows_of(fitted.val) if fitted.val else None

    def move_to(self, device: torch.device) -> None:
        """The rows are copied to a device once, for all epochs."""
        self.train_rows = self.train_rows.to(device)
        self.val_rows = self.val_rows.to(device) if self.val_rows else None

    def objective_of(self, config: Config) -> Objective:
        """What a trial minimises on the training rows."""
        family = family_for(config.model.kind, len(self.problem.facts.classes))
        ridge = config.model.ridge(len(self.fold.train))
        return Objective(family, self.train_rows, ridge, config.model.l1)

    def train_dataloader(self) -> Loader:
        return self._loader(self.train_rows)

    def val_dataloader(self) -> Loader | list[Block]:
        return self._loader(self.val_rows) if self.val_rows else []

    def test_dataloader(self) -> Loader | list[Block]:
        return self._loader(_rows_of(self.problem.test)) if self.problem.test else []

    def _loader(self, rows: Rows) -> Loader:
        return Loader(Block(rows, self.config.trainer.batch_size, self.config.seed))


def _rows_of(part: Part) -> Rows:
    design, weights = part.design, part.sample_weights
    codes = torch.from_numpy(design.codes) if design.levels else None
    matrix = Matrix(torch.from_numpy(design.dense), codes, design.levels).compact()
    labels = torch.from_numpy(part.labels).double()
    return Rows(matrix, labels, None if weights is None else torch.from_numpy(weights))
