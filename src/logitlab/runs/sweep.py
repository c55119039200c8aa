"""What a sweep adds to the driver: a child run for each trial, and their ranking in the parent."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from ..base.batching import grouped
from ..base.errors import LogitlabError
from ..base.news import News
from ..base.types import Files
from ..base.wording import counted, listing
from ..config.plan import Trial
from ..config.stored import CONFIG_YAML
from ..data.sources import Tables
from ..jobs import Failed, Outcome
from ..model.stored import MODEL_JSON
from ..reporting.notebook import titled_html
from ..tracking.reading import StoredRun
from ..tracking.recorder import Recorder
from ..tracking.records import (
    Heading,
    Record,
    failed_record,
    markdown,
    run_link,
    trained_record,
    trial_heading,
)
from ..tracking.tags import BEST, TRIAL
from ..tracking.views import SweepOrder, View
from .admission import possible
from .host import Host
from .naming import data_label, dataset_of, describe_keys, trial_name
from .ranking import Entry, Ranking, as_rows, is_minimised, places_by_run, rank, ranked_metric
from .request import Request
from .run import Run, read_run
from .summary import ranking_files, ranking_tables
from .sweep_charts import chart_files
from .ties import tie_sentence

_MOST_PENDING = 3  # stacks; more would pile up in memory behind a slow store
_DRAWN_DIGITS = 4
_SHOWN_REASONS = 3
_SHOWN_ROWS = 20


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
    def leaks(self) -> list[str]:
        return list(dict.fromkeys(leak for run in self.best_runs for leak in run.results.leaks))

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame(as_rows(self.rankings))

    def _repr_html_(self) -> str:
        return titled_html(repr(self), self.leaks, ranking_tables(self.rankings, _SHOWN_ROWS))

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
    asked: dict[str, Trial] = field(default_factory=dict)  # of a launcher, by key
    pending: deque[tuple[Future[list[str]], list[Entry]]] = field(default_factory=deque)
    tracebacks: set[str] = field(default_factory=lambda: {""})
    done: int = 0
    total: int = 0

    def sweep(self, trials: Sequence[Trial], experiment: str) -> Sweep:
        """Run the trials that the store lacks, rank all of them, and finish the parent."""
        plan = self.request.plan
        score, search = plan.session.rank, plan.session.search
        self.total = search.trials if search else len(trials)
        metric = ranked_metric(["cv/log_loss"] if trials[0].config.split.folds else [], score)
        order = SweepOrder(metric, is_minimised(score, {}), plan.swept_keys)
        self.recorder.save_sweep_view(order)
        self.recorder.heading_of_child = lambda key: self._heading(self.asked[key])
        if self.request.resumed:
            self._recall(self.request.resumed)
        if search:
            from .search import run_search

            digits = None if self.request.resumed and self.request.from_version_1 else _DRAWN_DIGITS
            run_search(plan, search, self._losses_of, digits)
        else:
            self._run_missing(trials)
        self.host.progress("Ranking", 0, None, "")
        return self._finish(experiment, order)

    def hear(self, news: Sequence[News]) -> None:
        """Called on another thread."""
        self.recorder.hear(news)
        if losses := {n.trial: curve[-1] for n in news if (curve := n.curves.get("train/loss"))}:
            note = f"{len(losses):,} training, lowest loss {min(losses.values()):.4f}"
            self.host.progress("Trials", self.done, self.total, note)

    def _recall(self, parent: StoredRun) -> None:
        for run in self.recorder.keep_finished_children(parent):
            self.entries[run.tags[TRIAL]] = Entry(run.id, run.tags, run.swept, run.metrics)
        self.host.tell(
            f"Resuming: {len(self.entries):,} of {counted(self.total, 'trial')} are done."
        )

    def _losses_of(self, drawn: Sequence[Trial]) -> list[float | None]:
        """For a search, which may draw a trial twice or draw one that does not suit its table."""
        distinct = list({trial.key: trial for trial in drawn}.values())
        suited = possible(distinct, self.tables)[0]
        self._count(len(drawn) - len(suited))
        self._run_missing(suited)
        score = self.request.plan.session.rank

        def loss(entry: Entry | None) -> float | None:
            value = entry.metrics.get(ranked_metric(entry.metrics, score)) if entry else None
            return -value if entry and value and not is_minimised(score, entry.tags) else value

        return [loss(self.entries.get(trial.key)) for trial in drawn]

    def _run_missing(self, trials: Sequence[Trial]) -> None:
        missing = [trial for trial in trials if trial.key not in self.entries]
        self.asked |= {trial.key: trial for trial in missing}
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

    def _heading(self, trial: Trial) -> Heading:
        config, table = trial.config, self.tables[trial.config]
        described = trial_name(trial), data_label(config), dataset_of(config, table)
        return trial_heading(trial, table, *described, self.recorder.run_id)

    def _child(self, outcome: Outcome) -> tuple[Heading, Record]:
        heading = self._heading(outcome.trial)
        if not isinstance(outcome, Failed):
            return heading, trained_record(outcome)
        if outcome.traceback not in self.tracebacks:  # many trials may meet one fault
            self.tracebacks.add(outcome.traceback)
            self.host.show_traceback(outcome.traceback)
        self.host.tell(f"Failed: {describe_keys(outcome.trial.swept)}: {outcome.error}")
        return heading, failed_record(outcome)

    def _collect(self, most_pending: int) -> None:
        """Give entries the ids of their runs, as the store makes those."""
        while self.pending and (len(self.pending) > most_pending or self.pending[0][0].done()):
            written, entries = self.pending.popleft()
            for run_id, entry in zip(written.result(), entries):
                self.entries[entry.tags[TRIAL]] = replace(entry, run_id=run_id)
            self._count(len(entries))

    def _count(self, trials: int) -> None:
        self.done += trials
        self.host.progress("Trials", self.done, self.total, "")

    def _finish(self, experiment: str, order: SweepOrder) -> Sweep:
        recorder, entries = self.recorder, list(self.entries.values())
        rankings = rank(entries, self.request.plan.session.rank)
        best_runs = []
        for leader, *_ in rankings:
            name = f"{experiment} {describe_keys(leader.keys)}"
            best_runs.append(best := read_run(leader.run_id, name, recorder.read_file))
            recorder.publish(best.id, best.report(), best.files[MODEL_JSON.name])
        failures = [entry for entry in entries if entry.error]
        finished = len(entries) - len(failures)
        recorder.save_ranks(places_by_run(rankings), [run.id for run in best_runs])
        view = recorder.save_sweep_view(order, has_ranks=bool(rankings))
        link = view.link(recorder.address())
        sweep = Sweep(recorder.run_id, link, rankings, finished, failures, best_runs)
        files = ranking_files(rankings, failures, sweep.leaks)
        files |= chart_files(rankings, recorder.read_curves)
        recorder.finish(_record_of(sweep, view, files))
        return sweep


def _record_of(sweep: Sweep, view: View, files: Files) -> Record:
    """The parent holds the ranking, and the scores and config of each best trial."""
    metrics: dict[str, float] = {}
    for position, ((leader, *_), run) in enumerate(zip(sweep.rankings, sweep.best_runs), 1):
        prefix = f"data{position}_" if len(sweep.rankings) > 1 else ""
        files[prefix + CONFIG_YAML] = run.files[CONFIG_YAML]
        metrics |= {
            prefix + name: leader.means[name] for name in run.metrics if name in leader.means
        }
    best = {BEST: " ".join(run.id for run in sweep.best_runs)}
    status: Any = "FINISHED" if sweep.rankings else "FAILED"
    return Record(status, _description(sweep, view), metrics, files=files, tags=best)


def _description(sweep: Sweep, view: View) -> str:
    """MLflow shows about three lines at first."""
    links = {
        "Ranked table": view.link(),
        "Curves": f"{view.link()}&compareRunsMode=CHART",
        "ranking.html": run_link(view.experiment_id, sweep.id, "ranking.html"),
    }
    count = f"{counted(sweep.finished, 'trial')} finished and {len(sweep.failures):,} failed."
    lines = [" ".join([count, " · ".join(f"[{title}]({to})" for title, to in links.items())])]
    lines += [markdown([leak]) for leak in sweep.leaks]
    for ranking in sweep.rankings:
        leader = ranking[0]
        link = run_link(view.experiment_id, leader.run_id)
        best = f"[{markdown([describe_keys(leader.keys)])}]({link})"
        data = markdown([f"on {leader.data}"]) if len(sweep.rankings) > 1 else ""
        lines.append(
            f"Best {data}".strip() + f": {best}. {markdown([tie_sentence(ranking) or ''])}"
        )
    reasons = grouped(sweep.failures, lambda entry: entry.error)
    for alike in reasons[:_SHOWN_REASONS]:
        which = listing((describe_keys(entry.keys) for entry in alike), 2)
        lines.append(markdown([f"Failed: {which}: {alike[0].error}"]))
    if len(reasons) > _SHOWN_REASONS:
        lines.append("The other failures are in ranking.html.")
    return "  \n".join(lines)
