"""The unit of work: a stack of trials and its data in, records for the store out.

It touches no store, so local workers, Hydra's launchers and Ray all run this one function.
"""

from collections.abc import Sequence
from statistics import median_high

from .config.plan import Trial
from .errors import describe, reraise_if_debugging
from .evaluation.trial import Evaluator
from .jobs import Job, Outcome
from .reporting.artifacts import outcome_of
from .training.fit import Fit, fit_stack
from .training.rows import threads_over_rows
from .training.stopping import OnEpoch


def run_job(job: Job, on_epoch: OnEpoch | None = None) -> list[Outcome]:
    """One outcome for each trial. A trial's failure is an outcome too."""
    try:
        with threads_over_rows():
            return _run(job, on_epoch)
    except Exception as error:
        reraise_if_debugging(error)
        return [Outcome(trial, error=describe(error)) for trial in job.trials]


def _run(job: Job, on_epoch: OnEpoch | None) -> list[Outcome]:
    problem = job.problem
    configs = [trial.config for trial in job.trials]
    own_rules = [None] * len(configs)
    by_fold = [fit_stack(configs, problem, fold, own_rules, on_epoch) for fold in problem.folds]
    by_trial = [[fits[position] for fits in by_fold] for position in range(len(configs))]
    epochs = [
        median_high(fit.epoch for fit in fits) if fits and config.trainer.patience else None
        for config, fits in zip(configs, by_trial)
    ]
    final_fits = fit_stack(configs, problem, problem.final, epochs, on_epoch)
    evaluator = Evaluator(problem)
    return [_outcome(evaluator, *parts) for parts in zip(job.trials, final_fits, by_trial)]


def _outcome(evaluator: Evaluator, trial: Trial, fit: Fit, fold_fits: Sequence[Fit]) -> Outcome:
    try:
        evaluation = evaluator.evaluate(trial.config, fit, fold_fits)
        return outcome_of(trial, evaluation, evaluator.problem)
    except Exception as error:
        reraise_if_debugging(error)
        return Outcome(trial, curves=fit.curves, error=describe(error))
