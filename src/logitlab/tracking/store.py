"""Where the store is, and connecting to it."""

import getpass
import logging
import os
import re
import sqlite3
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlparse

from ..base.errors import LogitlabError, first_line
from ..base.quiet import quiet_loggers
from ..base.secrets import HIDDEN, secrets_in
from . import internals

if TYPE_CHECKING:
    from mlflow import MlflowClient

MLFLOW_SETTINGS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_UV_AUTO_DETECT": "false",  # or it copies the user's project files into each model
    # Half a minute outlasts a restart. By default a server that is down holds a call for four.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "5",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
}
_ONE_THREAD = threading.RLock()  # or one would put back what another has just changed


@dataclass(frozen=True)
class Store:
    uri: str

    @property
    def path(self) -> Path | None:
        """The database file of a local store."""
        is_local = self.uri.startswith("sqlite:///")
        return (
            Path(unquote(self.uri.removeprefix("sqlite:///").split("?")[0])) if is_local else None
        )

    @property
    def is_server(self) -> bool:
        return self.uri.startswith(("http://", "https://"))

    @property
    def user(self) -> str:
        """Whose runs ours are: the name that logs in to the store, or else to this machine."""
        name = urlparse(self.uri).username if self.is_server else None
        name = unquote(name or "") or os.environ.get("MLFLOW_TRACKING_USERNAME")
        try:
            return re.sub("['\"]", "", name or getpass.getuser())  # it goes into queries
        except KeyError, OSError:  # a container's user may have no name
            return "unknown"

    def __repr__(self) -> str:
        return str(self.path or self.without_secrets(self.uri))

    def without_secrets(self, text: str) -> str:
        for secret in secrets_in(self.uri):
            text = text.replace(secret, HIDDEN).replace(unquote(secret), HIDDEN)
        return text

    @contextmanager
    def client(self) -> Iterator[MlflowClient]:
        """A client whose failures come out as one line without the URI's password."""
        with quiet_mlflow():
            from mlflow import MlflowClient
            from mlflow.exceptions import MlflowException
            from sqlalchemy.exc import SQLAlchemyError

            try:
                yield MlflowClient(self.uri, self.uri)
            except (MlflowException, SQLAlchemyError, sqlite3.Error, OSError, ImportError) as error:
                cause = getattr(error.__cause__, "orig", None) or error  # the database's own words
                reason = first_line(Exception(self.without_secrets(str(cause))))
                raise LogitlabError(f"The tracking store {self} failed: {reason}") from None

    @property
    def is_database(self) -> bool:
        return self.uri.startswith(("sqlite", "postgresql", "mysql", "mssql"))

    @property
    def artifact_root(self) -> str | None:
        """Where a new experiment's files go. A server decides that itself."""
        if not self.is_database:
            return None
        return internals.artifact_root(self.path or Path("mlflow.db").resolve())

    def open(self, create: bool) -> None:
        """Make sure that the store can be used, before any work depends on it."""
        if self.is_server:
            self._check_server()
        if not self.is_database:
            return
        if self.path and not create and not self.path.is_file():
            raise LogitlabError(
                f"There is no store at {self.path}. Train something first, change to the folder "
                "where you trained, or set MLFLOW_TRACKING_URI."
            )
        try:
            with quiet_mlflow():
                if self.path and create:
                    internals.create_if_missing(self.path)
                internals.check_database(self.uri)
            if self.path:
                internals.follow_move(self.path)
        except Exception as error:
            reason = self.without_secrets(first_line(getattr(error, "orig", None) or error))
            raise LogitlabError(f"Cannot use the store {self}: {reason}") from None

    def _check_server(self) -> None:
        import requests

        try:
            health = f"{self.uri.rstrip('/')}/health"
            if (
                answer := requests.get(health, timeout=4, allow_redirects=False)
            ).status_code >= 500:
                answer.raise_for_status()
        except requests.exceptions.SSLError:
            pass  # it is up, and MLflow has its own certificate settings
        except requests.RequestException as error:
            raise LogitlabError(
                f"The tracking server {self} does not answer ({type(error).__name__}). Start it, "
                "or unset MLFLOW_TRACKING_URI and tracking.uri to use a local store."
            ) from None


def patiently[T](create: Callable[..., T], *arguments: Any, **options: Any) -> T:
    """MLflow repeats no call that creates something. An empty twin is better than a lost sweep."""
    from mlflow.exceptions import MlflowException

    for pause in (1, 2, 4, 8, 16):
        try:
            return create(*arguments, **options)
        except MlflowException as error:
            if not re.search(r"TEMPORARILY_UNAVAILABLE|error code 50[234]", str(error)):
                raise
            time.sleep(pause)
    return create(*arguments, **options)


def locate(uri: str | None = None) -> Store:
    uri = uri or os.environ.get("MLFLOW_TRACKING_URI") or "sqlite:///mlflow.db"
    if uri.endswith(".db") and "://" not in uri:
        uri = f"sqlite:///{uri}"
    if path := Store(uri).path:
        return Store(internals.uri_of(path.expanduser().resolve()))
    if uri.startswith("file:") or not (uri.startswith("databricks") or "://" in uri):
        raise LogitlabError(
            f"{uri} is a folder store, which MLflow no longer supports. "
            "Write sqlite:///mlflow.db, or a server's URL."
        )
    return Store(uri)


@contextmanager
def quiet_mlflow() -> Iterator[None]:
    """Apply our settings where the user has none, and put everything back afterwards."""
    with _ONE_THREAD, warnings.catch_warnings(action="ignore"):
        added = {name: value for name, value in MLFLOW_SETTINGS.items() if name not in os.environ}
        os.environ.update(added)
        try:
            import mlflow  # noqa: F401  (it sets its logger's level)

            with quiet_loggers("mlflow", "alembic", "urllib3", level=logging.CRITICAL):
                yield
        finally:
            for name in added:
                os.environ.pop(name, None)
