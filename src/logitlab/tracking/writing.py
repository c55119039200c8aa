"""The recorder's writes. A run becomes FINISHED only after all of it is stored."""

import shutil
import tempfile
import time
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..base.errors import LogitlabError, describe
from ..base.files import write_files
from ..base.types import Files
from ..base.wording import shorten
from . import internals
from .metrics import Point, as_stored, curve_points, log_points, score_points, stored_epochs
from .models import log_model
from .ownership import this_process
from .reading import StoredRun
from .records import CHECKPOINT, REPORT_HTML, Begun, Heading, Record
from .rescue import rescue
from .store import Store, patiently
from .tags import DESCRIPTION, KIND, OWNER, USER

if TYPE_CHECKING:
    from mlflow import MlflowClient

_LONGEST_NAME, _LONGEST_TAG, _LONGEST_PARAM = 240, 8_000, 6_000  # that MLflow takes


def start_run(
    store: Store, experiment_id: str, heading: Heading, started: float | None = None
) -> str:
    with store.client() as client:
        run_id = str(_create(client, store, experiment_id, heading, started).run_id)
        _describe(client, run_id, heading)
        _log_files(client, run_id, heading.files)
        return run_id


def set_tags(store: Store, by_run: Mapping[str, Mapping[str, str | None]]) -> None:
    """None removes a tag."""
    with store.client() as client:
        for run_id, tags in by_run.items():
            for key, value in tags.items():
                if value is None:
                    client.delete_tag(run_id, key)
                else:
                    client.set_tag(run_id, key, value, synchronous=True)


def keep_checkpoint(store: Store, run_id: str, checkpoint: bytes) -> None:
    with store.client() as client:
        _log_files(client, run_id, {CHECKPOINT: checkpoint})


def drop_checkpoint(store: Store, run_id: str) -> None:
    """Where the store allows it. A finished run has no use for one."""
    with suppress(Exception), store.client() as client:
        location = client.get_run(run_id).info.artifact_uri
        internals.files_at(location, store.uri).delete_artifacts(CHECKPOINT)


def finish_run(
    store: Store, begun: Begun, heading: Heading, record: Record, with_model: bool
) -> None:
    """If the store fails, the files are kept on disk and the error says where."""
    run_id = begun.run_id
    try:
        with store.client() as client:
            _log(client, store, begun, record)
            if with_model:
                log_model(client, run_id, record.files["model.json"])
            client.set_terminated(run_id, record.status)
    except Exception as error:
        _mark_failed(store, [run_id], error)
        files = heading.files | record.files
        raise LogitlabError(f"{describe(error)} {rescue({run_id: files})}".strip()) from None


def add_runs(
    store: Store, experiment_id: str, runs: Sequence[tuple[Heading, Record, Begun | None]]
) -> list[str]:
    """Runs that have ended. Only those that trained for long have begun in the store.

    The client takes longer for a run than a small trial does to train. So in a local store, it
    writes only the first on each data set, and the others go straight into the database.
    """
    stored: dict[int, str] = {}
    firsts: dict[str, Any] = {}  # MLflow's RunInfo, by the data
    copies: dict[int, internals.WholeRun] = {}
    opened = {at: begun for at, (_, _, begun) in enumerate(runs) if begun}
    try:
        with store.client() as client:
            for at, (heading, record, _) in enumerate(runs):
                started, ended = record.period or (None, None)
                if at not in opened and (first := firsts.get(repr(heading.datasets))):
                    copies[at] = _like(first, store, heading, record)
                    files = heading.files | record.files  # first, so that a stored run is whole
                    write_files(internals.folder_at(copies[at].artifact_uri), files)
                    continue
                if at not in opened:
                    info = _create(client, store, experiment_id, heading, started)
                    opened[at] = Begun(info.run_id)
                    _describe(client, info.run_id, heading)
                    record = replace(record, files=heading.files | record.files)
                    if store.path and info.artifact_uri.startswith("file:"):
                        firsts[repr(heading.datasets)] = info
                _log(client, store, opened[at], record)
                client.set_terminated(opened[at].run_id, record.status, _milliseconds(ended))
                stored[at] = opened[at].run_id
            if copies and store.path:
                internals.insert_runs(store.path, list(copies.values()))
                stored |= {at: run.run_id for at, run in copies.items()}
    except Exception as error:
        for copy in copies.values():
            shutil.rmtree(internals.folder_at(copy.artifact_uri).parent, ignore_errors=True)
        _mark_failed(
            store, [begun.run_id for at, begun in opened.items() if at not in stored], error
        )
        rest = (run for at, run in enumerate(runs) if at not in stored)
        unsaved = {uuid.uuid4().hex: heading.files | record.files for heading, record, _ in rest}
        raise LogitlabError(f"{describe(error)} {rescue(unsaved)}".strip()) from None
    return [stored[at] for at in range(len(runs))]


