"""Which process writes a run. Only one may, so a sweep is claimed before it is resumed."""

import os
import socket

from ..base.errors import LogitlabError
from .reading import StoredRun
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


def check_unclaimed(store: Store, sweep: StoredRun) -> None:
    owner = sweep.tags[OWNER]
    claimant = sweep.params.get(f"{_CLAIM}{_claims(sweep)}", owner)
    if claimant != owner and is_alive(claimant):  # it has not yet had time to say RUNNING
        raise LogitlabError(f"Sweep {sweep.id[:8]} is being resumed by another process.")
    if sweep.status != "RUNNING" or (alive := is_alive(owner)) is False:
        return
    if alive:
        raise LogitlabError(f"Sweep {sweep.id[:8]} is still running.")
    uri = store.without_secrets(store.uri)
    end = f"import mlflow; mlflow.MlflowClient({uri!r}).set_terminated({sweep.id!r}, 'KILLED')"
    raise LogitlabError(
        f"Sweep {sweep.id[:8]} is running on {owner.rpartition(':')[0]}, as far as can be told "
        f'from here. If it has died, say so first: python -c "{end}"'
    )


def claim(store: Store, sweep: StoredRun) -> str:
    """Of those who found the sweep free at one time, the store lets one through."""
    with store.client() as client:
        from mlflow.exceptions import MlflowException

        try:
            client.log_param(sweep.id, f"{_CLAIM}{_claims(sweep) + 1}", this_process())
        except MlflowException as error:
            if error.error_code != "INVALID_PARAMETER_VALUE":
                raise
            raise LogitlabError(
                f"Sweep {sweep.id[:8]} is being resumed by another process."
            ) from None
        client.update_run(sweep.id, "RUNNING")
        client.set_tag(sweep.id, OWNER, this_process())
    return sweep.id


def _claims(sweep: StoredRun) -> int:
    return sum(key.startswith(_CLAIM) for key in sweep.params)
