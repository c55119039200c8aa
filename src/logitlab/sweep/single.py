"""One run, which is in the store from its start so that it shows there while it trains."""

import io
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from ..config.plan import Plan
from ..errors import Interrupted, LogitlabError, describe
from ..evaluation.results import Results, results_from_json
from ..jobs import Job, Outcome
from ..predictor import Predictor
from ..scoring.model import model_from_json
from ..tables.writer import check_output, write_tables
from ..tracking.writing import Record, finish_run, start_run
from .driver import Setup
from .records import config_file, heading_of, record_of, run_name


@dataclass(frozen=True, repr=False)
class Run:
    """A finished run."""

    id: str
    name: str
    files: dict[str, bytes]

    @cached_property
    def results(self) -> Results:
        return results_from_json(self.files["results.json"])

    @cached_property
    def model(self) -> Predictor:
        return Predictor(model_from_json(self.files["model.json"]))

    @property
    def metrics(self) -> dict[str, float]:
        return self.results.metrics

    @property
    def coefficients(self) -> pd.DataFrame:
        texts = dict.fromkeys(
            ("term", "class", "against", "column", "level", "blank_becomes", "interval", "note"),
            str,
        )
        return pd.read_csv(
            io.BytesIO(self.files["coefficients.csv"]),
            converters=texts,
            float_precision="round_trip",
        )

    def report(self) -> bytes:
        from ..reporting.report import report_html

        return report_html(self.results, self.model.model, self.name, self.id)

    def __repr__(self) -> str:
        lines = [f"Run {self.id[:8]}: {self.name}", *self.results.verdict, *self.results.warnings]
        return "\n".join(lines)


def check_predictions_path(plan: Plan) -> None:
    config = plan.trials[0].config
    if config.predictions:
        if plan.sweeping:
            raise LogitlabError(
                "predictions= names one file, so it is for a single run, not a sweep."
            )
        check_output(Path(config.predictions), config.dataset.path)


def run_single(setup: Setup) -> Run:
    from ..experiment import run_job

    (trial,), host, store = setup.trials, setup.host, setup.store
    config = trial.config
    problem = setup.inputs.problem(config)
    setup.inputs.tables.clear()  # only the encoded rows are needed from here on
    data_hash = problem.facts.data_hash
    name = run_name(
        config, [(override.key, override.values[0]) for override in setup.plan.overrides]
    )
    heading, opening = (
        heading_of(trial, data_hash, name),
        Record("RUNNING", "", files=config_file(config, data_hash)),
    )
    started = host.writer.submit(start_run, store, setup.experiment_id, heading, opening)
    outcome = Outcome(trial)
    try:
        run_id = started.result()
        host.progress("Finding the optimum", 0, None)
        (outcome,) = run_job(
            Job((trial,), problem), lambda *count: host.progress("Training, epoch", *count)
        )
        if outcome.error:
            raise LogitlabError(outcome.error)
        run = Run(run_id, name, outcome.files | opening.files)
        record = record_of(outcome, {"report.html": run.report()})
    except BaseException as error:
        curves = error.curves if isinstance(error, Interrupted) else outcome.curves
        if isinstance(error, Exception):
            record = record_of(Outcome(trial, curves=curves, error=describe(error)), {})
        else:
            record = Record("KILLED", "Interrupted before it finished.", curves=curves)
        with suppress(LogitlabError):
            host.writer.submit(finish_run, store, started.result(), record).result()
        raise
    host.progress("Storing the run", 0, None)
    host.writer.submit(finish_run, store, run_id, record, with_model=True).result()
    if outcome.predictions is not None and config.predictions:
        write_tables(iter([outcome.predictions]), Path(config.predictions))
    return Run(run_id, name, run.files | record.files)
