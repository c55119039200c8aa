"""The one way into the store. Its writer makes the calls in order, here or in a helper process."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

from ..base.errors import LogitlabError, describe
from ..base.news import News
from ..base.processes import Inline, start_pool
from ..base.types import Curves
from ..reporting.charts import COLOURS, colour
from . import internals, reading, tags, views, writing
from .address import address_of
from .experiments import open_experiment
from .live import Live
from .metrics import Place, log_points
from .ownership import claim
from .provenance import git_tags
from .reading import StoredRun
from .records import CHECKPOINT, Begun, Heading, Record, markdown
from .store import Store, quiet_mlflow


def writer_process(prepared: Callable[[], None]) -> Executor:
    """MLflow loads and writes there, while this process loads torch and trains."""
    return start_pool(1, partial(_prepare_writer, prepared))


def _prepare_writer(prepared: Callable[[], None]) -> None:
    with quiet_mlflow():
        internals.import_backend()
    prepared()


class Recorder:
    """Records one command: its run and, in a sweep, that run's children."""

    def __init__(
        self,
        store: Store,
        writer: Executor,
        experiment: str,
        labels: Mapping[str, str],
        within: StoredRun | None = None,
    ) -> None:
        """Starts to open the experiment of this name, or else takes that of the run `within`.

        Every run gets the tags `labels`.
        """
        self.store, self._writer, self._labels = store, writer, dict(labels)
        self._experiment: Future[tuple[str, ...]] = (
            Inline().submit(tuple, (within.experiment_id, ""))
            if within
            else self._submit(open_experiment, experiment)
        )
        self._git = writer.submit(git_tags)
        self._live = Live(self._submit, self._begin)
        self._colours = itertools.cycle(COLOURS)
        self._is_open = False
        self.heading_of_child: Callable[[str], Heading] | None = None  # by the trial's key

    @property
    def experiment_id(self) -> str:
        return self._experiment.result()[0]

    @property
    def notes(self) -> list[str]:
        """A database elsewhere holds no files, and the user should know what does."""
        location = self._experiment.result()[1]
        is_remote = self.store.is_database and not self.store.path
        return [f"The files of these runs go to {location}."] if is_remote and location else []

    @contextmanager
    def recording(
        self,
        heading: Heading,
        resumed: StoredRun | None = None,
        advice: Callable[[str], str] | None = None,
    ) -> Iterator[None]:
        """The run is RUNNING until `finish`. If the block ends first, it is FAILED or KILLED.

        `advice` says how to continue the run with this id.
        """
        self._heading, self._resumed = heading, resumed
        self._run = self._submit(claim, resumed) if resumed else self._start(heading)
        self._is_open, lines = True, []
        try:
            if advice:  # said now, since a process that is killed says nothing
                lines.append(advice(self.run_id))
                description = markdown(["Not finished yet. If it has stopped:", *lines])
                self._submit(writing.set_tags, {self.run_id: {tags.DESCRIPTION: description}})
            yield
        except BaseException as error:
            if self._is_open:
                with suppress(LogitlabError):
                    self._abandon(error, lines)
            raise

    @property
    def has_run(self) -> bool:
        return hasattr(self, "_run") and not self._run.exception()

    @property
    def run_id(self) -> str:
        return self._run.result()

    def hear(self, news: Sequence[News]) -> None:
        self._live.hear(news)

    def checkpoint(self) -> bytes | None:
        """The last of the run that is resumed."""
        return self._submit(reading.read_file_if_any, self.run_id, CHECKPOINT).result()

    def finish(self, record: Record, with_model: bool = False) -> None:
        begun = self._live.end(self._heading.tags.get(tags.TRIAL, "")) or self._own_run()
        self._is_open = False
        self._submit(writing.finish_run, begun, self._heading, record, with_model).result()
        if record.status == "FINISHED" and (self._resumed or self._live.has_stored_checkpoint):
            self._submit(writing.drop_checkpoint, self.run_id).result()

    def add_children(self, runs: Sequence[tuple[Heading, Record]]) -> Future[list[str]]:
        """Their ids, in time. Training need not wait for them."""
        ended = [
            (self._labelled(heading), record, self._live.end(heading.tags[tags.TRIAL]))
            for heading, record in runs
        ]
        return self._submit(writing.add_runs, self.experiment_id, ended)

    def keep_finished_children(self, parent: StoredRun) -> list[StoredRun]:
        """The others are retired, since a resumed sweep runs them again."""
        children = self._submit(reading.trials_in, parent.experiment_id, parent.id).result()
        unfinished = [run for run in children if run.status != "FINISHED"]
        self._submit(writing.retire_runs, unfinished).result()
        unmarked = {run.id: {tags.IS_BEST: None} for run in children if tags.IS_BEST in run.tags}
        self._submit(writing.set_tags, unmarked).result()
        return [run for run in children if run.status == "FINISHED"]

    def save_views(self, targets: Iterable[str]) -> None:
        """The experiment's. A run is worth keeping without them, so nothing waits for this."""
        self._submit(views.save_experiment_views, self.experiment_id, list(targets))

    def save_sweep_view(self, order: views.SweepOrder, has_ranks: bool = False) -> views.View:
        arguments = self.experiment_id, self.run_id, order, has_ranks
        self._submit(views.save_sweep_view, *arguments).result()
        return views.sweep_view(self.experiment_id, self.run_id)

    def save_ranks(self, places: Mapping[str, Place], best: Sequence[str]) -> None:
        """The runs that a chart shows at first get colours that differ."""
        self._submit(log_points, {run: place.points() for run, place in places.items()}).result()
        leaders = sorted(places, key=lambda run: places[run].rank)[: len(COLOURS)]
        labels = {run: {tags.COLOUR: colour(position)} for position, run in enumerate(leaders)}
        for run in best:
            labels.setdefault(run, {})[tags.IS_BEST] = "best"
        self._submit(writing.set_tags, labels).result()

    def address(self) -> str:
        return self._submit(address_of).result()

    def publish(self, run_id: str, report: bytes, model: bytes) -> None:
        self._submit(writing.publish_run, run_id, report, model).result()

    def read_file(self, run_id: str, name: str) -> bytes:
        return self._submit(reading.read_file, run_id, name).result()

    def read_curves(self, metrics: dict[str, str]) -> Curves:
        return self._submit(reading.read_curves, metrics).result()

    def _start(self, heading: Heading) -> Future[str]:
        """In the colour after that of the experiment's last run."""
        last = self._submit(reading.last_started, [self.experiment_id]).result()
        if last and last.tags.get(tags.COLOUR) in COLOURS:
            while next(self._colours) != last.tags[tags.COLOUR]:
                pass
        return self._submit(writing.start_run, self.experiment_id, self._labelled(heading))

    def _labelled(self, heading: Heading) -> Heading:
        labels = {tags.COLOUR: next(self._colours)} | self._git.result() | self._labels
        return replace(heading, tags=labels | heading.tags)

    def _begin(self, trial: str, started: float) -> Begun:
        if self.heading_of_child is None:
            return self._own_run()
        heading = self._labelled(self.heading_of_child(trial))
        return Begun(self._submit(writing.start_run, self.experiment_id, heading, started).result())

    def _own_run(self) -> Begun:
        return Begun(self.run_id, None if self._resumed else {})

    def _abandon(self, error: BaseException, advice: Sequence[str]) -> None:
        children = [run for run in self._live.stop() if run != self.run_id]
        self._submit(writing.end_runs, children, markdown(["Its sweep stopped.", *advice]))
        if isinstance(error, Exception):
            self.finish(Record("FAILED", markdown([describe(error), *advice])))
        else:
            self.finish(Record("KILLED", markdown(["Interrupted before it finished.", *advice])))

    def _submit[T](self, call: Callable[..., T], *arguments: object) -> Future[T]:
        return self._writer.submit(call, self.store, *arguments)
