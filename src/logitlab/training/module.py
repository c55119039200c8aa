"""Logistic regression as a LightningModule. This is the definition; stack.py only speeds it up."""

import math
from typing import Any

import torch
from lightning.pytorch import LightningModule
from torch import Tensor
from torch.nn import functional

from ..base.types import Tree
from ..config.schema import Config
from ..model.predictor import Predictor
from .datamodule import DataModule
from .losses import RunningMeans, criterion_for, weighted_mean
from .optimizers import optimization_for
from .saved import hyperparameters, restored

type Batch = tuple[Tensor, ...]  # features and labels, and any sample weights
_LOGGED_TOGETHER = 16  # minibatches


class LogisticModule(LightningModule):
    """Minimises the mean loss + l2/2 |w|^2 + l1 |w|_1. A subclass may override any method."""

    def __init__(self, config: Config | Tree, data: DataModule | None = None) -> None:
        super().__init__()
        self.config, self.data = restored(config, data)
        self.save_hyperparameters(hyperparameters(self.config, self.data))
        objective = self.data.objective_of(self.config)
        self.l2, self.l1 = objective.l2, objective.l1
        self.penalty_scales: Tensor | None  # under features=auto, each term has its own
        self.register_buffer("penalty_scales", objective.scales, persistent=False)
        self.criterion = criterion_for(self.config)
        # A row for each class, or for the event alone. The first column holds the intercepts.
        shape = objective.family.outputs, self.data.fold.encoder.width
        self.weights = torch.nn.Parameter(torch.zeros(shape, dtype=torch.float64))
        self._train_scores = RunningMeans()

    def forward(self, features: Tensor) -> Tensor:
        """rows x features -> logits, rows x classes"""
        logits = functional.linear(features, self.weights[:, 1:], self.weights[:, 0])
        # A softmax of (0, z) is the sigmoid of z.
        return functional.pad(logits, (1, 0)) if len(self.weights) == 1 else logits

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        return self.criterion(logits, labels)

    def penalty(self) -> Tensor:
        scales = self.penalty_scales
        slopes = (self.weights if scales is None else self.weights * scales)[:, 1:]
        ridge = self.l2 / 2 * slopes.square().sum()
        return ridge + self.l1 * slopes.abs().sum() if self.l1 else ridge

    def training_step(self, batch: Batch, batch_idx: int = 0) -> Tensor:
        scores = self._scores(*batch)
        scores["objective"] = scores["loss"] + self.penalty()
        self._train_scores.add(scores, len(batch[1]))
        # `self.log` costs as much as a small minibatch, so it is given the mean of several.
        if batch_idx % _LOGGED_TOGETHER == 0 or self.trainer.is_last_batch:
            self._log("train", *self._train_scores.take())
        return scores["objective"]

    def validation_step(self, batch: Batch, batch_idx: int = 0) -> None:
        self._log("val", self._scores(*batch), len(batch[1]))

    def test_step(self, batch: Batch, batch_idx: int = 0) -> None:
        self._log("test", self._scores(*batch), len(batch[1]))

    def predict_step(self, batch: Batch, batch_idx: int = 0) -> Tensor:
        return self(batch[0]).softmax(dim=1)

    def configure_optimizers(self) -> Any:
        return optimization_for(self, self.config, self.data)

    def lr_scheduler_step(self, scheduler: Any, metric: Any) -> None:
        """A schedule of fixed length holds its last rate, where torch would raise an error."""
        if getattr(scheduler, "last_epoch", 0) < getattr(scheduler, "total_steps", math.inf):
            super().lr_scheduler_step(scheduler, metric)

    def predictor(self) -> Predictor:
        """The model as it stands, finished as `logitlab.train` would finish it."""
        from .fit import finished_model

        return Predictor(finished_model(self, self.config, self.data))

    def _scores(
        self, features: Tensor, labels: Tensor, sample_weights: Tensor | None = None
    ) -> dict[str, Tensor]:
        logits = self(features)
        loss = weighted_mean(self.loss, logits, labels, sample_weights)
        hits = (logits.argmax(dim=1) == labels).to(logits.dtype)
        accuracy = (hits if sample_weights is None else hits * sample_weights).mean()
        return {"loss": loss, "accuracy": accuracy}

    def _log(self, split: str, scores: dict[str, Tensor], rows: int) -> None:
        named = {f"{split}/{name}": value for name, value in scores.items()}
        self.log_dict(named, on_step=False, on_epoch=True, batch_size=rows, sync_dist=True)
