"""The LightningDataModule: a table, split and encoded, in minibatches."""

import math
from typing import Any

import pandas as pd
import torch
from lightning.pytorch import LightningDataModule
from torch.utils.data import DataLoader

from ..base import limits
from ..config.schema import Config
from ..data.balance import balanced
from ..data.problem import Fold, Part, Problem, check_model, prepare
from ..data.sources import Tables
from ..solver.matrix import Matrix
from ..solver.objective import Objective, family_for
from ..solver.rows import Rows
from .batches import Examples, Shuffled, batch_size

_SCORED_AT_ONCE = 65_536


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
        encoder = self.fold.encoder
        scales = torch.from_numpy(encoder.penalty_scales) if encoder.penalties else None
        return Objective(family, self.train_rows, ridge, config.model.l1, scales)

    def setup(self, stage: str) -> None:
        first, last = (batch_size(self.config, len(self.train_rows), e) for e in (0, limits.EPOCHS))
        if self.trainer and first != last:  # under `batch_size=auto` the batches grow
            self.trainer.reload_dataloaders_every_n_epochs = 1  # type: ignore[attr-defined]

    def train_dataloader(self) -> DataLoader[Any]:
        trainer, examples = self.trainer, Examples(self.train_rows)
        processes, rank = (trainer.world_size, trainer.global_rank) if trainer else (1, 0)
        size = batch_size(self.config, len(examples), trainer.current_epoch if trainer else 0)
        return DataLoader(
            examples,
            batch_size=math.ceil(size / processes),
            sampler=Shuffled(examples, self.config.seed, processes, rank),
            collate_fn=tuple,
            generator=torch.Generator(),  # or it draws from the numbers that dropout would get
        )

    def val_dataloader(self) -> Any:
        return _in_order(self.val_rows)

    def test_dataloader(self) -> Any:
        return _in_order(_rows_of(self.problem.test) if self.problem.test else None)

    def predict_dataloader(self) -> Any:
        return self.test_dataloader()


def _in_order(rows: Rows | None) -> Any:
    """To Lightning, an empty list says that there is no such split."""
    return DataLoader(Examples(rows), batch_size=_SCORED_AT_ONCE, collate_fn=tuple) if rows else []


def _rows_of(part: Part) -> Rows:
    design, weights = part.design, part.sample_weights
    codes = torch.from_numpy(design.codes) if design.levels else None
    values = None if design.values is None else torch.from_numpy(design.values)
    matrix = Matrix(torch.from_numpy(design.dense), codes, design.levels, values).compact()
    labels = torch.from_numpy(part.labels).double()
    return Rows(matrix, labels, None if weights is None else torch.from_numpy(weights))
