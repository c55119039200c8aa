"""The one way into the store. Its writer makes the calls in order, here or in a helper process."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import contextmanager, suppress
from functools import partial
from typing import TypeVar

from ..base.errors import Interrupted, LogitlabError, describe
from ..base.processes import Inline, start_pool
from ..base.types import Curves
from . import internals, reading, views, writing
from .ownership import claim
from .reading import StoredRun
from .records import Heading, Record, markdown
from .store import Store, quiet_mlflow

T = TypeVar("T")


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
        self, store: Store, writer: Executor, experiment: str, within: StoredRun | None = None
    ) -> None:
        """Starts to open the experiment of this name, or else takes that of the run `within`."""
        self.store, self._writer = store, writer
        self._experiment: Future[tuple[str, ...]] = (
            Inline().submit(tuple, (within.experiment_id, ""))
            if within
            else self._submit(writing.open_experiment, experiment)
        )
        self._is_open = False

    @property
    def experiment_id(self) -> str:
        return self._experiment.result()[0]

    @property
    def notes(self) -> list[str]:
        """A database elsewhere holds no files, and the user should know what does."""
        location = self._experiment.result()[1]
        is_remote = self.store.is_database and not self.store.path
        return [f"The files of these runs go to {location}."] if is_remote and location else []

    @property
    def run_id(self) -> str:
        return self._run.result()

    @contextmanager
    def recording(self, heading: Heading, resumed: StoredRun | None = None) -> Iterator[None]:
        """The run is RUNNING until `finish`. If the block ends first, it is FAILED or KILLED."""
        self._heading, self._is_open = heading, True
        self._run = (
            self._submit(claim, resumed)
            if resumed
            else self._submit(writing.start_run, self.experiment_id, heading)
        )
        try:
            yield
        except BaseException as error:
            if self._is_open:
                with suppress(LogitlabError):
                    self.finish(_record_of(error))
            raise

    def finish(self, record: Record, with_model: bool = False) -> None:
        run_id, self._is_open = self.run_id, False
        self._submit(writing.finish_run, run_id, self._heading, record, with_model).result()

    def add_children(self, runs: Sequence[tuple[Heading, Record]]) -> Future[list[str]]:
        """Their ids, in time. Training need not wait for them."""
        return self._submit(writing.add_runs, self.experiment_id, runs)

    def keep_finished_children(self, parent: StoredRun) -> list[StoredRun]:
        """The others are retired, since a resumed sweep runs them again."""
        children = self._submit(reading.trials_in, parent.experiment_id, parent.id).result()
        unfinished = [run for run in children if run.status != "FINISHED"]
        self._submit(writing.retire_runs, unfinished).result()
        return [run for run in children if run.status == "FINISHED"]

    def save_view(self, metric: str, ascending: bool, keys: Sequence[str]) -> str:
        """The link that opens the children, ranked by `metric`."""
        experiment, sweep = self.experiment_id, self.run_id
        self._submit(views.save_sweep_view, experiment, sweep, metric, ascending, keys).result()
        return views.link(views.address_of(self.store), experiment, sweep)

    def publish(self, run_id: str, report: bytes, model: bytes) -> None:
        self._submit(writing.publish_run, run_id, report, model).result()

    def read_file(self, run_id: str, name: str) -> bytes:
        return self._submit(reading.read_file, run_id, name).result()

    def read_curves(self, metrics: dict[str, str]) -> Curves:
        return self._submit(reading.read_curves, metrics).result()

    def _submit(self, call: Callable[..., T], *arguments: object) -> Future[T]:
        return self._writer.submit(call, self.store, *arguments)


def _record_of(error: BaseException) -> Record:
    if isinstance(error, Exception):
        return Record("FAILED", markdown([describe(error)]))
    curves = error.curves if isinstance(error, Interrupted) else {}
    return Record("KILLED", "Interrupted before it finished.", curves=curves)
