"""The one path from a request to the store. A sweep only adds a parent."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from ..base.errors import LogitlabError
from ..data.sources import Tables
from ..evaluation.frozen import evaluate_frozen
from ..jobs import Failed, Outcome
from ..model.predictor import Predictor
from ..reporting.terminal import assessment_lines
from ..tables.cells import Reading
from ..tables.writer import write_tables
from ..tracking.recorder import Recorder
from ..tracking.records import (
    REPORT_HTML,
    Heading,
    evaluation_heading,
    evaluation_record,
    failed_record,
    sweep_heading,
    trained_record,
    trial_heading,
)
from ..tracking.store import locate
from .admission import admit, check_with_torch
from .host import Host
from .launchers import launcher_for
from .lookup import locate_model
from .naming import data_label, experiment_name, run_name, sweep_name
from .request import Request
from .run import Run
from .stacks import Stacks
from .sweep import Parent, Sweep


def train(request: Request, host: Host, frame: pd.DataFrame | None = None) -> Run | Sweep:
    """Admit the trials, run them as jobs, and record what comes back."""
    plan, store = request.plan, locate(request.plan.session.tracking.uri)
    stacks = Stacks(Tables(frame))
    trials = admit(request, stacks, host)
    experiment = experiment_name(plan, trials)
    recorder = Recorder(store, host.writer, experiment, request.resumed)
    host.progress("Loading torch", 0, None)
    from ..pipeline import run_job  # the store opens meanwhile

    check_with_torch(plan, trials)
    host.on_loaded()
    for note in recorder.notes:
        host.tell(note)

    heading = _heading(request, stacks.tables)
    on_epoch = None if plan.sweeping else partial(host.progress, "Training, epoch")
    work = partial(run_job, on_epoch=on_epoch)
    with (
        launcher_for(plan, work, stacks.tables.most_cells, host.may_fork) as launcher,
        recorder.recording(heading, request.resumed),
    ):
        outcomes_of = partial(stacks.outcomes, launcher=launcher)
        if plan.sweeping:
            parent = Parent(request, stacks.tables, outcomes_of, recorder, host)
            return parent.sweep(trials, experiment)
        stacks.tables.loaded.clear()  # `admit` has encoded the rows, and no more is needed
        run_id = recorder.run_id  # a store that fails does so before the training
        host.progress("Finding the optimum", 0, None)
        ((outcome,),) = outcomes_of(trials)
        host.progress("Storing the run", 0, None)
        return _record_alone(outcome, run_id, heading, recorder, request.notes)


def evaluate(
    model: str, file: str, target: str | None, reading: Reading, uri: str | None, host: Host
) -> str:
    """Score a frozen model on a labelled file, show that, and record it. Gives the run's id."""
    from ..reporting.artifacts import frozen_files  # matplotlib is slow to import

    predictor, trained = locate_model(model, uri)
    host.on_loaded()
    evaluation = evaluate_frozen(predictor, file, reading, target)
    for line in (*assessment_lines(evaluation.assessment, {}), "", *evaluation.verdict):
        host.tell(line)
    files = frozen_files(predictor.model, evaluation.assessment)
    recorder = Recorder(locate(uri), host.writer, "evaluations", trained)
    with recorder.recording(evaluation_heading(model, trained, file)):
        recorder.finish(evaluation_record(evaluation, files, trained))
    return recorder.run_id


def _heading(request: Request, tables: Tables) -> Heading:
    plan = request.plan
    if plan.sweeping:
        return sweep_heading(sweep_name(plan), plan.session.rank, request.to_json(tables.hashes))
    (trial,) = plan.trials
    return trial_heading(trial, tables[trial.config], run_name(plan), data_label(trial.config))


def _record_alone(
    outcome: Outcome, run_id: str, heading: Heading, recorder: Recorder, notes: Sequence[str]
) -> Run:
    if isinstance(outcome, Failed):
        with suppress(LogitlabError):  # the trial's error matters more than the store's
            recorder.finish(failed_record(outcome.error, outcome.curves))
        raise LogitlabError(outcome.error)
    run = Run(run_id, heading.name, Predictor(outcome.model), outcome.results, outcome.files)
    files = outcome.files | {REPORT_HTML: run.report()}
    recorder.finish(replace(trained_record(outcome, notes), files=files), with_model=True)
    if outcome.predictions is not None and (path := outcome.trial.config.predictions):
        write_tables(iter([outcome.predictions]), Path(path))
    return replace(run, files=heading.files | files)
