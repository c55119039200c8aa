"""What a sweep adds to the driver: a child run for each trial, and their ranking in the parent."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace

import pandas as pd

from ..base.errors import LogitlabError
from ..base.types import Curves
from ..base.wording import counted
from ..config.plan import Trial
from ..config.stored import CONFIG_YAML
from ..data.sources import Tables
from ..evaluation.results import LOWER_IS_BETTER, metric_name
from ..jobs import Failed, Outcome
from ..model.stored import MODEL_JSON
from ..reporting.terminal import command
from ..tracking.reading import StoredRun
from ..tracking.recorder import Recorder
from ..tracking.records import (
    Heading,
    Record,
    failed_record,
    markdown,
    trained_record,
    trial_heading,
)
from ..tracking.tags import BEST, TRIAL
from .admission import possible
from .host import Host
from .naming import data_label, describe_keys
from .ranking import Entry, Ranking, as_rows, rank, ranked_metric
from .request import Request
from .run import Run, read_run
from .summary import overlaid_curves, sweep_files

_MOST_PENDING = 3  # stacks; more would pile up in memory behind a slow store


@dataclass(frozen=True, repr=False)
class Sweep:
    """A finished sweep, as the Python interface gives it."""

    id: str
    link: str
    rankings: list[Ranking]
    finished: int
    failures: list[Entry]
    best_runs: list[Run]  # one for each ranking

    @property
    def best(self) -> Run:
        if len(self.best_runs) != 1:
            raise LogitlabError(f"This sweep has {len(self.best_runs)} best runs; see best_runs.")
        return self.best_runs[0]

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame(as_rows(self.rankings))

    def __repr__(self) -> str:
        return f"Sweep {self.id[:8]}: {self.finished} trials finished, {len(self.failures)} failed"


@dataclass
class Parent:
    """A sweep in progress, whose run the recorder has open."""

    request: Request
    tables: Tables
    outcomes_of: Callable[[Sequence[Trial]], Iterator[list[Outcome]]]
    recorder: Recorder
    host: Host
    entries: dict[str, Entry] = field(default_factory=dict)  # of stored children, by trial key
    pending: deque[tuple[Future[list[str]], list[Entry]]] = field(default_factory=deque)
    done: int = 0
    total: int = 0

    def sweep(self, trials: Sequence[Trial], experiment: str) -> Sweep:
        """Run the trials that the store lacks, rank all of them, and finish the parent."""
        plan = self.request.plan
        score, search = plan.session.rank, plan.session.search
        self.total = search.trials if search else len(trials)
        try:
            metric = metric_name("cv" if trials[0].config.split.folds else "val", score)
            link = self.recorder.save_view(metric, score in LOWER_IS_BETTER, plan.swept_keys)
            if self.request.resumed:
                self._recall(self.request.resumed)
            if search:
                from .search import run_search

                run_search(plan, search, self._scores_of)
            else:
                self._run_missing(trials)
            self.host.progress("Ranking", 0, None)
            return self._finish(experiment, link)
        except BaseException:
            store, again = self.recorder.store, [f"resume={self.recorder.run_id}"]
            if plan.session.tracking.uri:
                again.append(f"tracking.uri={store.without_secrets(store.uri)}")
            self.host.tell(f"To run the trials that are missing: {command('train', *again)}")
            raise

    def _recall(self, parent: StoredRun) -> None:
        for run in self.recorder.keep_finished_children(parent):
            self.entries[run.tags[TRIAL]] = Entry(run.id, run.tags, run.swept, run.metrics)
        self.host.tell(
            f"Resuming: {len(self.entries):,} of {counted(self.total, 'trial')} are done."
        )

    def _scores_of(self, drawn: Sequence[Trial]) -> list[float | None]:
        """For a search, which may draw a trial twice or draw one that does not suit its table."""
        distinct = list({trial.key: trial for trial in drawn}.values())
        suited = possible(distinct, self.tables)[0]
        self._count(len(drawn) - len(suited))
        self._run_missing(suited)
        score = self.request.plan.session.rank
        found = [self.entries[t.key].metrics if t.key in self.entries else {} for t in drawn]
        return [metrics.get(ranked_metric(metrics, score)) for metrics in found]

    def _run_missing(self, trials: Sequence[Trial]) -> None:
        missing = [trial for trial in trials if trial.key not in self.entries]
        self._count(len(trials) - len(missing))
        for outcomes in self.outcomes_of(missing):
            children = [self._child(outcome) for outcome in outcomes]
            entries = [
                Entry("", heading.tags | record.tags, outcome.trial.swept, record.metrics)
                for outcome, (heading, record) in zip(outcomes, children)
            ]
            self.pending.append((self.recorder.add_children(children), entries))
            self._collect(_MOST_PENDING)
        self._collect(0)

    def _child(self, outcome: Outcome) -> tuple[Heading, Record]:
        trial, name = outcome.trial, describe_keys(outcome.trial.swept)
        table, data = self.tables[trial.config], data_label(trial.config)
        heading = trial_heading(trial, table, name, data, self.recorder.run_id)
        if isinstance(outcome, Failed):
            self.host.tell(f"Failed: {name}: {outcome.error}")
            return heading, failed_record(outcome.error, outcome.curves)
        return heading, trained_record(outcome)

    def _collect(self, most_pending: int) -> None:
        """Give entries the ids of their runs, as the store makes those."""
        while self.pending and (len(self.pending) > most_pending or self.pending[0][0].done()):
            written, entries = self.pending.popleft()
            for run_id, entry in zip(written.result(), entries):
                self.entries[entry.tags[TRIAL]] = replace(entry, run_id=run_id)
            self._count(len(entries))

    def _count(self, trials: int) -> None:
        self.done += trials
        self.host.progress("Trials", self.done, self.total)

    def _finish(self, experiment: str, link: str) -> Sweep:
        recorder, entries = self.recorder, list(self.entries.values())
        rankings = rank(entries, self.request.plan.session.rank)
        best_runs = []
        for leader, *_ in rankings:
            name = f"{experiment} {describe_keys(leader.keys)}"
            best_runs.append(best := read_run(leader.run_id, name, recorder.read_file))
            recorder.publish(best.id, best.report(), best.files[MODEL_JSON.name])
        failures = [entry for entry in entries if entry.error]
        finished = len(entries) - len(failures)
        sweep = Sweep(recorder.run_id, link, rankings, finished, failures, best_runs)
        recorder.finish(_record_of(sweep, recorder.read_curves(overlaid_curves(rankings))))
        return sweep


def _record_of(sweep: Sweep, curves: Curves) -> Record:
    """The parent holds the ranking, and the scores and config of each best trial."""
    lines = [f"{counted(sweep.finished, 'trial')} finished and {len(sweep.failures):,} failed."]
    if not sweep.rankings:
        return Record("FAILED", lines[0])
    files = sweep_files(sweep.rankings, curves)
    metrics: dict[str, float] = {}
    for position, ((leader, *_), run) in enumerate(zip(sweep.rankings, sweep.best_runs), 1):
        prefix = f"data{position}_" if len(sweep.rankings) > 1 else ""
        files[prefix + CONFIG_YAML] = run.files[CONFIG_YAML]
        metrics |= {
            prefix + name: leader.means[name] for name in run.metrics if name in leader.means
        }
        lines.append(f"Best on {leader.data}: {describe_keys(leader.keys)}")
    best = {BEST: " ".join(run.id for run in sweep.best_runs)}
    return Record("FINISHED", markdown(lines), metrics, files=files, tags=best)
