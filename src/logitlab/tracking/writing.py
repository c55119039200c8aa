"""The recorder's writes. A run becomes FINISHED only after all of it is stored."""

import shutil
import tempfile
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..base.errors import LogitlabError, describe
from ..base.types import Files
from ..base.wording import shorten
from . import internals
from .models import log_model
from .ownership import is_alive, this_process
from .reading import StoredRun
from .records import REPORT_HTML, Heading, Record
from .store import Store, patiently
from .tags import DESCRIPTION, OWNER, USER
from .views import save_experiment_view

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Param

RESCUE_FOLDER = "logitlab-unsaved"


def open_experiment(store: Store, name: str) -> tuple[str, str]:
    """The experiment's id, and the place of its files.

    It is made if need be, and its dead runs are marked as such.
    """
    store.open(create=True)
    with store.client() as client:
        from mlflow.exceptions import MlflowException

        if (experiment := client.get_experiment_by_name(name)) is None:
            try:
                kind = {"mlflow.experimentKind": "custom_model_development"}
                patiently(client.create_experiment, name, store.artifact_root, kind)
            except MlflowException as error:
                if error.error_code != "RESOURCE_ALREADY_EXISTS":  # another run was quicker
                    raise
            experiment = client.get_experiment_by_name(name)
        assert experiment is not None
        if experiment.lifecycle_stage == "deleted":
            uri = store.without_secrets(store.uri)
            raise LogitlabError(
                f"The experiment {name!r} was deleted. Set tracking.experiment=ANOTHER_NAME, or "
                f"restore it: MLFLOW_TRACKING_URI='{uri}' mlflow experiments restore -x "
                f"{experiment.experiment_id}"
            )
        location = experiment.artifact_location
        if store.is_database and location.startswith("mlflow-artifacts:"):
            raise LogitlabError(
                f"The experiment {name!r} keeps its files behind an MLflow server. Set "
                "tracking.uri to that server's URL, or set tracking.experiment=ANOTHER_NAME."
            )
        if store.path:
            internals.adopt_if_lost(store.path, experiment.experiment_id, location)
        for run in client.search_runs([experiment.experiment_id], "attributes.status = 'RUNNING'"):
            if is_alive(run.data.tags.get(OWNER, "")) is False:
                client.set_terminated(run.info.run_id, "KILLED")
        return str(experiment.experiment_id), location


def start_run(store: Store, experiment_id: str, heading: Heading) -> str:
    with store.client() as client:
        run_id = _create(client, store, experiment_id, heading)
        client.log_batch(run_id, params=_params(heading), synchronous=True)
        _log_files(client, run_id, heading.files)
        return run_id


def finish_run(
    store: Store, run_id: str, heading: Heading, record: Record, with_model: bool
) -> None:
    """If the store fails, the files are kept on disk and the error says where."""
    try:
        with store.client() as client:
            _log(client, store, run_id, record, [])
            if with_model:
                log_model(client, run_id, record.files["model.json"])
                save_experiment_view(client, run_id, record.metrics)
            client.set_terminated(run_id, record.status)
    except Exception as error:
        _mark_failed(store, run_id, error)
        files = heading.files | record.files
        raise LogitlabError(f"{describe(error)} {_rescue({run_id: files})}".strip()) from None


def add_runs(store: Store, experiment_id: str, runs: Sequence[tuple[Heading, Record]]) -> list[str]:
    """Runs that have already ended."""
    runs = [(head, replace(record, files=head.files | record.files)) for head, record in runs]
    run_ids: list[str] = []
    run_id = None
    try:
        with store.client() as client:
            for heading, record in runs:
                run_id = _create(client, store, experiment_id, heading)
                _log(client, store, run_id, record, _params(heading))
                client.set_terminated(run_id, record.status)
                run_ids.append(run_id)
                run_id = None
    except Exception as error:
        if run_id:
            _mark_failed(store, run_id, error)
        unsaved = {uuid.uuid4().hex: record.files for _, record in runs[len(run_ids) :]}
        raise LogitlabError(f"{describe(error)} {_rescue(unsaved)}".strip()) from None
    return run_ids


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


def _create(client: "MlflowClient", store: Store, experiment_id: str, heading: Heading) -> str:
    tags = heading.tags | {OWNER: this_process(), USER: store.user}
    run = patiently(
        client.create_run, experiment_id, tags=tags, run_name=shorten(heading.name, 240)
    )
    return str(run.info.run_id)


def _params(heading: Heading) -> "list[Param]":
    from mlflow.entities import Param

    return [Param(key, shorten(value, 6000)) for key, value in heading.params.items()]


def _log(
    client: "MlflowClient", store: Store, run_id: str, record: Record, params: "list[Param]"
) -> None:
    from mlflow.entities import Metric, RunTag

    now = int(time.time() * 1000)
    points = [(key, value, 0) for key, value in record.metrics.items()]
    if store.path and record.curves:
        history = record.curves.items()
        internals.insert_metrics(
            store.path,
            (
                (run_id, key, v, now, step)
                for key, values in history
                for step, v in enumerate(values[:-1], 1)
            ),
        )
        # The last points go through the client, which keeps each metric's latest value.
        points += [(key, values[-1], len(values)) for key, values in history]
    else:
        points += [
            (key, v, step)
            for key, values in record.curves.items()
            for step, v in enumerate(values, 1)
        ]
    tags = record.tags | ({DESCRIPTION: record.description} if record.description else {})
    client.log_batch(
        run_id,
        [Metric(key, value, now, step) for key, value, step in points],
        params,
        [RunTag(key, shorten(value, 8000)) for key, value in tags.items()],
        synchronous=True,
    )
    _log_files(client, run_id, record.files)


def _log_files(client: "MlflowClient", run_id: str, files: Files) -> None:
    if files:
        with tempfile.TemporaryDirectory() as folder:
            _write(Path(folder), files)
            client.log_artifacts(run_id, folder)


def _write(folder: Path, files: Files) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)


def _mark_failed(store: Store, run_id: str, error: Exception) -> None:
    with suppress(LogitlabError), store.client() as client:
        client.set_terminated(run_id, "FAILED")
        client.set_tag(run_id, DESCRIPTION, f"Could not be stored: {describe(error)}")


def _rescue(runs: dict[str, Files]) -> str:
    """Keep trained models in the working folder or, if that is full, the temporary one."""
    trained = {name: files for name, files in runs.items() if "model.json" in files}
    for root in (Path.cwd(), Path(tempfile.gettempdir())) if trained else ():
        folders = {name: root / RESCUE_FOLDER / name for name in trained}
        try:
            for name, files in trained.items():
                _write(folders[name], files)
        except OSError:
            for folder in folders.values():
                shutil.rmtree(folder, ignore_errors=True)
            continue
        place = next(iter(folders.values())) if len(folders) == 1 else root / RESCUE_FOLDER
        return f"What was trained is kept in {place}"
    return ""
