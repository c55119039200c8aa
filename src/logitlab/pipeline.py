"""The unit of work: fit -> finalize -> evaluate -> files.

It touches no store, so this process, local workers, Hydra's launchers and Ray all run it alike.
"""

from .base.errors import describe, reraise_if_debugging
from .config.plan import Trial
from .data.problem import Problem
from .evaluation.trial import evaluate
from .jobs import Failed, Job, Outcome, Trained
from .reporting.artifacts import held_out_predictions, trained_files
from .solver.rows import threads_over_rows
from .training.finalize import finalize, finalize_held_out
from .training.fit import fit_trials
from .training.values import Fit, FitFailure, OnEpoch


def run_job(job: Job, on_epoch: OnEpoch | None = None) -> list[Outcome]:
    """One outcome for each trial. A trial's failure is an outcome too."""
    with threads_over_rows():
        try:
            fits = fit_trials([trial.config for trial in job.trials], job.problem, on_epoch)
        except Exception as error:
            reraise_if_debugging(error)
            return [Failed(trial, describe(error)) for trial in job.trials]
        return [_outcome(trial, fit, job.problem) for trial, fit in zip(job.trials, fits)]


def _outcome(trial: Trial, fit: Fit | FitFailure, problem: Problem) -> Outcome:
    if isinstance(fit, FitFailure):
        return Failed(trial, fit.reason, fit.curves)
    config = trial.config
    try:
        model = finalize(fit.descent.weights, config, problem, fit.inference.redundancy, fit.folds)
        validators = finalize_held_out(model, fit.folds, config, problem)
        evaluation = evaluate(model, validators, fit, config, problem)
        files = trained_files(model, evaluation, problem)
        predictions = held_out_predictions(evaluation, problem)
    except Exception as error:
        reraise_if_debugging(error)
        return Failed(trial, describe(error), fit.descent.curves)
    return Trained(trial, model, evaluation.results, files, predictions)
