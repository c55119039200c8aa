"""The LightningModule: a stack of logistic regressions that share their rows and batches."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from lightning.pytorch import LightningModule
from torch import Tensor

from ..config.schema import Config
from ..data.datamodule import Block, DataModule
from ..predictor import Predictor
from ..scoring.encoder import Floats
from .fitted import make_model
from .newton import MAX_ITERATIONS, TOLERANCE, iterate
from .objective import Objective, family_for, loss_and_accuracy, penalty_for, summed_gradient
from .optimizers import Newton, schedule_for, torch_optimizer
from .rows import Rows

CURVES = ("train/loss", "train/accuracy", "train/objective", "lr", "val/loss", "val/accuracy")


class LogisticModule(LightningModule):
    """Takes one config, or several that differ only in rate, penalty and schedule.

    A Trainer step costs far more than a minibatch's arithmetic, so one step is a whole epoch.
    """

    def __init__(
        self,
        config: Config | Sequence[Config],
        data: DataModule,
        start: Tensor | None = None,
        logs: bool = True,
    ) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.configs = [config] if isinstance(config, Config) else list(config)
        self.data, self.start, self.logs = data, start, logs
        self.rule = self.configs[0].optimizer
        self.family = family_for(self.configs[0].model.kind, len(data.fold.classes))
        self.strengths = [(c.model.ridge(len(data.fold.train)), c.model.l1) for c in self.configs]
        self.schedules = [schedule_for(config) for config in self.configs]
        shape = (len(self.configs) * self.family.outputs, data.fold.encoder.width)
        self.weights = torch.nn.Parameter(torch.zeros(shape, dtype=torch.float64))
        self.active = np.ones(len(self.configs), bool)  # a trial that has stopped gets the rate 0
        self.history: list[Floats] = []  # for each epoch, CURVES x trials

    def configure_optimizers(self) -> torch.optim.Optimizer:
        self.data.move_to(self.device)
        self.penalty = penalty_for(self.strengths, self.family, self.data.train_rows.matrix)
        if self.rule.exact:
            objective = Objective(self.family, self.data.train_rows, *self.strengths[0])
            return Newton(self.weights, iterate(objective, self.start, TOLERANCE, MAX_ITERATIONS))
        # For a stack, the optimizer steps a zeroed buffer at the rate 1, which each trial scales.
        self.stepped = torch.zeros_like(self.weights) if self.rule.stackable else self.weights.data
        return torch_optimizer(self.rule, self.stepped, 1.0)

    def training_step(self, block: Block) -> None:
        optimizer: Any = self.optimizers()
        rates = np.array([rate(self.current_epoch) for rate in self.schedules]) * self.active
        with torch.no_grad():
            if self.rule.exact:
                optimizer.step()
                self.trainer.should_stop |= optimizer.optimizer.finished
            elif self.rule.stackable:
                self._step_stack(block, optimizer, rates)
            else:
                self._step_alone(block, optimizer, rates[0])
            self.history.append(self._measure(block.rows, rates))
        self._log_first_trial(CURVES[:3], self.history[-1])

    def _step_stack(self, block: Block, wrapper: Any, rates: Floats) -> None:
        weights, stepped = self.weights.data, self.stepped
        scale = torch.from_numpy(rates.repeat(self.family.outputs)[:, None]).to(self.device)
        is_plain = self.rule.target == "torch.optim.SGD" and not any(self.rule.options.values())
        # Lightning's wrapper counts global_step, which checkpoints need, but it is slow.
        optimizer = wrapper
        for batch in block.minibatches(self.current_epoch):
            gradient = self._gradient(batch, weights)
            if is_plain and optimizer is not wrapper:
                weights.addcmul_(gradient, scale, value=-1)
                continue
            stepped.zero_().grad = gradient
            optimizer.step()
            weights.addcmul_(stepped, scale)
            optimizer = wrapper.optimizer

    def _step_alone(self, block: Block, wrapper: Any, rate: float) -> None:
        def closure(batch: Rows) -> Tensor:
            with torch.no_grad():
                self.stepped.grad = self._gradient(batch, self.stepped)
                loss = loss_and_accuracy(self.family, batch, self.stepped)[0]
                return (loss + self.penalty.value(self.stepped))[0]

        wrapper.optimizer.param_groups[0]["lr"] = float(rate)
        for batch in block.minibatches(self.current_epoch):
            wrapper.step(partial(closure, batch))

    def _gradient(self, batch: Rows, weights: Tensor) -> Tensor:
        """With L1 as a subgradient."""
        gradient = batch.total(partial(summed_gradient, self.family, weights), weights.shape[0])
        gradient.div_(len(batch)).addcmul_(self.penalty.l2, weights)
        return (
            gradient.addcmul_(self.penalty.l1, weights.sign()) if self.penalty.has_l1 else gradient
        )

    def _measure(self, train: Rows, rates: Floats) -> Floats:
        weights = self.weights.data
        values = np.full((len(CURVES), len(rates)), np.nan)
        values[:2] = loss_and_accuracy(self.family, train, weights).cpu().numpy()
        values[2] = values[0] + self.penalty.value(weights).cpu().numpy()
        if not self.rule.exact:
            values[3] = rates
        if self.data.val_rows:
            values[4:] = loss_and_accuracy(self.family, self.data.val_rows, weights).cpu().numpy()
        return values

    def validation_step(self, block: Block) -> None:
        values = loss_and_accuracy(self.family, block.rows, self.weights.data)
        self._log_first_trial(("val/loss", "val/accuracy"), values)

    def test_step(self, block: Block) -> None:
        values = loss_and_accuracy(self.family, block.rows, self.weights.data)
        self._log_first_trial(("test/loss", "test/accuracy"), values)

    def _log_first_trial(self, names: Sequence[str], values: Any) -> None:
        if self.logs:
            logged = {name: float(value[0]) for name, value in zip(names, values)}
            self.log_dict(logged, on_step=False, on_epoch=True, batch_size=1)

    def trial_weights(self, trial: int) -> Floats:
        outputs = self.family.outputs
        return self.weights.data[trial * outputs : (trial + 1) * outputs].cpu().numpy().copy()

    def predictor(self, trial: int = 0) -> Predictor:
        """The model as it stands, ready to score raw rows or to be saved."""
        config, facts = self.configs[trial], self.data.problem.facts
        return Predictor(make_model(self.trial_weights(trial), config, self.data.fold, facts))
