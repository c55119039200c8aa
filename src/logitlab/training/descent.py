"""Training trials on one fold, beside each trial's exact optimum."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..base.types import CONVERGED_GAP
from ..config import schema
from ..config.schema import Config
from ..solver.devices import choose_device
from ..solver.exact import solve
from ..solver.newton import Iterate
from ..solver.objective import family_for
from .datamodule import DataModule
from .stack import Stack
from .stopping import Stopping
from .trainers import fit_plain, fit_stack
from .values import Descent, FitFailure, Optimum
from .watcher import Watcher


def descend(
    configs: Sequence[Config],
    data: DataModule,
    epochs: Sequence[int | None] | None = None,
    watcher: Watcher | None = None,
) -> list[Descent | FitFailure]:
    """Where `epochs` has a number, that replaces the trial's own stopping rule."""
    first, rows, watcher = configs[0], data.train_rows, watcher or Watcher()
    epochs = epochs or [None] * len(configs)
    outputs = family_for(first.model.kind, len(data.problem.facts.classes)).outputs
    cells = len(rows) * rows.matrix.row_cells
    data.move_to(choose_device(first.trainer.accelerator, cells, outputs * len(configs)))
    if not first.is_stock:
        return [_descend_plainly(c, data, count, watcher) for c, count in zip(configs, epochs)]
    if first.optimizer.exact:
        return _descend_exactly(configs, data, watcher)
    optima: dict[schema.Model, Optimum] = {}
    start = None
    for config in _path(configs, data):
        if config.model not in optima:
            found = solve(data.objective_of(config), start)
            optima[config.model], start = _optimum(found), found.weights
    own, stack = [optima[config.model] for config in configs], Stack(configs, data)
    stopping = Stopping(stack, [optimum.value for optimum in own], epochs)
    fit_stack(stack, stopping, watcher)
    return [_descent(stopping, trial, optimum) for trial, optimum in enumerate(own)]


def _descend_plainly(
    config: Config, data: DataModule, epochs: int | None, watcher: Watcher
) -> Descent | FitFailure:
    optimum = None if config.has_own_objective else _optimum(solve(data.objective_of(config)))
    target = optimum.value if optimum else math.nan
    stopping, loggers = fit_plain(config, data, target, epochs, watcher)
    descent = _descent(stopping, 0, optimum)
    if isinstance(descent, FitFailure):
        return descent
    return replace(descent, loggers=loggers, was_cut=bool(stopping.would_go_on[0]))


def _descend_exactly(
    configs: Sequence[Config], data: DataModule, watcher: Watcher
) -> list[Descent | FitFailure]:
    optima: dict[schema.Model, Optimum] = {}
    descents, start = {}, None
    for config in _path(configs, data):
        # A run that is cut short must not depend on where its neighbour ended.
        is_cut = config.trainer.max_epochs != "auto"
        stack = Stack([config], data, None if is_cut else start)
        stopping = Stopping(stack, [0], [None])
        fit_stack(stack, stopping, watcher)
        found = stack.newton.latest
        assert found is not None
        if is_cut:
            found = solve(data.objective_of(config), found.weights)
        optimum, start = optima.setdefault(config.model, _optimum(found)), found.weights
        descent = _descent(stopping, 0, optimum)
        if isinstance(descent, Descent) and stack.start is not None:  # it had a head start
            descent = replace(descent, epochs_to_converge=None)
        descents[id(config)] = descent
    return [descents[id(config)] for config in configs]


def _path(configs: Sequence[Config], data: DataModule) -> list[Config]:
    """From the strongest penalty to the weakest, so that each solution can start the next."""

    def strength(config: Config) -> tuple[float, float]:
        objective = data.objective_of(config)
        return objective.l1, objective.l2

    return sorted(configs, key=strength, reverse=True)


def _optimum(found: Iterate) -> Optimum:
    return Optimum(found.weights.cpu().numpy(), found.value, found.converged)


def _descent(stopping: Stopping, trial: int, optimum: Optimum | None) -> Descent | FitFailure:
    curves = stopping.curves(trial)
    objectives = curves.get("train/objective", [])
    if trial in stopping.kept and len(objectives) == stopping.last_epoch[trial]:
        epoch, weights = stopping.kept[trial]
        if not stopping.is_hopeless(max(objectives[epoch - 1], objectives[-1] / 1e3)):
            reached = _epochs_to_converge(objectives, optimum)
            seconds = float(stopping.seconds[trial])
            return Descent(curves, epoch, weights, optimum, reached, seconds, stopping.logged)
    config = stopping.learner.configs[trial]
    rate = config.optimizer.lr
    advice = "Lower optimizer.lr" + (f" (now {rate:g})" if rate else "")
    advice += " or model.l2" if config.model.ridge(1_000) * (rate or 0) > 1 else ""
    advice += ", or check your loss" if config.has_own_objective else ""
    is_finite = 0 < len(objectives) == stopping.last_epoch[trial]
    end = f"rose to {objectives[-1]:.3g}" if is_finite else "is not a finite number"
    tame = itertools.takewhile(lambda value: value < 2 * stopping.learner.guess, objectives)
    return FitFailure(curves, f"Training diverged: the objective {end}. {advice}.", len(list(tame)))


def _epochs_to_converge(objectives: Sequence[float], optimum: Optimum | None) -> int | None:
    if optimum is None or not optimum.converged:
        return None
    near = np.flatnonzero(np.array(objectives) - optimum.value <= CONVERGED_GAP)
    return int(near[0]) + 1 if len(near) else None
