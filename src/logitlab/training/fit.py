"""Fitting a stack of trials on one fold, through a Lightning Trainer."""

import logging
import signal
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from lightning.fabric.plugins.environments.lightning import LightningEnvironment
from lightning.pytorch import Trainer

from ..config.schema import Config
from ..data.datamodule import DataModule
from ..data.problem import Fold, Problem
from ..errors import Interrupted
from ..scoring.encoder import Floats
from .devices import choose_device
from .module import LogisticModule
from .newton import Iterate, solve
from .objective import Objective, family_for
from .stopping import OnEpoch, Stopping

_REMEMBERED_WEIGHTS = 5_000_000


@dataclass
class Optimum:
    """The exact solution of one trial's problem; trials with equal penalties share it."""

    objective: Objective
    weights: torch.Tensor
    value: float
    converged: bool
    inference: Any = None  # filled in by the first evaluation that needs it


@dataclass(frozen=True)
class Fit:
    curves: dict[str, list[float]]
    weights: Floats | None  # None if it diverged
    epoch: int  # that the weights are from
    optimum: Optimum


def fit_stack(
    configs: Sequence[Config],
    problem: Problem,
    fold: Fold,
    epochs: Sequence[int | None],
    on_epoch: OnEpoch | None = None,
) -> list[Fit]:
    first = configs[0]
    family = family_for(first.model.kind, len(fold.classes))
    data = DataModule(first, problem, fold)
    work = len(fold.fitted) * data.train_rows.matrix.row_cells * family.outputs * len(configs)
    device = choose_device(first.trainer.accelerator, work)
    data.move_to(device)
    if len(fold.shared) * fold.encoder.width * family.outputs > _REMEMBERED_WEIGHTS:
        fold.shared.clear()

    objectives = [
        Objective(family, data.train_rows, config.model.ridge(len(fold.train)), config.model.l1)
        for config in configs
    ]
    if first.optimizer.exact:
        return _fit_exactly(configs, data, objectives, on_epoch)
    optima, start = {}, None
    for trial in _path(objectives):
        optima[trial] = _optimum(fold, objectives[trial], start)
        start = optima[trial].weights
    trials = range(len(configs))
    module = LogisticModule(configs, data, logs=False)
    stopping = _run(Stopping(module, [optima[trial].value for trial in trials], epochs, on_epoch))
    return [_fit_of(stopping, trial, optima[trial]) for trial in trials]


def _fit_exactly(
    configs: Sequence[Config],
    data: DataModule,
    objectives: list[Objective],
    on_epoch: OnEpoch | None,
) -> list[Fit]:
    fits, start = {}, None
    for trial in _path(objectives):
        # A run that is cut short must not depend on where its neighbour ended.
        is_cut = configs[trial].trainer.max_epochs != "auto"
        module = LogisticModule(configs[trial], data, None if is_cut else start, logs=False)
        stopping = _run(Stopping(module, [0], [None], on_epoch))
        found: Iterate = module.trainer.optimizers[0].latest  # type: ignore[attr-defined]
        optimum = _optimum(data.fold, objectives[trial], found.weights, None if is_cut else found)
        fits[trial], start = _fit_of(stopping, 0, optimum), optimum.weights
    return [fits[trial] for trial in range(len(configs))]


def _path(objectives: list[Objective]) -> list[int]:
    """From the strongest penalty to the weakest, so that each solution can start the next."""
    return sorted(range(len(objectives)), key=lambda n: (-objectives[n].l1, -objectives[n].l2))


def _optimum(
    fold: Fold, objective: Objective, start: torch.Tensor | None, found: Iterate | None = None
) -> Optimum:
    key = (objective.family, objective.rows.labels.device, objective.l2, objective.l1)
    if key not in fold.shared:
        found = found or solve(objective, start)
        fold.shared[key] = Optimum(objective, found.weights, found.value, found.converged)
    return fold.shared[key]


def _fit_of(stopping: Stopping, trial: int, optimum: Optimum) -> Fit:
    curves = stopping.curves(trial)
    epoch, weights = stopping.kept.get(trial, (0, None))
    objectives = curves.get("train/objective", [])
    # The logistic loss grows only linearly, so a run can be hopeless and still finite.
    sound = (
        0 < epoch <= len(objectives) == stopping.last_epoch[trial]
        and max(objectives[epoch - 1], objectives[-1] / 1e3) < 20 * stopping.guess
    )
    return Fit(curves, weights if sound else None, epoch, optimum)


def _run(stopping: Stopping) -> Stopping:
    module = stopping.module
    interrupt_handler = signal.getsignal(signal.SIGINT)
    try:
        with _quiet_lightning():
            trainer = Trainer(
                accelerator=module.data.train_rows.labels.device.type,
                devices=1,
                max_epochs=int(stopping.limits.max()),
                callbacks=[stopping],
                limit_val_batches=0,  # the module measures the validation rows itself
                barebones=True,
                plugins=[LightningEnvironment()],  # never join a SLURM job that we happen to be in
            )
            trainer.fit(module, module.data)
    except (KeyboardInterrupt, SystemExit):  # Lightning turns both signals into SystemExit
        if interrupt_handler and signal.getsignal(signal.SIGINT) is not interrupt_handler:
            signal.signal(signal.SIGINT, interrupt_handler)
        raise Interrupted(stopping.curves(0)) from None
    return stopping


@contextmanager
def _quiet_lightning() -> Iterator[None]:
    """Lightning's banners, tips and warnings concern deep networks."""
    loggers = [logging.getLogger(f"lightning.{name}") for name in ("pytorch", "fabric")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        for logger, level in zip(loggers, levels):
            logger.setLevel(level)
