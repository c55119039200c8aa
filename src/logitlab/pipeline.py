"""The unit of work: fit -> finalize -> evaluate -> files.

It touches no store, so this process, local workers, Hydra's launchers and Ray all run it alike.
"""

import time

from .base.errors import describe, reraise_if_debugging, traceback_of
from .base.memory import release_unused
from .base.types import Curves, Period
from .config.plan import Trial
from .data.problem import Problem
from .evaluation.trial import evaluate
from .jobs import Failed, Job, Outcome, Trained
from .reporting.artifacts import held_out_predictions, trained_files
from .solver.cores import threads_over_rows
from .training.bootstrap import refits
from .training.finalize import finalize, finalize_held_out
from .training.fit import fit_trials
from .training.trainers import log_scores
from .training.values import Fit, FitFailure, OnEpoch
from .training.watcher import Watcher


def run_job(job: Job, on_epoch: OnEpoch | None = None) -> list[Outcome]:
    """One outcome for each trial. A trial's failure is an outcome too."""
    watcher = Watcher(job.send, on_epoch, job.keeps_checkpoints, job.checkpoint)
    with threads_over_rows():
        try:
            fits = fit_trials([trial.config for trial in job.trials], job.problem, watcher)
        except Exception as error:
            period = watcher.started, time.time()
            return [_failed(t, error, watcher.curves_of(t.config), period) for t in job.trials]
        period = watcher.started, time.time()
        release_unused()
        return [_outcome(trial, fit, job.problem, period) for trial, fit in zip(job.trials, fits)]


def _outcome(trial: Trial, fit: Fit | FitFailure, problem: Problem, of_job: Period) -> Outcome:
    if isinstance(fit, FitFailure):
        return Failed(trial, fit.reason, fit.curves, of_job, diverged_after=fit.diverged_after)
    config, period = trial.config, (of_job[0], of_job[0] + fit.seconds)
    try:
        model = finalize(fit.descent.weights, config, problem, fit.inference.redundancy, fit.folds)
        validators = finalize_held_out(model, fit.folds, config, problem)
        evaluation = evaluate(model, validators, refits(config, problem), fit, config, problem)
        files = trained_files(model, evaluation, problem)
        predictions = held_out_predictions(evaluation, problem)
        log_scores(fit.descent.loggers, evaluation.results.metrics, config)
    except Exception as error:
        return _failed(trial, error, fit.descent.curves, period)
    return Trained(trial, model, evaluation.results, files, predictions, fit.descent.logged, period)


def _failed(trial: Trial, error: Exception, curves: Curves, period: Period) -> Failed:
    reraise_if_debugging(error)
    return Failed(trial, describe(error), curves, period, traceback_of(error))
