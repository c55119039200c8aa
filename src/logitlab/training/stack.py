"""A stack: logistic regressions that share their rows and batches, in one LightningModule."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from lightning.pytorch import LightningModule
from torch import Tensor

from ..base.arrays import Floats
from ..base.types import CURVES
from ..config.schema import Config
from ..solver.objective import (
    loss_and_accuracy,
    penalty_for,
    summed_gradient,
)
from ..solver.rows import Rows
from .batches import minibatches
from .datamodule import DataModule
from .optimizers import Newton, make_optimizer, schedule_for


class Stack(LightningModule):
    """Takes stock configs with one `stack_key`, and trains each as LogisticModule would.

    A Trainer step costs far more than a minibatch's arithmetic, so one step is a whole epoch.
    """

    def __init__(
        self, configs: Sequence[Config], data: DataModule, start: Tensor | None = None
    ) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.configs, self.data, self.start = configs, data, start
        self.rule = configs[0].optimizer
        if self.rule.exact and len(configs) > 1:
            raise ValueError("the exact solver takes one trial at a time")
        self.family = data.objective_of(configs[0]).family
        self.schedules = [schedule_for(config) for config in configs]
        shape = (len(configs) * self.family.outputs, data.fold.encoder.width)
        self.weights = torch.nn.Parameter(torch.zeros(shape, dtype=torch.float64))
        self.active = np.ones(len(configs), bool)  # a trial that has stopped gets the rate 0
        self.guess = math.log(self.family.classes)

    def train_dataloader(self) -> range:
        return range(1)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        self.data.move_to(self.device)
        objectives = [self.data.objective_of(config) for config in self.configs]
        self.penalty = penalty_for(objectives)
        if self.rule.exact:
            self.newton = Newton(self, objectives[0], self.start)
            return self.newton
        # For a stack, the optimizer steps a zeroed buffer at the rate 1, which each trial scales.
        self.stepped = torch.zeros_like(self.weights) if self.rule.stackable else self.weights.data
        return make_optimizer(self.rule, [self.stepped], 1.0)

    def training_step(self, _: int) -> None:
        optimizer: Any = self.optimizers()
        self.rates = np.array([rate(self.current_epoch) for rate in self.schedules]) * self.active
        with torch.no_grad():
            if self.rule.exact:
                optimizer.step()
            elif self.rule.stackable:
                self._step_stack(optimizer, self.rates)
            else:
                self._step_alone(optimizer, self.rates[0])

    def _step_stack(self, wrapper: Any, rates: Floats) -> None:
        weights, stepped = self.weights.data, self.stepped
        scale = torch.from_numpy(rates.repeat(self.family.outputs)[:, None]).to(self.device)
        is_plain = self.rule.target_ == "torch.optim.SGD" and not any(self.rule.arguments.values())
        # Lightning's wrapper counts global_step, which checkpoints need, but it is slow.
        optimizer = wrapper
        for batch in minibatches(self.data.train_rows, self.configs[0], self.current_epoch):
            gradient = self._gradient(batch, weights)
            if is_plain and optimizer is not wrapper:
                weights.addcmul_(gradient, scale, value=-1)
                continue
            stepped.zero_().grad = gradient
            optimizer.step()
            weights.addcmul_(stepped, scale)
            optimizer = wrapper.optimizer

    def _step_alone(self, wrapper: Any, rate: float) -> None:
        def closure(batch: Rows) -> Tensor:
            with torch.no_grad():
                self.stepped.grad = self._gradient(batch, self.stepped)
                loss = loss_and_accuracy(self.family, batch, self.stepped)[0]
                return (loss + self.penalty.value(self.stepped))[0]

        wrapper.optimizer.param_groups[0]["lr"] = float(rate)
        for batch in minibatches(self.data.train_rows, self.configs[0], self.current_epoch):
            wrapper.step(partial(closure, batch))

    def _gradient(self, batch: Rows, weights: Tensor) -> Tensor:
        """With L1 as a subgradient."""
        gradient = batch.total(partial(summed_gradient, self.family, weights), weights.shape[0])
        gradient.div_(len(batch)).addcmul_(self.penalty.l2, weights)
        return (
            gradient.addcmul_(self.penalty.l1, weights.sign()) if self.penalty.has_l1 else gradient
        )

    def measure(self) -> Floats:
        weights, train, rates = self.weights.data, self.data.train_rows, self.rates
        values = np.full((len(CURVES), len(rates)), np.nan)
        values[:2] = loss_and_accuracy(self.family, train, weights).cpu().numpy()
        values[2] = values[0] + self.penalty.value(weights).cpu().numpy()
        if not self.rule.exact:
            values[3] = rates
        elif self.configs[0].model.firth and self.newton.latest:
            values[2] = self.newton.latest.value
        if self.data.val_rows:
            values[4:] = loss_and_accuracy(self.family, self.data.val_rows, weights).cpu().numpy()
        return values

    def trial_weights(self, trial: int) -> Floats:
        outputs = self.family.outputs
        return self.weights.data[trial * outputs : (trial + 1) * outputs].cpu().numpy().copy()
