"""Finding runs, and reading what they stored."""

import json
import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from ..base.errors import LogitlabError, first_line
from ..base.wording import listing
from . import internals
from .store import Store
from .tags import BEST, DATA, ERROR, HELD_OUT, KIND, PARENT, SWEPT, USER

if TYPE_CHECKING:
    from mlflow import MlflowClient


@dataclass(frozen=True)
class StoredRun:
    id: str
    name: str
    experiment_id: str
    status: str
    started: int
    ended: int
    metrics: dict[str, float]
    params: dict[str, str]
    tags: dict[str, str]

    @property
    def kind(self) -> str | None:
        return self.tags.get(KIND)

    @property
    def swept(self) -> dict[str, str]:
        return json.loads(self.tags.get(SWEPT, "{}"))


def _stored(run: Any) -> StoredRun:
    info, data = run.info, run.data
    return StoredRun(
        info.run_id, info.run_name, info.experiment_id, info.status, info.start_time or 0,
        info.end_time or 0, data.metrics, data.params, data.tags,
    )  # fmt: skip


def _pages(call: Any) -> Iterator[Any]:
    token = None
    while True:
        page = call(page_token=token)
        yield from page
        if not (token := page.token):
            return


def _search(
    client: MlflowClient, experiments: list[str], where: str, order: str | None, most: int | None
) -> list[StoredRun]:
    def page(page_token: str | None = None) -> Any:
        return client.search_runs(
            experiments,
            where,
            max_results=min(most or 5000, 5000),
            order_by=[order] if order else None,
            page_token=page_token,
        )

    return [_stored(run) for run in (page() if most else _pages(page))]


def trials_in(store: Store, experiment_id: str, sweep_id: str | None = None) -> list[StoredRun]:
    """All the runs that trained, or those of one sweep, the oldest first."""
    if store.path:
        runs = [StoredRun(*run) for run in internals.read_runs(store.path, experiment_id)]
        return [r for r in runs if DATA in r.tags and sweep_id in (None, r.tags.get(PARENT))]
    where = f"tags.`{PARENT}` = '{sweep_id}'" if sweep_id else f"tags.`{DATA}` != ''"
    with store.client() as client:
        return _search(client, [experiment_id], where, "attributes.start_time", None)


def evaluations_in(store: Store, experiment_ids: list[str], most: int) -> list[StoredRun]:
    """The last that finished, the latest first."""
    where = f"attributes.status = 'FINISHED' and tags.`{KIND}` = 'evaluation'"
    with store.client() as client:
        return _search(client, experiment_ids, where, "attributes.start_time DESC", most)


def running_in(store: Store, experiment_ids: Sequence[str]) -> list[StoredRun]:
    with store.client() as client:
        return _search(client, list(experiment_ids), "attributes.status = 'RUNNING'", None, None)


def last_started(store: Store, experiment_ids: Sequence[str]) -> StoredRun | None:
    with store.client() as client:
        found = _search(client, list(experiment_ids), "", "attributes.start_time DESC", 1)
    return found[0] if found else None


def experiments(store: Store) -> dict[str, str]:
    """Ids by name, the most recently changed first."""
    store.open(create=False)
    with store.client() as client:
        return {e.name: e.experiment_id for e in _pages(client.search_experiments)}


def find_run(store: Store, reference: str) -> StoredRun:
    """By id, by the start of one, or `latest`: the user's last training run or sweep to finish."""
    if as_uri := re.fullmatch(r"runs:/+(\w+)(/model(\.json)?)?/?", reference):
        reference = as_uri[1]
    if reference != "latest" and not re.fullmatch("[0-9a-f]{1,32}", reference):
        raise LogitlabError(f"{reference!r} is not a file, a run id, the start of one, or latest.")
    if reference.isdigit() and len(reference) < 4:
        raise LogitlabError(
            f"{reference} looks like a rank. Give the id from the table's run column."
        )
    if reference == "latest":
        return last_finished(store, ("run", "sweep"))
    ids = list(experiments(store).values())
    with store.client() as client:
        found = _search(client, ids, f"attributes.run_id LIKE '{reference}%'", None, 5)
    if not found:
        raise LogitlabError(f"The store {store} has no run {reference}.")
    if len(found) > 1:
        raise LogitlabError(f"{reference} starts several run ids: {listing(r.id for r in found)}.")
    return found[0]


def last_finished(store: Store, kinds: Sequence[str]) -> StoredRun:
    wheres = [f"attributes.status = 'FINISHED' and tags.`{KIND}` = '{kind}'" for kind in kinds]
    return max(_latest(store, wheres, "end_time", "finished run"), key=lambda run: run.ended)


