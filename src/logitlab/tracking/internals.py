"""Every use of MLflow's private code and of its tables. These are why its version has a ceiling."""

import sqlite3
import sys
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse
from urllib.request import url2pathname

from ..base.errors import LogitlabError
from ..base.files import replacing

ARTIFACTS = "mlartifacts"  # beside the database. A folder called mlruns would mislead `mlflow ui`.
_LOCATIONS = (
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "storage_location"),
)
type StoredPoint = tuple[str, str, float, int, int]  # run, key, value, timestamp, step
_NAME = "mlflow.runName"
_INPUTS = "SELECT input_uuid FROM inputs WHERE destination_type = 'RUN' AND destination_id = ?"
_RELOCATE = "UPDATE experiments SET artifact_location = ? WHERE experiment_id = ?"


def uri_of(path: Path) -> str:
    return "sqlite:///" + path.as_posix().replace("%", "%25").replace("?", "%3F")


def artifact_root(path: Path) -> str:
    return path.with_name(ARTIFACTS).as_uri()


def folder_at(file_uri: str) -> Path:
    return Path(url2pathname(urlparse(file_uri).path))


@contextmanager
def _transaction(path: Path) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(path, timeout=60)) as connection, connection:
        connection.execute("PRAGMA cache_size = -32000")  # kB; a stack's rows then fit
        yield connection


def import_backend() -> None:
    """The slow part of a first connection, for a process that has time to spare."""
    import mlflow.store.tracking.sqlalchemy_store  # noqa: F401


def create_if_missing(path: Path) -> None:
    """Under a lock and under another name, since MLflow's schema is built in many steps."""
    if path.exists():
        return
    from filelock import FileLock
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path}.lock"):
        if path.exists():
            return
        with replacing(path) as draft:
            SqlAlchemyStore(uri_of(draft), artifact_root(path)).engine.dispose()


def check_database(uri: str) -> None:
    """Connect once, without MLflow: it retries for minutes, and migrates an older store unasked."""
    import sqlalchemy
    from mlflow.store.db.utils import _all_tables_exist

    patience = {} if uri.startswith(("sqlite", "mssql")) else {"connect_timeout": 5}
    engine = sqlalchemy.create_engine(uri, connect_args=patience, poolclass=sqlalchemy.NullPool)
    if sqlalchemy.inspect(engine).has_table("experiments") and not _all_tables_exist(engine):
        raise LogitlabError(
            "It was made by an older MLflow, which could not open it again after a migration. "
            f"Back it up, and then run: mlflow db upgrade '{uri}'"
        )


def follow_move(path: Path) -> None:
    """MLflow stores absolute paths. Point here those whose files have come along."""
    here = artifact_root(path)
    with _transaction(path) as database:
        for table, column in _LOCATIONS:
            elsewhere = database.execute(
                f"SELECT rowid, {column} FROM {table} WHERE {column} LIKE 'file:%/{ARTIFACTS}/%' "
                f"AND instr({column}, ?) != 1",
                [f"{here}/"],
            )
            tails = {row: old.rpartition(f"/{ARTIFACTS}/")[2] for row, old in elsewhere}
            database.executemany(
                f"UPDATE {table} SET {column} = ? WHERE rowid = ?",
                [
                    (f"{here}/{tail}", row)
                    for row, tail in tails.items()
                    if (path.with_name(ARTIFACTS) / unquote(tail)).is_dir()
                ],
            )
        followed = database.execute(
            "SELECT experiment_id FROM experiments e "
            f"WHERE artifact_location LIKE 'file:%/{ARTIFACTS}' "
            "AND artifact_location != :here AND EXISTS (SELECT 1 FROM runs r "
            "WHERE r.experiment_id = e.experiment_id AND instr(artifact_uri, :here || '/') = 1)",
            {"here": here},
        )
        database.executemany(
            _RELOCATE, [(here, experiment) for (experiment,) in followed.fetchall()]
        )


def adopt_if_lost(path: Path, experiment_id: str, location: str) -> None:
    """New runs must not recreate a folder that the store has left."""
    is_ours = location.startswith("file:") and location.endswith(f"/{ARTIFACTS}")
    if is_ours and not folder_at(location).parent.is_dir():
        with _transaction(path) as database:
            database.execute(_RELOCATE, (artifact_root(path), experiment_id))


