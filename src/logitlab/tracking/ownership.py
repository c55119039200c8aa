"""Which process writes a run. Only one may, so a run is claimed before it is resumed."""

import os
import socket
from collections.abc import Sequence
from contextlib import suppress

from ..base.errors import LogitlabError
from .reading import StoredRun, running_in
from .store import Store
from .tags import OWNER

_CLAIM = "resumed_by."  # a param, since those can be set only once


def this_process() -> str:
    return f"{socket.gethostname()}:{os.getpid()}"


def is_alive(owner: str) -> bool | None:
    """Whether the process that writes a run still exists; None if it is on another machine."""
    import psutil

    host, _, process = owner.rpartition(":")
    if host != socket.gethostname():
        return None
    try:
        return psutil.Process(int(process)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def mark_dead_runs(store: Store, experiment_ids: Sequence[str]) -> None:
    """Those whose process on this machine is gone become KILLED, where we may write."""
    for run in running_in(store, experiment_ids):
        claimant = run.params.get(f"{_CLAIM}{_claims(run)}", run.tags.get(OWNER, ""))
        if is_alive(claimant) is False:
            with suppress(LogitlabError), store.client() as client:
                client.set_terminated(run.id, "KILLED")


def check_unclaimed(store: Store, run: StoredRun) -> None:
    owner = run.tags[OWNER]
    claimant = run.params.get(f"{_CLAIM}{_claims(run)}", owner)
    if claimant != owner and is_alive(claimant):  # it has not yet had time to say RUNNING
        raise LogitlabError(f"{_title(run)} is being resumed by another process.")
    if run.status != "RUNNING" or (alive := is_alive(owner)) is False:
        return
    if alive:
        raise LogitlabError(f"{_title(run)} is still running.")
    uri = store.without_secrets(store.uri)
    end = f"import mlflow; mlflow.MlflowClient({uri!r}).set_terminated({run.id!r}, 'KILLED')"
    raise LogitlabError(
        f"{_title(run)} is running on {owner.rpartition(':')[0]}, as far as can be told "
        f'from here. If it has died, say so first: python -c "{end}"'
    )


def claim(store: Store, run: StoredRun) -> str:
    """Of those who found the run free at one time, the store lets one through."""
    with store.client() as client:
        from mlflow.exceptions import MlflowException

        try:
            client.log_param(run.id, f"{_CLAIM}{_claims(run) + 1}", this_process())
        except MlflowException as error:
            if error.error_code != "INVALID_PARAMETER_VALUE":
                raise
            raise LogitlabError(f"{_title(run)} is being resumed by another process.") from None
        client.update_run(run.id, "RUNNING")
        client.set_tag(run.id, OWNER, this_process())
    return run.id


def _claims(run: StoredRun) -> int:
    return sum(key.startswith(_CLAIM) for key in run.params)


def _title(run: StoredRun) -> str:
    return f"{str(run.kind).capitalize()} {run.id[:8]}"