def find_sweep(store: Store, reference: str) -> StoredRun:
    """Here `latest` is the last sweep to start, whether or not it finished."""
    if reference != "latest":
        if (run := find_run(store, reference)).kind != "sweep":
            raise LogitlabError(f"Run {run.id[:8]} ({run.name}) is not a sweep.")
        return run
    return _latest(store, [f"tags.`{KIND}` = 'sweep'"], "start_time", "sweep")[0]


def find_resumable(store: Store, reference: str) -> StoredRun:
    """Here `latest` is the last sweep to start, or a single run that was stopped after that."""
    if reference == "latest":
        # A run of format version 1 has no such tag, and no checkpoint.
        stopped = f"attributes.status = 'KILLED' and tags.`{HELD_OUT}` != ''"
        wheres = [f"tags.`{KIND}` = 'sweep'", f"tags.`{KIND}` = 'run' and {stopped}"]
        found = _latest(store, wheres, "start_time", "sweep or interrupted run")
        return max(found, key=lambda run: run.started)
    run = find_run(store, reference)
    if run.kind == "trial":
        raise LogitlabError(
            f"Run {run.id[:8]} is a trial. Resume its sweep, {run.tags[PARENT][:8]}."
        )
    if run.kind != "sweep" and (run.kind != "run" or run.status == "FINISHED" or ERROR in run.tags):
        raise LogitlabError(
            f"Run {run.id[:8]} ({run.name}) is not a sweep or an interrupted run. To train again, "
            f"use --from {run.id[:8]}."
        )
    return run


def _latest(store: Store, wheres: Sequence[str], time: str, what: str) -> list[StoredRun]:
    """The user's last for each filter. Failing that anyone's, in a store on this disk."""
    ids, own = list(experiments(store).values()), f" and tags.`{USER}` = '{store.user}'"
    with store.client() as client:
        for whose in (own, "") if store.path else (own,):
            pages = (_search(client, ids, w + whose, f"attributes.{time} DESC", 1) for w in wheres)
            if found := [run for page in pages for run in page]:
                return found
    of_user = "" if store.path else f" of the user {store.user}. Give a run's id"
    raise LogitlabError(f"The store {store} has no {what}{of_user}.")


def find_trained(store: Store, reference: str, finished: bool = True) -> StoredRun:
    return trained_run(store, find_run(store, reference), finished)


def trained_run(store: Store, run: StoredRun, finished: bool = True) -> StoredRun:
    """The run, if it has a model. A sweep stands for its best trial."""
    if run.kind == "sweep" and run.status == "FINISHED":
        best = run.tags[BEST].split()
        if len(best) > 1:
            raise LogitlabError(
                f"That sweep has a best trial for each data set. Name one: {listing(best)}."
            )
        run = find_run(store, best[0])
    if run.status != "FINISHED" and (finished or run.kind == "sweep"):
        raise LogitlabError(f"Run {run.id[:8]} is {run.status}, so it has no model.")
    if run.kind not in ("run", "trial"):
        raise LogitlabError(
            f"Run {run.id[:8]} ({run.name}) did not train a model. `logitlab runs` lists it."
        )
    return run


def read_file(store: Store, run_id: str, name: str) -> bytes:
    with store.client() as client, tempfile.TemporaryDirectory() as folder:
        return Path(client.download_artifacts(run_id, name, folder)).read_bytes()


def read_file_if_any(store: Store, run_id: str, name: str) -> bytes | None:
    with store.client() as client:
        is_there = any(file.path == name for file in client.list_artifacts(run_id))
    return read_file(store, run_id, name) if is_there else None


def read_logged_model(store: Store, uri: str) -> tuple[bytes, StoredRun | None]:
    """The model.json behind a `models:/` URI, and its run. None of the model's code is run."""
    store.open(create=False)
    with store.client() as client, tempfile.TemporaryDirectory() as folder:
        from mlflow.exceptions import MlflowException

        try:
            files = internals.files_at(uri, store.uri)
            model, card = (
                Path(files.download_artifacts(name, folder)).read_bytes()
                for name in ("data/model.json", "MLmodel")
            )
        except (MlflowException, OSError) as error:
            reason = store.without_secrets(first_line(error))
            raise LogitlabError(
                f"The store {store} has no logitlab model {uri}: {reason}"
            ) from None
        try:
            return model, _stored(client.get_run(yaml.safe_load(card)["run_id"]))
        except MlflowException, KeyError:  # it was registered from an export
            return model, None


def read_curves(store: Store, keys: dict[str, str]) -> dict[str, list[float]]:
    """For each run, the history of the metric that `keys` names."""
    with store.client() as client:
        histories = {run: client.get_metric_history(run, key) for run, key in keys.items()}
    return {run: [m.value for m in sorted(h, key=lambda m: m.step)] for run, h in histories.items()}
