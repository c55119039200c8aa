"""The LightningModule for a user's own Trainer."""

from collections.abc import Sequence
from typing import Any

from ..base.errors import LogitlabError
from ..config.schema import Config
from ..model.predictor import Predictor
from ..solver.objective import loss_and_accuracy
from .coefficients import coefficient_map
from .datamodule import Block, DataModule
from .finalize import finalize
from .fit import cross_validate
from .redundancy import find_redundancy
from .stack import CURVES, Stack
from .values import FitFailure


class LogisticModule(Stack):
    """One config's logistic regression. It logs its losses and accuracies after each epoch."""

    def __init__(self, config: Config, data: DataModule) -> None:
        if not isinstance(config, Config):
            raise LogitlabError(
                "LogisticModule takes one config, from logitlab.compose. To train several, "
                "call logitlab.train with multirun=True."
            )
        super().__init__([config], data)

    def training_step(self, block: Block) -> None:
        super().training_step(block)
        self._log_epoch(CURVES[:3], self.history[-1])

    def validation_step(self, block: Block) -> None:
        values = loss_and_accuracy(self.family, block.rows, self.weights.data)
        self._log_epoch(("val/loss", "val/accuracy"), values)

    def test_step(self, block: Block) -> None:
        values = loss_and_accuracy(self.family, block.rows, self.weights.data)
        self._log_epoch(("test/loss", "test/accuracy"), values)

    def _log_epoch(self, names: Sequence[str], values: Any) -> None:
        logged = {name: float(value[0]) for name, value in zip(names, values)}
        self.log_dict(logged, on_step=False, on_epoch=True, batch_size=1)

    def predictor(self) -> Predictor:
        """The model as it stands, finished as `logitlab.train` would finish it.

        To tune a threshold under `split.folds`, this trains the folds.
        """
        (config,), problem = self.configs, self.data.problem
        folds = cross_validate([config], problem)[0] if config.threshold_rule else []
        if isinstance(folds, FitFailure):
            raise LogitlabError(folds.reason)
        coefficients = coefficient_map(problem.final.encoder)
        redundancy = find_redundancy(self.data.objective_of(config), coefficients)
        return Predictor(finalize(self.trial_weights(0), config, problem, redundancy, folds))
