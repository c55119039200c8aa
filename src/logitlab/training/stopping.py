"""Measuring each epoch, and deciding, trial by trial, when to stop and which epoch to keep."""

import time
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
import torch
from lightning.pytorch import Callback, Trainer

from ..base.arrays import Floats, Mask
from ..base.types import CONVERGED_GAP, CURVES, Curves, Tree
from ..config.schema import Config
from .values import HOPELESS, SETTLED_EPOCHS, has_settled

AUTO_EPOCHS = 2_000
_PRECISE_EPOCHS = 300
_STALLED_EPOCHS = 100
_OBJECTIVE, _VAL_LOSS = CURVES.index("train/objective"), CURVES.index("val/loss")
_ARRAYS = ("best", "best_epoch", "last_epoch", "seconds", "would_go_on")


class Learner(Protocol):
    """A stack, or the plain module seen as a stack of one."""

    configs: Sequence[Config]
    active: Mask
    guess: float  # the loss of the zero weights

    def measure(self) -> Floats:
        """CURVES x trials"""

    def trial_weights(self, trial: int) -> Floats: ...


class Stopping(Callback):
    """`optima` are the exact objectives, or NaN. `epochs` replaces the configs' own rules."""

    def __init__(
        self, learner: Learner, optima: Sequence[float], epochs: Sequence[int | None]
    ) -> None:
        self.learner, first = learner, learner.configs[0]
        settings = [config.trainer for config in learner.configs]
        wanted = [fixed or setting.max_epochs for fixed, setting in zip(epochs, settings)]
        self.auto = np.array([count == "auto" and not first.optimizer.exact for count in wanted])
        self.limits = np.array([AUTO_EPOCHS if count == "auto" else count for count in wanted])
        self.total = None if "auto" in wanted else int(self.limits.max())
        self.patience = np.array(
            [(not fixed and setting.patience) or np.inf for fixed, setting in zip(epochs, settings)]
        )
        self.patient = np.isfinite(self.patience)
        self.optima, self.has_optimum = np.array(optima), not first.has_own_objective
        # Any other keeps its last epoch.
        self.keeps_best = self.patient | (self.auto & self.has_optimum)

        count = len(settings)
        self.history: list[Floats] = []  # for each epoch, CURVES x trials
        self.logged: Curves = {}  # by the user's code
        self.best = np.full(count, np.inf)  # validation loss with patience, else the objective
        self.best_epoch = np.zeros(count, int)
        self.last_epoch = np.zeros(count, int)
        self.kept: dict[int, tuple[int, Floats]] = {}  # an epoch and its weights, for each trial
        self.would_go_on = np.ones(count, bool)  # by its own rule
        self.began, self.seconds = time.time(), np.zeros(count)

    def on_train_epoch_end(self, trainer: Trainer, *_: Any) -> None:
        learner = self.learner
        self.history.append(values := learner.measure())
        epoch, objective = len(self.history), values[_OBJECTIVE]
        watched = np.where(self.patient, values[_VAL_LOSS], objective)
        improved = learner.active & (watched < self.best)
        self.best[improved], self.best_epoch[improved] = watched[improved], epoch
        waited = epoch - self.best_epoch
        stalled = (waited >= _STALLED_EPOCHS) & ~self.patient
        is_done = (waited >= self.patience) | (self.auto & (self._is_close(objective) | stalled))
        self.would_go_on = ~is_done & (epoch < self.limits)
        is_done |= trainer.should_stop
        if epoch < (trainer.min_epochs or 0) or trainer.global_step < (trainer.min_steps or 0):
            is_done[:] = False
        is_lost = ~(np.abs(objective) < 1e6 * max(1, learner.guess))
        stops = learner.active & (is_done | is_lost | (epoch >= self.limits))
        self.last_epoch[learner.active] = epoch
        self.seconds[learner.active] = time.time() - self.began
        for trial in np.flatnonzero(np.where(self.keeps_best, improved, stops)).tolist():
            self.kept[trial] = epoch, learner.trial_weights(trial)
        learner.active &= ~stops
        trainer.should_stop = not learner.active.any()

    def keep_last(self) -> None:
        """Of a single trial, whose weights as they stand are to be its model."""
        self.history[-1] = self.learner.measure()
        self.kept[0] = len(self.history), self.learner.trial_weights(0)

    def _is_close(self, objective: Floats) -> Mask | bool:
        if not self.has_optimum:
            return has_settled([row[_OBJECTIVE, 0] for row in self.history[-SETTLED_EPOCHS:]])
        # The last digit of the gap is worth a few hundred epochs, and no more.
        gap = CONVERGED_GAP / (10 if len(self.history) < _PRECISE_EPOCHS else 1)
        return objective - self.optima <= gap

    def is_hopeless(self, objective: float) -> bool:
        """The logistic loss grows only linearly, so a run can be hopeless and still finite."""
        return not objective < HOPELESS * self.learner.guess

    def curves(self, trial: int, after_epoch: int = 0) -> Curves:
        epochs = self.history[after_epoch : self.last_epoch[trial]]
        rows = np.array([values[:, trial] for values in epochs])
        return {
            name: values[np.isfinite(values)].tolist()
            for name, values in zip(CURVES, rows.T)
            if np.isfinite(values).any()
        }

    def progress(self) -> Tree:
        """All that it has seen, in types that `torch.load` takes without running code."""
        return {
            **{name: torch.from_numpy(getattr(self, name)) for name in _ARRAYS},
            "history": torch.from_numpy(np.array(self.history)),
            "kept": {trial: (at, torch.from_numpy(w)) for trial, (at, w) in self.kept.items()},
            "logged": self.logged,
            "guess": self.learner.guess,
        }

    def restore(self, progress: Tree) -> None:
        for name in _ARRAYS:
            setattr(self, name, progress[name].numpy())
        self.history, self.logged = list(progress["history"].numpy()), progress["logged"]
        self.kept = {trial: (at, w.numpy()) for trial, (at, w) in progress["kept"].items()}
        self.learner.guess = progress["guess"]
        self.began -= self.seconds.max()
