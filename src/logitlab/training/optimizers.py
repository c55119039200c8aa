"""Stock torch optimizers and schedulers, and the exact solver dressed as an optimizer."""

import inspect
import warnings
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer, lr_scheduler

from ..base.errors import LogitlabError, first_line
from ..config import schema
from ..solver.newton import Iterate


class Newton(Optimizer):
    """Each step is one iteration of the exact solver."""

    def __init__(self, weights: Tensor, iterates: Iterator[Iterate]) -> None:
        super().__init__([weights], {})
        self.iterates = iterates
        self.latest: Iterate | None = None
        self.finished = False

    def step(self, closure: Callable[[], Any] | None = None) -> None:  # type: ignore[override]
        if closure:
            closure()
        following = next(self.iterates, None)
        self.finished = following is None or following.converged
        if following:
            self.latest = following
            self.param_groups[0]["params"][0].data.copy_(following.weights)


def _build(rule: schema.Rule, home: Any, *arguments: Any, **more: Any) -> Any:
    name = str(rule.target).rpartition(".")[2]
    try:
        return getattr(home, name)(*arguments, **rule.options, **more)
    except Exception as error:
        group = type(rule).__name__.lower()
        raise LogitlabError(f"torch refuses the {group} {name}: {first_line(error)}") from None


def torch_optimizer(rule: schema.Optimizer, parameter: Tensor, rate: float) -> Optimizer:
    return _build(rule, torch.optim, [parameter], lr=rate)


class Schedule:
    """One trial's rate in each epoch. A stock scheduler steps an optimizer that trains nothing."""

    def __init__(self, rule: schema.Scheduler, rate: float) -> None:
        self.rates = [rate]
        self.decay = rule.options.get("decay", 0)
        self.scheduler = None
        if rule.target is None:
            if unknown := set(rule.options) - {"decay"}:
                raise LogitlabError(f"scheduler.{min(unknown)} needs a _target_ in torch.optim.")
            return
        idle = torch.optim.SGD([torch.zeros(1)], lr=rate)
        idle.step()
        self.scheduler = _build(rule, lr_scheduler, idle)
        reads_metrics = "metrics" in inspect.signature(self.scheduler.step).parameters
        if reads_metrics or idle.param_groups[0]["momentum"]:
            raise LogitlabError(
                f"{rule.target} reads a metric or changes momentum, and a schedule may only set "
                "the rate by epoch. Use trainer.patience, or set cycle_momentum: false."
            )
        self.rates = [self.scheduler.get_last_lr()[0]]

    def __call__(self, epoch: int) -> float:
        if self.scheduler is None:
            return self.rates[0] / (1 + self.decay * epoch)
        while len(self.rates) <= epoch:
            try:
                with warnings.catch_warnings(action="ignore"):
                    self.scheduler.step()
                self.rates.append(self.scheduler.get_last_lr()[0])
            except ValueError:  # a schedule of fixed length is over
                self.rates.append(self.rates[-1])
        return self.rates[epoch]


def schedule_for(config: schema.Config) -> Schedule:
    return _shared_schedule(
        config.scheduler.model_dump_json(by_alias=True), config.optimizer.lr or 0.0
    )


@lru_cache(maxsize=256)
def _shared_schedule(rule: str, rate: float) -> Schedule:
    return Schedule(schema.Scheduler.model_validate_json(rule), rate)


def check_rules(config: schema.Config) -> None:
    """Let torch check its own arguments."""
    schedule_for(config)
    if config.optimizer.lr is not None:
        torch_optimizer(config.optimizer, torch.zeros(1, 1), config.optimizer.lr)
