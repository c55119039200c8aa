"""Fitting a stack of trials: on each fold, and then on all training rows."""

import itertools
from collections.abc import Sequence
from statistics import median_high

from lightning.pytorch import LightningModule

from ..base.errors import LogitlabError, describe, reraise_if_debugging
from ..config.schema import Config
from ..data.problem import Problem
from ..model.fitted import Model
from .datamodule import DataModule
from .descent import descend
from .finalize import finalize, untuned_model
from .inference import infer
from .linear import linear_weights
from .study import with_study
from .trainers import watches_validation
from .values import Descent, Fit, FitFailure, FoldFit, Inference, Optimum
from .watcher import Watcher


def fit_trials(
    configs: Sequence[Config], problem: Problem, watcher: Watcher | None = None
) -> list[Fit | FitFailure]:
    """The configs share one `stack_key`. A trial that fails does not stop the others."""
    watcher = watcher or Watcher()
    by_trial = cross_validate(configs, problem, watcher)
    data = DataModule(configs[0], problem)
    descents = descend(configs, data, list(map(_final_epochs, configs, by_trial)), watcher)
    inferred: dict[Optimum, Inference] = {}  # trials that share an optimum share this too

    def inference_of(config: Config, descent: Descent) -> Inference:
        if (optimum := descent.optimum) is None:  # standard errors hold only for the logistic loss
            values = data.coefficients.values(descent.weights, problem.reference_class)
            redundancy = data.redundancy(not config.model.penalised)
            return Inference(data.coefficients, redundancy, values, descent.weights)
        if optimum not in inferred:
            inferred[optimum] = with_study(*infer(config, data, optimum), config, data, optimum)
        return inferred[optimum]

    def fit(
        config: Config, descent: Descent | FitFailure, folds: list[FoldFit] | FitFailure
    ) -> Fit | FitFailure:
        if isinstance(descent, FitFailure):
            return descent
        if isinstance(folds, FitFailure):
            return folds
        try:
            seconds = descent.seconds + sum(fold.seconds for fold in folds)
            return Fit(
                descent, inference_of(config, descent), folds, seconds, data.lasso_path(config)
            )
        except Exception as error:
            reraise_if_debugging(error)
            return FitFailure(descent.curves, describe(error))

    return list(map(fit, configs, descents, by_trial))


def cross_validate(
    configs: Sequence[Config], problem: Problem, watcher: Watcher
) -> list[list[FoldFit] | FitFailure]:
    """Each trial's folds, which are none without `split.folds`."""
    by_trial: list[list[FoldFit] | FitFailure] = [[] for _ in configs]
    numbers = itertools.count()  # `enumerate` would hold on to a fold while the next is made
    for fold in problem.folds():
        watcher.fold = number = next(numbers)
        assert fold.val is not None
        descents: Sequence[Descent | FitFailure]
        if number in watcher.folds:  # before the run was interrupted
            descents = [Descent({}, *watcher.folds[number], None, None, 0)]
        else:
            descents = descend(configs, DataModule(configs[0], problem, fold), None, watcher)
        for trial, (config, descent) in enumerate(zip(configs, descents)):
            if isinstance(descent, FitFailure):
                by_trial[trial] = descent
            elif isinstance(folds := by_trial[trial], list):
                model = untuned_model(descent.weights, config, fold, problem.facts)
                folds.append(FoldFit(model, fold.val, descent.epoch, descent.seconds))
                watcher.folds[number] = descent.epoch, descent.weights
        del fold  # before the next is made
    watcher.fold = None
    return by_trial


def finished_model(module: LightningModule, config: Config, data: DataModule) -> Model:
    """Of a module that the user trained. To tune a threshold under folds, this trains those."""
    problem = data.problem
    folds = cross_validate([config], problem, Watcher())[0] if config.threshold_rule else []
    if isinstance(folds, FitFailure):
        raise LogitlabError(folds.reason)
    redundancy = data.redundancy(not config.model.penalised)
    weights = linear_weights(module, data).cpu().numpy().copy()
    return finalize(weights, config, problem, redundancy, folds)


def _final_epochs(config: Config, folds: list[FoldFit] | FitFailure) -> int | None:
    """The final fit has no validation rows to stop by, so it takes the folds' median best."""
    if isinstance(folds, FitFailure):
        return 1
    stops_early = config.trainer.patience or any(map(watches_validation, config.callbacks.values()))
    return median_high(fold.epoch for fold in folds) if folds and stops_early else None
