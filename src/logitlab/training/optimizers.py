"""Optimizers and schedulers from a config, and the exact solver dressed as an optimizer."""

import inspect
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

import torch
from lightning.pytorch import LightningModule
from torch import Tensor
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR

from ..base.errors import LogitlabError, first_line
from ..config import schema
from ..config.own_code import maker, own_code
from ..solver.exact import iterate
from ..solver.newton import Iterate
from ..solver.objective import Objective
from .datamodule import DataModule


class Newton(Optimizer):
    """Each step is one iteration of the exact solver, on all rows. The last stops the Trainer."""

    def __init__(self, module: Any, objective: Objective, start: Tensor | None = None) -> None:
        super().__init__([module.weights], {"lr": 1.0})
        self.module = module
        self.iterates: Iterator[Iterate] = iterate(objective, start)
        self.latest: Iterate | None = None

    def step(self, closure: Callable[[], Any] | None = None) -> None:  # type: ignore[override]
        if closure:
            closure()
        following = next(self.iterates, None)
        self.module.trainer.should_stop |= following is None or following.converged
        if following:
            self.latest = following
            self.module.weights.data.copy_(following.weights)


def optimization_for(module: LightningModule, config: schema.Config, data: DataModule) -> Any:
    """What `configure_optimizers` returns."""
    if config.optimizer.exact:
        return Newton(module, data.objective_of(config))
    rule = config.scheduler
    with own_code(config):
        optimizer = make_optimizer(config.optimizer, module.parameters(), config.optimizer.lr)
        length = (
            {"total_steps": module.trainer.estimated_stepping_batches} if rule.lacks_length else {}
        )
        scheduler = _make_scheduler(rule, optimizer, **length)
    if scheduler is None:
        return optimizer
    schedule = {"scheduler": scheduler, "interval": "step" if rule.by_minibatch else "epoch"}
    if "metrics" in inspect.signature(scheduler.step).parameters or rule.monitor:
        monitor = rule.monitor or "val/loss"
        if not data.val_rows:  # as in the final fit after folds
            monitor = monitor.replace("val/", "train/")
        schedule |= {"reduce_on_plateau": True, "monitor": monitor}
    return {"optimizer": optimizer, "lr_scheduler": schedule}


def make_optimizer(rule: schema.Optimizer, weights: Iterable[Tensor], rate: float | None) -> Any:
    return _build(rule, list(weights), **({} if rate is None else {"lr": rate}))


def _make_scheduler(rule: schema.Scheduler, optimizer: Optimizer, **more: Any) -> Any:
    if rule.target_:
        return _build(rule, optimizer, **more)
    decay = rule.arguments.get("decay")
    return LambdaLR(optimizer, partial(_inverse_time, decay)) if decay else None


def _inverse_time(decay: float, epoch: int) -> float:
    return 1 / (1 + decay * epoch)


def _build(rule: schema.Rule, first: Any, **more: Any) -> Any:
    make = maker(rule)
    try:
        return make.func(first, *make.args, **make.keywords, **more)
    except Exception as error:
        if not rule.is_from_torch_optim:
            raise
        group, name = type(rule).__name__.lower(), str(rule.target_).rpartition(".")[2]
        raise LogitlabError(f"torch refuses the {group} {name}: {first_line(error)}") from None


class Schedule:
    """A stacked trial's rate in each epoch. Its scheduler steps an idle optimizer."""

    def __init__(self, rule: schema.Scheduler, rate: float) -> None:
        self.idle = torch.optim.SGD([torch.zeros(1)], lr=rate)
        self.idle.step()
        self.scheduler = _make_scheduler(rule, self.idle)
        self.rates = [self.idle.param_groups[0]["lr"]]

    def __call__(self, epoch: int) -> float:
        if self.scheduler is None:
            return self.rates[0]
        while len(self.rates) <= epoch:
            # A ValueError says that a schedule of fixed length is over.
            with warnings.catch_warnings(action="ignore"), suppress(ValueError):
                self.scheduler.step()
            self.rates.append(self.idle.param_groups[0]["lr"])
        return self.rates[epoch]


def schedule_for(config: schema.Config) -> Schedule:
    return _shared_schedule(
        config.scheduler.model_dump_json(by_alias=True), config.optimizer.lr or 0.0
    )


@lru_cache(maxsize=256)
def _shared_schedule(rule: str, rate: float) -> Schedule:
    return Schedule(schema.Scheduler.model_validate_json(rule), rate)


def check_rules(config: schema.Config) -> None:
    """Let torch check the arguments of its own classes."""
    if config.scheduler.only_sets_rate_by_epoch:
        schedule_for(config)
    if config.optimizer.is_from_torch_optim:
        make_optimizer(config.optimizer, [torch.zeros(1, 1)], config.optimizer.lr)
