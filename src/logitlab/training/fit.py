"""Fitting a stack of trials: on each fold, and then on all training rows."""

from collections.abc import Sequence
from statistics import median_high

from ..config.schema import Config
from ..data.problem import Problem
from .datamodule import DataModule
from .descent import descend
from .finalize import calibrated_model
from .fitted import Descent, Diverged, Fit, FoldFit, OnEpoch
from .inference import Inferences


def fit_trials(
    configs: Sequence[Config], problem: Problem, on_epoch: OnEpoch | None = None
) -> list[Fit | Diverged]:
    """The configs share one `stack_key`. A trial that diverges does not stop the others."""
    by_trial = cross_validate(configs, problem, on_epoch)
    data = DataModule(configs[0], problem)
    descents = descend(configs, data, list(map(_final_epochs, configs, by_trial)), on_epoch)
    inferences = Inferences(data)

    def fit(
        config: Config, descent: Descent | Diverged, folds: list[FoldFit] | Diverged
    ) -> Fit | Diverged:
        if isinstance(descent, Diverged):
            return descent
        if isinstance(folds, Diverged):
            return folds
        return Fit(descent, inferences.at(descent.optimum, config), folds)

    return list(map(fit, configs, descents, by_trial))


def cross_validate(
    configs: Sequence[Config], problem: Problem, on_epoch: OnEpoch | None = None
) -> list[list[FoldFit] | Diverged]:
    """Each trial's folds, which are none without `split.folds`."""
    by_trial: list[list[FoldFit] | Diverged] = [[] for _ in configs]
    for fold in problem.folds():
        assert fold.val is not None
        descents = descend(configs, DataModule(configs[0], problem, fold), None, on_epoch)
        for trial, (config, descent) in enumerate(zip(configs, descents)):
            if isinstance(descent, Diverged):
                by_trial[trial] = descent
            elif isinstance(folds := by_trial[trial], list):
                model = calibrated_model(descent.weights, config, fold, problem.facts)
                folds.append(FoldFit(model, fold.val, descent.epoch))
        del fold  # before the next is made
    return by_trial


def _final_epochs(config: Config, folds: list[FoldFit] | Diverged) -> int | None:
    """The final fit has no validation rows to stop by, so it takes the folds' median best."""
    if isinstance(folds, Diverged):
        return 1
    return median_high(fold.epoch for fold in folds) if folds and config.trainer.patience else None
