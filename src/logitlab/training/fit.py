"""Fitting a stack of trials: on each fold, and then on all training rows."""

from collections.abc import Sequence
from statistics import median_high

from ..base.errors import describe, reraise_if_debugging
from ..config.schema import Config
from ..data.problem import Problem
from .datamodule import DataModule
from .descent import descend
from .finalize import untuned_model
from .inference import Inferences
from .values import Descent, Fit, FitFailure, FoldFit, OnEpoch


def fit_trials(
    configs: Sequence[Config], problem: Problem, on_epoch: OnEpoch | None = None
) -> list[Fit | FitFailure]:
    """The configs share one `stack_key`. A trial that fails does not stop the others."""
    by_trial = cross_validate(configs, problem, on_epoch)
    data = DataModule(configs[0], problem)
    descents = descend(configs, data, list(map(_final_epochs, configs, by_trial)), on_epoch)
    inferences = Inferences(data)

    def fit(
        config: Config, descent: Descent | FitFailure, folds: list[FoldFit] | FitFailure
    ) -> Fit | FitFailure:
        if isinstance(descent, FitFailure):
            return descent
        if isinstance(folds, FitFailure):
            return folds
        try:
            return Fit(descent, inferences.at(descent.optimum, config), folds)
        except Exception as error:
            reraise_if_debugging(error)
            return FitFailure(descent.curves, describe(error))

    return list(map(fit, configs, descents, by_trial))


def cross_validate(
    configs: Sequence[Config], problem: Problem, on_epoch: OnEpoch | None = None
) -> list[list[FoldFit] | FitFailure]:
    """Each trial's folds, which are none without `split.folds`."""
    by_trial: list[list[FoldFit] | FitFailure] = [[] for _ in configs]
    for fold in problem.folds():
        assert fold.val is not None
        descents = descend(configs, DataModule(configs[0], problem, fold), None, on_epoch)
        for trial, (config, descent) in enumerate(zip(configs, descents)):
            if isinstance(descent, FitFailure):
                by_trial[trial] = descent
            elif isinstance(folds := by_trial[trial], list):
                model = untuned_model(descent.weights, config, fold, problem.facts)
                folds.append(FoldFit(model, fold.val, descent.epoch))
        del fold  # before the next is made
    return by_trial


def _final_epochs(config: Config, folds: list[FoldFit] | FitFailure) -> int | None:
    """The final fit has no validation rows to stop by, so it takes the folds' median best."""
    if isinstance(folds, FitFailure):
        return 1
    return median_high(fold.epoch for fold in folds) if folds and config.trainer.patience else None
