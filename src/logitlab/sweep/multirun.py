"""A sweep: a parent run, and a child run for each trial."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass

import pandas as pd

from ..config.plan import Trial
from ..data.problem import check_model
from ..errors import LogitlabError, counted, describe
from ..evaluation.results import LOWER_IS_BETTER, metric_name
from ..jobs import Outcome
from ..reporting.terminal import command
from ..tracking import reading, views, writing
from ..tracking.reading import BEST, KIND
from ..tracking.writing import Heading, Record
from .driver import Setup
from .launchers import Launcher, launcher_for
from .ranking import Entry, Standing, as_rows, best_of, entry_of, rank, ranked_metric
from .records import (
    DATA,
    SETTING,
    TRIAL,
    config_file,
    describe_keys,
    heading_of,
    markdown,
    record_of,
    versions,
)
from .single import Run
from .summary import overlaid_runs, sweep_files


@dataclass(frozen=True, repr=False)
class Sweep:
    """A finished sweep."""

    id: str
    link: str
    standings: list[Standing]
    finished: int
    failures: list[Entry]
    best_runs: list[Run]  # one for each data set

    @property
    def best(self) -> Run:
        if len(self.best_runs) != 1:
            raise LogitlabError(f"This sweep has {len(self.best_runs)} best runs; see best_runs.")
        return self.best_runs[0]

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame(as_rows(self.standings))

    def __repr__(self) -> str:
        return f"Sweep {self.id[:8]}: {self.finished} trials finished, {len(self.failures)} failed"


class _Children:
    """Runs the trials that the store lacks, and hands each stack's results to the writer."""

    def __init__(self, setup: Setup, parent: str, launcher: Launcher) -> None:
        self.setup, self.parent, self.launcher = setup, parent, launcher
        self.entries: dict[str, Entry] = {}
        self.writes: deque[tuple[Future[list[str]], list[tuple[Heading, Outcome]]]] = deque()
        search = setup.plan.session.search
        self.done, self.total = 0, search.trials if search else len(setup.trials)

    def recall(self, parent: reading.StoredRun) -> None:
        """Keep the children that finished. The others are run again."""
        writer, store = self.setup.host.writer, self.setup.store
        children = writer.submit(reading.children, store, parent).result()
        finished = [run for run in children if run.status == "FINISHED"]
        self.entries = {run.tags[TRIAL]: entry_of(run, run.swept) for run in finished}
        others = [run.id for run in children if run.status != "FINISHED"]
        writer.submit(writing.delete_runs, store, others).result()
        self.setup.host.tell(
            f"Resuming: {len(finished):,} of {counted(self.total, 'trial')} are done."
        )

    def run(self, trials: Sequence[Trial]) -> list[float | None]:
        inputs = self.setup.inputs
        inputs.read(trials)
        missing = [
            t
            for t in {t.key: t for t in trials}.values()
            if t.key not in self.entries and self._applies(t)
        ]
        self._count(len(trials) - len(missing))
        for outcomes in self.launcher.run(inputs.jobs(missing, self.launcher.slots, self._store)):
            self._store(outcomes)
        self._collect(0)
        scores = [self.entries[t.key].metrics if t.key in self.entries else {} for t in trials]
        return [found.get(ranked_metric(found, self.setup.plan.session.rank)) for found in scores]

    def _applies(self, trial: Trial) -> bool:
        with suppress(LogitlabError):
            check_model(trial.config, self.setup.inputs.table(trial.config))
            return True
        return False

    def _store(self, outcomes: list[Outcome]) -> None:
        setup, runs = self.setup, []
        for outcome in outcomes:
            trial = outcome.trial
            name, data_hash = describe_keys(trial.swept), setup.inputs.table(trial.config).hash
            heading = heading_of(trial, data_hash, name, self.parent)
            runs.append((heading, record_of(outcome, config_file(trial.config, data_hash))))
            if outcome.error:
                setup.host.tell(f"Failed: {name}: {outcome.error}")
        write = setup.host.writer.submit(writing.add_runs, setup.store, setup.experiment_id, runs)
        self.writes.append(
            (write, [(heading, outcome) for (heading, _), outcome in zip(runs, outcomes)])
        )
        self._collect(3)  # or results would pile up in memory behind a slow store

    def _collect(self, most_pending: int) -> None:
        while self.writes and (len(self.writes) > most_pending or self.writes[0][0].done()):
            write, written = self.writes.popleft()
            for run_id, (heading, outcome) in zip(write.result(), written):
                trial, tags = outcome.trial, heading.tags
                self.entries[trial.key] = Entry(
                    run_id, tags[DATA], tags[SETTING], trial.swept, outcome.metrics, outcome.error
                )
            self._count(len(written))

    def _count(self, trials: int) -> None:
        self.done += trials
        self.setup.host.progress("Trials", self.done, self.total)


