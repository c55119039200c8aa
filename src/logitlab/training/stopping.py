"""Deciding, trial by trial, when to stop and which epoch to keep."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from lightning.pytorch import Callback, Trainer

from ..base.arrays import Floats
from ..base.types import Curves
from .stack import CURVES, Stack
from .values import CONVERGED_GAP, OnEpoch

AUTO_EPOCHS = 2_000
_PRECISE_EPOCHS = 300
_STALLED_EPOCHS = 100
_OBJECTIVE, _VAL_LOSS = CURVES.index("train/objective"), CURVES.index("val/loss")


class Stopping(Callback):
    """`optima` are the exact objectives. `epochs` replaces the configs' own stopping rules."""

    def __init__(
        self,
        module: Stack,
        optima: Sequence[float],
        epochs: Sequence[int | None],
        on_epoch: OnEpoch | None,
    ) -> None:
        self.module, self.on_epoch = module, on_epoch
        settings = [config.trainer for config in module.configs]
        wanted = [fixed or setting.max_epochs for fixed, setting in zip(epochs, settings)]
        self.auto = np.array([count == "auto" and not module.rule.exact for count in wanted])
        self.limits = np.array([AUTO_EPOCHS if count == "auto" else count for count in wanted])
        self.total = None if "auto" in wanted else int(self.limits.max())
        self.patience = np.array(
            [(not fixed and setting.patience) or np.inf for fixed, setting in zip(epochs, settings)]
        )
        self.patient = np.isfinite(self.patience)
        self.optima = np.array(optima)
        self.guess = math.log(module.family.classes)  # the loss of the zero weights

        count = len(settings)
        self.best = np.full(count, np.inf)  # validation loss with patience, else the objective
        self.best_epoch = np.zeros(count, int)
        self.last_epoch = np.zeros(count, int)
        self.kept: dict[int, tuple[int, Floats]] = {}  # an epoch and its weights, for each trial

    def on_train_epoch_end(self, trainer: Trainer, *_: Any) -> None:
        module = self.module
        epoch, values = len(module.history), module.history[-1]
        objective = values[_OBJECTIVE]
        watched = np.where(self.patient, values[_VAL_LOSS], objective)
        improved = module.active & (watched < self.best)
        self.best[improved], self.best_epoch[improved] = watched[improved], epoch
        waited = epoch - self.best_epoch
        # The last digit of the gap is worth a few hundred epochs, and no more.
        close = objective - self.optima <= CONVERGED_GAP / (10 if epoch < _PRECISE_EPOCHS else 1)
        stalled = (waited >= _STALLED_EPOCHS) & ~self.patient
        stops = module.active & (
            (epoch >= self.limits)
            | ~(objective < 1e6)
            | (waited >= self.patience)
            | (self.auto & (close | stalled))
            | trainer.should_stop
        )
        self.last_epoch[module.active] = epoch
        # A run of a fixed length keeps its last epoch; any other keeps its best.
        for trial in np.flatnonzero(np.where(self.patient | self.auto, improved, stops)).tolist():
            self.kept[trial] = epoch, module.trial_weights(trial)
        module.active &= ~stops
        trainer.should_stop = not module.active.any()
        if self.on_epoch:
            self.on_epoch(epoch, self.total)

    def curves(self, trial: int) -> Curves:
        rows = np.array(
            [values[:, trial] for values in self.module.history[: self.last_epoch[trial]]]
        )
        return {
            name: values[np.isfinite(values)].tolist()
            for name, values in zip(CURVES, rows.T)
            if np.isfinite(values).any()
        }