@contextmanager
def apart_from_the_callers_tracking() -> Iterator[None]:
    """Neither `mlflow.autolog()` nor an active model of the caller's may see our runs."""
    if "mlflow" not in sys.modules:
        yield
        return
    from mlflow.tracking.fluent import _ACTIVE_MODEL_CONTEXT, ActiveModelContext
    from mlflow.utils import autologging_utils

    active, cleared = _ACTIVE_MODEL_CONTEXT.get(), ActiveModelContext()
    cleared._model_id = None  # it would otherwise be taken from the environment
    _ACTIVE_MODEL_CONTEXT.set(cleared)
    was_off = autologging_utils._AUTOLOGGING_GLOBALLY_DISABLED
    autologging_utils._AUTOLOGGING_GLOBALLY_DISABLED = True
    try:
        yield
    finally:
        autologging_utils._AUTOLOGGING_GLOBALLY_DISABLED = was_off
        _ACTIVE_MODEL_CONTEXT.set(active)


def insert_metrics(path: Path, points: Sequence[StoredPoint]) -> None:
    """By rising step. Twenty times as fast as the client."""
    with _transaction(path) as database:
        _insert_metrics(database, points)


def _insert_metrics(database: sqlite3.Connection, points: Sequence[StoredPoint]) -> None:
    columns = "(run_uuid, key, value, timestamp, step, is_nan) VALUES (?, ?, ?, ?, ?, 0)"
    latest = {point[:2]: point for point in points}
    database.executemany(f"INSERT OR IGNORE INTO metrics {columns}", points)
    database.executemany(f"INSERT OR REPLACE INTO latest_metrics {columns}", latest.values())


@dataclass(frozen=True)
class WholeRun:
    run_id: str
    like: str  # a run that the client made, in the same experiment and on the same data
    name: str
    status: str
    period: tuple[int, int]
    artifact_uri: str
    tags: Mapping[str, str]
    params: Mapping[str, str]
    points: Sequence[StoredPoint]


def insert_runs(path: Path, runs: Sequence[WholeRun]) -> None:
    """All or none. What is not given here is copied from the rows that MLflow itself wrote."""
    with _transaction(path) as database:
        database.row_factory = sqlite3.Row

        def copy(table: str, key: str, of: str, **changed: Any) -> None:
            for row in database.execute(f"SELECT * FROM {table} WHERE {key} = ?", [of]).fetchall():
                values = dict(row) | changed
                columns, marks = ", ".join(map('"{}"'.format, values)), ", ".join("?" * len(values))
                database.execute(
                    f"INSERT INTO {table} ({columns}) VALUES ({marks})", [*values.values()]
                )

        for run in runs:
            own = {"name": run.name, "status": run.status, "artifact_uri": run.artifact_uri}
            times = {"start_time": run.period[0], "end_time": run.period[1]}
            copy("runs", "run_uuid", run.like, run_uuid=run.run_id, **own, **times)
            for (old,) in database.execute(_INPUTS, [run.like]).fetchall():
                new = uuid.uuid4().hex
                copy("inputs", "input_uuid", old, input_uuid=new, destination_id=run.run_id)
                copy("input_tags", "input_uuid", old, input_uuid=new)
            for table, pairs in (("tags", {**run.tags, _NAME: run.name}), ("params", run.params)):
                rows = [(run.run_id, *pair) for pair in pairs.items()]
                database.executemany(
                    f"INSERT INTO {table} (run_uuid, key, value) VALUES (?, ?, ?)", rows
                )
            _insert_metrics(database, run.points)


def files_at(uri: str, store_uri: str) -> Any:
    """The repository behind an artifact, `runs:/` or `models:/` URI. The client cannot delete."""
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    return get_artifact_repository(uri, tracking_uri=store_uri, registry_uri=store_uri)


def read_runs(path: Path, experiment_id: str) -> Iterator[tuple[Any, ...]]:
    """Every live run, with its metrics, params and tags. Five times as fast as the client."""
    with _transaction(path) as database:
        runs = database.execute(
            "SELECT run_uuid, name, status, start_time, end_time FROM runs "
            "WHERE experiment_id = ? AND lifecycle_stage = 'active' ORDER BY start_time",
            [experiment_id],
        )
        for run_id, name, status, started, ended in runs.fetchall():
            data = (
                dict(
                    database.execute(f"SELECT key, value FROM {table} WHERE run_uuid = ?", [run_id])
                )
                for table in ("latest_metrics", "params", "tags")
            )
            yield run_id, name, experiment_id, status, started or 0, ended or 0, *data
