"""A tracked trial that has the user's code in its training: the plain module, seen from outside."""

import math
import random
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.loggers import Logger
from torch import Tensor
from torch.nn import functional

from ..base.arrays import Floats
from ..base.errors import LogitlabError
from ..base.types import CURVES
from ..config.own_code import maker
from ..config.schema import EFFORTS, SCORES, Config
from ..solver.rows import Rows
from .batches import epoch_seed
from .datamodule import DataModule
from .linear import linear_weights
from .losses import weighted_mean
from .module import LogisticModule
from .stopping import Stopping


class Plain(Callback):
    """Gives Stopping what a stack gives it, and seeds each epoch so that a resumed run repeats."""

    def __init__(self, config: Config, data: DataModule) -> None:
        self.configs: Sequence[Config] = [config]
        self.data, self.active = data, np.ones(1, bool)
        self.family = data.objective_of(config).family
        self.guess = math.log(self.family.classes)
        _seed_all(config.seed)
        self.module = _module_for(config, data)
        self._has_own_step = type(self.module).training_step is not LogisticModule.training_step

    def on_train_epoch_start(self, trainer: Trainer, *_: Any) -> None:
        _seed_all(epoch_seed(self.configs[0].seed + trainer.global_rank, trainer.current_epoch))
        self._rate, self._steps = math.nan, list[tuple[float, int]]()

    def on_train_batch_start(self, trainer: Trainer, _: Any, __: Any, position: int) -> None:
        if position == 0 and trainer.optimizers and not self.configs[0].optimizer.exact:
            self._rate = float(trainer.optimizers[0].param_groups[0].get("lr") or math.nan)

    def on_train_batch_end(
        self, trainer: Trainer, _: Any, output: Any, batch: Any, __: int
    ) -> None:
        if self.configs[0].has_own_objective and output and "loss" in output:
            value = float(output["loss"]) * trainer.accumulate_grad_batches  # Lightning divided it
            if trainer.current_epoch == 0 and not self._steps:  # a user's loss has its own scale
                self.guess = max(self.guess, abs(self._mean_over_processes(value)))
            self._steps.append((value, len(batch[1])))

    def measure(self) -> Floats:
        self._measured = weights = linear_weights(self.module, self.data).clone()
        values = np.full((len(CURVES), 1), np.nan)
        with torch.no_grad():
            values[:2, 0] = self._loss_and_accuracy(self.data.train_rows, weights)
            values[2] = values[0] + float(self.module.penalty())
            if self.data.val_rows:
                values[4:, 0] = self._loss_and_accuracy(self.data.val_rows, weights)
        if self._has_own_step and self._steps:  # only its steps know what it minimises
            returned, rows = zip(*self._steps)
            values[2] = self._mean_over_processes(float(np.average(returned, weights=rows)))
        values[3] = self._rate
        return values

    def has_moved(self) -> bool:
        """Since it was last measured."""
        return not torch.equal(linear_weights(self.module, self.data).cpu(), self._measured.cpu())

    def trial_weights(self, _: int) -> Floats:
        return linear_weights(self.module, self.data).cpu().numpy().copy()

    def _loss_and_accuracy(self, rows: Rows, weights: Tensor) -> Floats:
        totals, weights = np.zeros(2), weights.to(rows.labels.device)
        for chunk in rows.split(rows.chunk_rows(2 * len(weights))):
            outputs = chunk.matrix.times(weights)
            hits = chunk.weighted(self.family.hits(outputs, chunk.labels))
            logits = functional.pad(outputs.T, (self.family.classes - len(outputs), 0))
            loss = weighted_mean(
                self.module.loss, logits, chunk.labels.long(), chunk.sample_weights
            )
            totals += float(loss) * len(chunk), float(hits.sum())
        return totals / len(rows)

    def _mean_over_processes(self, value: float) -> float:
        own = torch.tensor(value, dtype=torch.float64, device=self.module.device)
        return float(self.module.trainer.strategy.reduce(own))


def _seed_all(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)  # `torch.manual_seed` is slow, and wakes CUDA
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed_all(seed)


def _module_for(config: Config, data: DataModule) -> LogisticModule:
    if config.model.target_ is None:
        return LogisticModule(config, data)
    make = maker(config.model, config.folder)
    if not (isinstance(make.func, type) and issubclass(make.func, LogisticModule)):
        raise LogitlabError(f"{config.model.target_} is not a subclass of logitlab.LogisticModule.")
    return make.func(config, data, *make.args, **make.keywords).double()


class CurveLogger(Logger):
    """Turns what the user's code logs into curves for MLflow, with each epoch's last value."""

    name, version = "", ""
    trainer: Trainer

    def __init__(self, stopping: Stopping, config: Config) -> None:
        super().__init__()
        self.stopping, self.folder = stopping, config.folder
        self.scores = {*SCORES, *EFFORTS.values(), *config.metrics, "model_accuracy", "threshold"}

    @property
    def save_dir(self) -> str:
        return self.folder

    def log_hyperparams(self, *_: Any, **__: Any) -> None:
        """The run has its params already."""

    def log_metrics(self, metrics: Mapping[str, Any], step: int | None = None) -> None:
        for name, value in metrics.items():
            if name not in (*CURVES, "epoch"):
                curve = self.stopping.logged.setdefault(self._stored_name(name), [])
                curve += [math.nan] * (self.trainer.current_epoch + 1 - len(curve))
                curve[-1] = float(value)

    def _stored_name(self, name: str) -> str:
        """One that MLflow takes, and that cannot pass for a score of the saved model."""
        parts = [re.sub(r"[^\w -]", "_", part) for part in name[:200].split("/") if part]
        return "/".join(parts) + ("_by_epoch" if parts[-1] in self.scores else "")
