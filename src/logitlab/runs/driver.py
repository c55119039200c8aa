"""The one path from a request to the store. A sweep only adds a parent."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import pandas as pd

from ..base.errors import LogitlabError
from ..base.memory import release_unused
from ..base.processes import signals_deferred
from ..config.plan import Trial
from ..config.stored import write_as_hydra_does
from ..data.problem import Problem
from ..data.sources import Tables
from ..evaluation.frozen import Labelling, evaluate_frozen
from ..jobs import Failed, Job, Outcome
from ..model.predictor import Predictor
from ..reporting.printout import assessment_lines
from ..tables.cells import Reading
from ..tables.writer import write_tables
from ..tracking.provenance import Dataset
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
from ..tracking.tags import COMMAND, EVALUATIONS
from .admission import admit, check_with_torch
from .advice import resume_advice
from .host import Host
from .launchers import launcher_for
from .launchers.launcher import Launcher
from .launchers.relay import relayed
from .lookup import locate_model
from .naming import data_label, dataset_of, experiment_name, run_name, sweep_name
from .request import Request
from .run import Run
from .stacks import JobMaker, Stacks
from .sweep import Parent, Sweep


def train(request: Request, host: Host, frame: pd.DataFrame | None = None) -> Run | Sweep:
    """Admit the trials, run them as jobs, and record what comes back."""
    plan, store = request.plan, locate(request.plan.session.tracking.uri)
    stacks = Stacks(Tables(frame), counts_epochs=plan.session.rank == "epochs")
    trials = admit(request, stacks, host)
    experiment, labels = experiment_name(plan, trials), plan.session.tracking.tags
    recorder = Recorder(store, host.writer, experiment, labels | _origin(host), request.resumed)
    heading, cells = _heading(request, trials, stacks.tables), stacks.tables.most_cells
    if not plan.sweeping:  # `admit` has encoded the rows, and no more is needed
        stacks.tables.clear()
    host.progress("Loading torch", 0, None, "")
    with signals_deferred():
        from ..pipeline import run_job  # the store opens meanwhile

    check_with_torch(plan, trials)
    host.on_loaded()
    for note in recorder.notes:
        host.tell(note)

    work = partial(run_job, on_epoch=None if plan.sweeping else partial(_show_epoch, host))
    with (
        launcher_for(plan, work, cells, host.may_fork) as launcher,
        _recording(request, recorder, heading, host, frame is not None),
    ):
        recorder.save_views(str(trial.config.dataset.target) for trial in trials)
        make_job = _job_maker(request, launcher, recorder, host)
        outcomes_of = partial(stacks.outcomes, launcher=launcher, make_job=make_job)
        if plan.sweeping:
            parent = Parent(request, stacks.tables, outcomes_of, recorder, host)
            with relayed(launcher.mailbox, parent.hear):
                return parent.sweep(trials, experiment)
        host.progress("Finding the optimum", 0, None, "")
        with relayed(launcher.mailbox, recorder.hear):
            ((outcome,),) = outcomes_of(trials)
        release_unused()
        host.progress("Storing the run", 0, None, "")
        return _record_alone(outcome, heading, recorder, request.notes)


def evaluate(
    model: str, file: str, labelling: Labelling, reading: Reading, uri: str | None, host: Host
) -> str:
    """Score a frozen model on a labelled file, show that, and record it. Gives the run's id."""
    from ..reporting.artifacts import frozen_files  # matplotlib is slow to import
    from ..reporting.report import evaluation_html

    predictor, trained = locate_model(model, uri)
    host.on_loaded()
    evaluation = evaluate_frozen(predictor, file, reading, labelling)
    scores = assessment_lines(evaluation.assessment, {})
    for line in (*evaluation.verdict, "", *scores, "", *evaluation.notes):
        host.tell(line)
    files = frozen_files(predictor.model, evaluation.assessment)
    recorder = Recorder(locate(uri), host.writer, EVALUATIONS, _origin(host), trained)
    rows, columns = int(evaluation.metrics["data/rows"]), predictor.model.columns
    dataset = Dataset(Path(file).name, evaluation.data_hash, file, rows, columns)
    with recorder.recording(heading := evaluation_heading(model, trained, file, dataset)):
        files[REPORT_HTML] = evaluation_html(
            evaluation, predictor.model, heading.name, recorder.run_id
        )
        recorder.finish(evaluation_record(evaluation, files, trained))
    return recorder.run_id


def _origin(host: Host) -> dict[str, str]:
    return {"mlflow.source.type": "LOCAL", "mlflow.source.name": host.source, COMMAND: host.command}


def _heading(request: Request, trials: Sequence[Trial], tables: Tables) -> Heading:
    plan = request.plan
    by_hash = {tables[trial.config].hash: trial.config for trial in trials}
    datasets = [dataset_of(config, tables[config]) for config in by_hash.values()]
    if plan.sweeping:
        saved = request.to_json(tables.hashes)
        return sweep_heading(sweep_name(plan), plan.session.rank, saved, datasets)
    (trial,) = trials
    name = request.resumed.name if request.resumed else run_name(plan)
    return trial_heading(trial, tables[trial.config], name, data_label(trial.config), datasets[0])


@contextmanager
def _recording(
    request: Request, recorder: Recorder, heading: Heading, host: Host, has_frame: bool
) -> Iterator[None]:
    """If it stops short, the store and the user are both told how to go on."""
    advice = cache(partial(resume_advice, request, recorder.store, has_frame))
    try:
        with recorder.recording(heading, request.resumed, advice):
            yield
    except BaseException as error:
        if recorder.has_run and (request.plan.sweeping or isinstance(error, KeyboardInterrupt)):
            host.tell(advice(recorder.run_id))
        raise


def _job_maker(request: Request, launcher: Launcher, recorder: Recorder, host: Host) -> JobMaker:
    plan, checkpoint = request.plan, None
    if request.resumed and not plan.sweeping:
        from ..training.watcher import saved_state

        if not saved_state(checkpoint := recorder.checkpoint()):
            host.tell("The run has no checkpoint that can be loaded, so it trains from the start.")

    def make_job(trials: Sequence[Trial], problem: Problem) -> Job:
        for trial in trials if plan.names_folder else ():
            write_as_hydra_does(trial.config, problem.facts.data_hash)
        return Job(trials, problem, launcher.mailbox.put, not plan.sweeping, checkpoint)

    return make_job


def _show_epoch(host: Host, epoch: int, total: int | None, loss: float) -> None:
    host.progress("Training, epoch", epoch, total, f"loss {loss:.4f}")


def _record_alone(
    outcome: Outcome, heading: Heading, recorder: Recorder, notes: Sequence[str]
) -> Run:
    if isinstance(outcome, Failed):
        with suppress(LogitlabError):  # the trial's error matters more than the store's
            recorder.finish(failed_record(outcome))
        error = LogitlabError(outcome.error)
        if outcome.traceback:
            error.add_note(outcome.traceback)
        raise error
    run = Run(
        recorder.run_id, heading.name, Predictor(outcome.model), outcome.results, outcome.files
    )
    files = outcome.files | {REPORT_HTML: run.report()}
    recorder.finish(replace(trained_record(outcome, notes), files=files), with_model=True)
    if outcome.predictions is not None and (path := outcome.trial.config.predictions):
        write_tables(iter([outcome.predictions]), Path(path))
    return replace(run, files=heading.files | files)