def _like(first: Any, store: Store, heading: Heading, record: Record) -> internals.WholeRun:
    run_id, now = uuid.uuid4().hex, time.time()
    location = first.artifact_uri.replace(first.run_id, run_id)
    started, ended = record.period or (now, now)
    return internals.WholeRun(
        run_id,
        first.run_id,
        shorten(heading.name, _LONGEST_NAME),
        record.status,
        (int(1000 * started), int(1000 * ended)),
        location,
        _first_tags(store, heading) | _last_tags(record),
        _params(heading),
        as_stored(run_id, _points(record, {}), int(1000 * now)),
    )


def end_runs(store: Store, run_ids: Sequence[str], description: str) -> None:
    """Trials that were training when their sweep stopped."""
    with store.client() as client:
        for run_id in run_ids:
            client.set_tag(run_id, DESCRIPTION, description, synchronous=True)
            client.set_terminated(run_id, "KILLED")


def publish_run(store: Store, run_id: str, report: bytes, model: bytes) -> None:
    """Give a sweep's best trial what a single run has."""
    with store.client() as client:
        _log_files(client, run_id, {REPORT_HTML: report})
        outputs = client.get_run(run_id).outputs
        if not (outputs and outputs.model_outputs):  # a resumed sweep may have done this
            log_model(client, run_id, model)


def retire_runs(store: Store, runs: Sequence[StoredRun]) -> None:
    """Delete them, or without the right to do so leave them as they ended."""
    with store.client() as client:
        from mlflow.exceptions import MlflowException

        for run in runs:
            try:
                client.delete_run(run.id)
            except MlflowException:
                if run.status == "RUNNING":
                    client.set_terminated(run.id, "KILLED")


def _create(
    client: MlflowClient,
    store: Store,
    experiment_id: str,
    heading: Heading,
    started: float | None,
) -> Any:
    """Gives MLflow's RunInfo."""
    name, tags = shorten(heading.name, _LONGEST_NAME), _first_tags(store, heading)
    return patiently(client.create_run, experiment_id, _milliseconds(started), tags, name).info


def _first_tags(store: Store, heading: Heading) -> dict[str, str]:
    tags = heading.tags | {OWNER: this_process(), USER: store.user}
    return {key: shorten(value, _LONGEST_TAG) for key, value in tags.items()}


def _last_tags(record: Record) -> dict[str, str]:
    tags = record.tags | ({DESCRIPTION: record.description} if record.description else {})
    return {key: shorten(value, _LONGEST_TAG) for key, value in tags.items()}


def _params(heading: Heading) -> dict[str, str]:
    return {key: shorten(value, _LONGEST_PARAM) for key, value in heading.params.items()}


def _points(record: Record, stored: Mapping[str, int]) -> list[Point]:
    return [*score_points(record.metrics), *curve_points(record.curves, stored)]


def _milliseconds(seconds: float | None) -> int | None:
    return None if seconds is None else int(1000 * seconds)


def _describe(client: MlflowClient, run_id: str, heading: Heading) -> None:
    from mlflow.entities import Param
    from mlflow.exceptions import MlflowException

    params = [Param(*pair) for pair in _params(heading).items()]
    client.log_batch(run_id, params=params, synchronous=True)
    context = "evaluation" if heading.tags[KIND] == "evaluation" else "training"
    inputs = [dataset.as_input(context) for dataset in heading.datasets]
    try:
        client.log_inputs(run_id, inputs)
    except MlflowException:  # another run made the data set between MLflow's look and its insert
        client.log_inputs(run_id, inputs)


def _log(client: MlflowClient, store: Store, begun: Begun, record: Record) -> None:
    from mlflow.entities import RunTag

    _log_files(client, begun.run_id, record.files)  # first, as it reads all that the run holds
    stored = stored_epochs(store, begun.run_id) if begun.stored is None else begun.stored
    log_points(store, {begun.run_id: _points(record, stored)})
    if tags := [RunTag(*pair) for pair in _last_tags(record).items()]:
        client.log_batch(begun.run_id, tags=tags, synchronous=True)


def _log_files(client: MlflowClient, run_id: str, files: Files) -> None:
    if files:
        with tempfile.TemporaryDirectory() as folder:
            write_files(Path(folder), files)
            client.log_artifacts(run_id, folder)


def _mark_failed(store: Store, run_ids: Sequence[str], error: Exception) -> None:
    """It gives up at the first failure, since a server that is down holds each call for long."""
    with suppress(LogitlabError), store.client() as client:
        for run_id in run_ids:
            client.set_terminated(run_id, "FAILED")
            client.set_tag(run_id, DESCRIPTION, f"Could not be stored: {describe(error)}")
