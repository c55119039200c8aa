"""Training a stack on one fold through a Lightning Trainer, beside each trial's exact optimum."""

import math
import signal
import warnings
from collections.abc import Sequence

from lightning.fabric.plugins.environments.lightning import LightningEnvironment
from lightning.pytorch import Trainer

from ..base.errors import Interrupted
from ..base.quiet import quiet_loggers
from ..config import schema
from ..config.schema import Config
from ..solver.devices import choose_device, only_on
from ..solver.newton import Iterate, solve
from .datamodule import DataModule
from .stack import Stack
from .stopping import Stopping
from .values import Descent, FitFailure, OnEpoch, Optimum


def descend(
    configs: Sequence[Config],
    data: DataModule,
    epochs: Sequence[int | None] | None = None,
    on_epoch: OnEpoch | None = None,
) -> list[Descent | FitFailure]:
    """Where `epochs` has a number, that replaces the trial's own stopping rule."""
    first, rows = configs[0], data.train_rows
    work = len(rows) * rows.matrix.row_cells * data.objective_of(first).family.outputs
    data.move_to(choose_device(first.trainer.accelerator, work * len(configs)))
    if first.optimizer.exact:
        return _descend_exactly(configs, data, on_epoch)
    optima: dict[schema.Model, Optimum] = {}
    start = None
    for config in _path(configs, data):
        if config.model not in optima:
            found = solve(data.objective_of(config), start)
            optima[config.model], start = _optimum(found), found.weights
    own = [optima[config.model] for config in configs]
    targets = [optimum.value for optimum in own]
    stopping = Stopping(Stack(configs, data), targets, epochs or [None] * len(configs), on_epoch)
    _run(stopping)
    return [_descent(stopping, trial, optimum) for trial, optimum in enumerate(own)]


def _descend_exactly(
    configs: Sequence[Config], data: DataModule, on_epoch: OnEpoch | None
) -> list[Descent | FitFailure]:
    optima: dict[schema.Model, Optimum] = {}
    descents, start = {}, None
    for config in _path(configs, data):
        # A run that is cut short must not depend on where its neighbour ended.
        is_cut = config.trainer.max_epochs != "auto"
        stack = Stack([config], data, None if is_cut else start)
        stopping = Stopping(stack, [0], [None], on_epoch)
        _run(stopping)
        found = stack.newton.latest
        assert found is not None
        if is_cut:
            found = solve(data.objective_of(config), found.weights)
        optimum, start = optima.setdefault(config.model, _optimum(found)), found.weights
        descents[id(config)] = _descent(stopping, 0, optimum)
    return [descents[id(config)] for config in configs]


def _path(configs: Sequence[Config], data: DataModule) -> list[Config]:
    """From the strongest penalty to the weakest, so that each solution can start the next."""

    def strength(config: Config) -> tuple[float, float]:
        objective = data.objective_of(config)
        return objective.l1, objective.l2

    return sorted(configs, key=strength, reverse=True)


def _optimum(found: Iterate) -> Optimum:
    return Optimum(found.weights.cpu().numpy(), found.value, found.converged)


def _descent(stopping: Stopping, trial: int, optimum: Optimum) -> Descent | FitFailure:
    curves = stopping.curves(trial)
    objectives = curves.get("train/objective", [])
    if trial in stopping.kept and len(objectives) == stopping.last_epoch[trial]:
        epoch, weights = stopping.kept[trial]
        # The logistic loss grows only linearly, so a run can be hopeless and still finite.
        if max(objectives[epoch - 1], objectives[-1] / 1e3) < 20 * stopping.guess:
            return Descent(curves, epoch, weights, optimum)
    config = stopping.module.configs[trial]
    rate = config.optimizer.lr or 0
    penalty = " or model.l2" if config.model.ridge(1_000) * rate > 1 else ""
    return FitFailure(
        curves,
        f"Training diverged: the objective rose to {objectives[-1] if objectives else math.inf:.3g}"
        f". Lower optimizer.lr (now {rate:g}){penalty}.",
    )


def _run(stopping: Stopping) -> None:
    module = stopping.module
    interrupt_handler = signal.getsignal(signal.SIGINT)
    try:
        with (
            quiet_loggers("lightning.pytorch", "lightning.fabric"),  # tips for deep networks
            warnings.catch_warnings(action="ignore"),
            only_on(module.data.train_rows.labels.device),
        ):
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
