"""What a local SQLite store needs beyond MLflow's client.

Every use of MLflow's private code and of its tables is here, and is why its version has a ceiling.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ..base.files import replacing

ARTIFACTS = "mlartifacts"  # beside the database. A folder called mlruns would mislead `mlflow ui`.
_LOCATIONS = (
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "storage_location"),
    ("experiments", "artifact_location"),
)


def uri_of(path: Path) -> str:
    return "sqlite:///" + path.as_posix().replace("%", "%25").replace("?", "%3F")


def artifact_root(path: Path) -> str:
    return path.with_name(ARTIFACTS).as_uri()


@contextmanager
def _transaction(path: Path) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(path, timeout=60)) as connection, connection:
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


def follow_move(path: Path) -> None:
    """MLflow stores absolute paths. Point them here if the folder has been moved or copied."""
    from urllib.parse import urlparse
    from urllib.request import url2pathname

    here = artifact_root(path)
    with _transaction(path) as database:
        locations = database.execute("SELECT DISTINCT artifact_location FROM experiments")
        roots = {
            old for (old,) in locations if old.startswith("file:") and old.endswith(f"/{ARTIFACTS}")
        }
        for old in roots - {here}:
            runs = database.execute(
                "SELECT run_uuid FROM runs WHERE instr(artifact_uri, ?) = 1", [old]
            )
            came_along = any(
                (path.with_name(ARTIFACTS) / run).is_dir() for (run,) in runs.fetchall()
            )
            if not came_along and Path(url2pathname(urlparse(old).path)).is_dir():
                continue  # only the database has moved
            for table, column in _LOCATIONS:
                database.execute(
                    f"UPDATE {table} SET {column} = :here || substr({column}, length(:old) + 1) "
                    f"WHERE substr({column}, 1, length(:old)) = :old",
                    {"here": here, "old": old},
                )


def insert_metrics(path: Path, points: Iterable[tuple[str, str, float, int, int]]) -> None:
    """(run, key, value, timestamp, step). Twenty times as fast as the client."""
    with _transaction(path) as database:
        database.executemany(
            "INSERT OR IGNORE INTO metrics (run_uuid, key, value, timestamp, step, is_nan) "
            "VALUES (?, ?, ?, ?, ?, 0)",
            points,
        )
