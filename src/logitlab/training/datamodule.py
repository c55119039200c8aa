"""The LightningDataModule: a table, split and encoded, in minibatches."""

import math
from functools import cached_property
from typing import Any

import pandas as pd
import torch
from lightning.pytorch import LightningDataModule
from torch.utils.data import DataLoader

from ..base import limits
from ..base.arrays import Ints
from ..base.memory import kept
from ..base.types import LassoPath
from ..config.schema import Config, Model
from ..data.balance import balanced
from ..data.problem import Fold, Part, Problem, check_model, prepare
from ..data.sources import Tables
from ..model.coefficients import CoefficientMap, coefficient_map
from ..solver.firth import FirthObjective
from ..solver.matrix import Matrix
from ..solver.objective import Objective, family_for
from ..solver.rows import Rows
from .batches import Examples, Shuffled, batch_size
from .lasso_choice import choose_l1
from .redundancy import find_redundancy
from .values import Redundancy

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
        self._redundancies: dict[bool, Redundancy | None] = {}
        self._paths: dict[Model, LassoPath] = {}

    def move_to(self, device: torch.device) -> None:
        """The rows are copied to a device once, for all epochs."""
        self.train_rows = self.train_rows.to(device)
        self.val_rows = self.val_rows.to(device) if self.val_rows else None

    def objective_of(self, config: Config) -> Objective:
        """What a trial minimises on the training rows."""
        path, l1 = self.lasso_path(config), config.model.l1
        return self._objective(config, path.l1 if path else float(l1))

    def lasso_path(self, config: Config) -> LassoPath | None:
        """Under `model.l1=auto`. It is chosen on these training rows alone."""

        def objective_of(fold: Fold) -> tuple[Objective, Rows | None]:
            inner = DataModule(config, self.problem, fold)
            inner.move_to(self.train_rows.labels.device)
            return inner._objective(config, 0), inner.val_rows

        if config.model.l1 == "auto" and config.model not in self._paths:
            found = choose_l1(
                self._objective(config, 0), self.fold, objective_of, config.split.seed
            )
            self._paths[config.model] = found
        return self._paths.get(config.model)

    def _objective(self, config: Config, l1: float) -> Objective:
        family = family_for(config.model.kind, len(self.problem.facts.classes))
        size, encoder = self.fold.train.observations.size, self.fold.encoder
        if config.model.firth:
            return FirthObjective(family, self.train_rows, 0, 0, size=size, kept=self._kept_columns)
        scales = torch.from_numpy(encoder.penalty_scales) if encoder.penalties else None
        return Objective(family, self.train_rows, config.model.ridge(size), l1, scales)

    def redundancy(self, unpenalised: bool) -> Redundancy | None:
        if unpenalised not in self._redundancies:
            size = self.fold.train.observations.size
            found = find_redundancy(self.train_rows, size, unpenalised, self.coefficients)
            self._redundancies[unpenalised] = found
        return self._redundancies[unpenalised]

    @cached_property
    def coefficients(self) -> CoefficientMap:
        return coefficient_map(self.fold.encoder)

    @property
    def _kept_columns(self) -> Ints:
        redundancy = self.redundancy(unpenalised=True)
        assert redundancy is not None  # Firth's limit on the columns is the lower
        return redundancy.kept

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
    design, weights = part.design, part.observations.mass
    codes = torch.from_numpy(design.codes) if design.levels else None
    values = None if design.values is None else torch.from_numpy(design.values)
    matrix = Matrix(torch.from_numpy(design.dense), codes, design.levels, values).compact()
    labels = torch.from_numpy(kept(part.labels.astype(float)))
    if weights is None:
        return Rows(matrix, labels)
    return Rows(matrix, labels, torch.from_numpy(kept(weights / weights.mean())))