def run_sweep(setup: Setup) -> Sweep:
    plan, host, store = setup.plan, setup.host, setup.store
    if plan.session.search:
        from .search import run_search, search_space

        search_space(plan.overrides)
    cells = max(table.features.size for table in setup.inputs.tables.values())
    with launcher_for(plan, cells, host.may_fork) as launcher:
        starting = _start(setup)
        try:
            parent = starting.result()
            _save_view(setup, parent)
            children = _Children(setup, parent, launcher)
            if setup.request.resumed:
                children.recall(setup.request.resumed)
            if plan.session.search:
                run_search(plan, plan.session.search, children.run)
            else:
                children.run(setup.trials)
            host.progress("Ranking", 0, None)
            return _finish(setup, parent, list(children.entries.values()))
        except BaseException as error:
            failed = isinstance(error, Exception)
            record = Record(
                "FAILED" if failed else "KILLED",
                markdown([describe(error) if failed else "Interrupted."]),
            )
            parent = starting.result()
            uri = [f"tracking.uri={store.without_secrets(store.uri)}"] * bool(
                plan.session.tracking.uri
            )
            host.tell(
                f"To run the trials that are missing: {command('train', f'resume={parent}', *uri)}"
            )
            with suppress(LogitlabError):
                host.writer.submit(writing.finish_run, store, parent, record).result()
            raise


def _start(setup: Setup) -> Future[str]:
    plan, request, writer = setup.plan, setup.request, setup.host.writer
    if request.resumed:
        return writer.submit(writing.reopen_run, setup.store, request.resumed.id)
    swept = [override.key for override in plan.overrides if override.swept]
    name = f"{'search' if plan.session.search else 'sweep'} over {', '.join(swept) or 'one trial'}"
    hashes = sorted({table.hash for table in setup.inputs.tables.values()})
    record = Record("RUNNING", "", files={"sweep.json": request.to_json(plan, hashes)})
    heading = Heading(name, {"rank": plan.session.rank}, {KIND: "sweep", **versions()})
    return writer.submit(writing.start_run, setup.store, setup.experiment_id, heading, record)


def _save_view(setup: Setup, parent: str) -> None:
    score = setup.plan.session.rank
    metric = metric_name("cv" if setup.trials[0].config.split.folds else "val", score)
    keys = [override.key for override in setup.plan.overrides if override.swept]
    arguments = setup.store, setup.experiment_id, parent, metric, score in LOWER_IS_BETTER, keys
    setup.host.writer.submit(views.save_sweep_view, *arguments).result()


def _finish(setup: Setup, parent: str, entries: list[Entry]) -> Sweep:
    writer, store = setup.host.writer, setup.store
    standings = rank(entries, setup.plan.session.rank)
    failures = [entry for entry in entries if entry.error]
    leaders = best_of(standings)
    best_runs = [_crown(setup, leader) for leader in leaders]
    count = (
        f"{counted(len(entries) - len(failures), 'trial')} finished and {len(failures):,} failed."
    )
    record = Record("FAILED", count)
    if leaders:
        shown = {
            s.run_id: "val/loss" if "val/log_loss" in s.means else "train/loss"
            for s in overlaid_runs(standings)
        }
        files = sweep_files(standings, writer.submit(reading.read_curves, store, shown).result())
        metrics: dict[str, float] = {}
        for position, (leader, run) in enumerate(zip(leaders, best_runs), 1):
            prefix = f"data{position}_" if len(leaders) > 1 else ""
            files[f"{prefix}config.yaml"] = run.files["config.yaml"]
            metrics |= {
                prefix + name: leader.means[name] for name in run.metrics if name in leader.means
            }
        lines = [f"Best on {leader.data}: {describe_keys(leader.keys)}" for leader in leaders]
        tags = {BEST: " ".join(run.id for run in best_runs)}
        record = Record("FINISHED", markdown([count, *lines]), metrics, files=files, tags=tags)
    writer.submit(writing.finish_run, store, parent, record).result()
    link = views.link(views.address_of(store), setup.experiment_id, parent)
    return Sweep(parent, link, standings, len(entries) - len(failures), failures, best_runs)


def _crown(setup: Setup, leader: Standing) -> Run:
    writer, store = setup.host.writer, setup.store
    names = ("results.json", "model.json", "config.yaml", "coefficients.csv")
    files = {
        name: writer.submit(reading.read_file, store, leader.run_id, name).result()
        for name in names
    }
    run = Run(leader.run_id, f"{setup.experiment} {describe_keys(leader.keys)}", files)
    writer.submit(writing.crown_run, store, run.id, run.report(), files["model.json"]).result()
    return run
