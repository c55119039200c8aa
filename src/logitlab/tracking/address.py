"""Where a browser finds a store."""

import socket
from contextlib import suppress

from ..base.errors import LogitlabError
from .ownership import is_alive, this_process
from .store import Store

HOST = "127.0.0.1"
USUAL_PORTS = range(5000, 5100)
_SERVED_BY = "logitlab.ui"  # a tag of MLflow's default experiment: the process and its port
_DEFAULT_EXPERIMENT = "0"


def address_of(store: Store) -> str:
    """That of its server or of a running `logitlab ui`, or else where that would listen."""
    if store.is_server:
        scheme, _, rest = store.uri.partition("://")
        return f"{scheme}://{rest.rpartition('@')[2].split('?')[0]}"
    with suppress(LogitlabError, ValueError), store.client() as client:
        process, port = client.get_experiment(_DEFAULT_EXPERIMENT).tags.get(_SERVED_BY, "").split()
        if is_alive(process) and answers(int(port)):
            return f"http://{HOST}:{port}"
    return f"http://{HOST}:{next((p for p in USUAL_PORTS if is_free(p)), USUAL_PORTS[0])}"


def announce(store: Store, port: int) -> None:
    with suppress(LogitlabError), store.client() as client:  # the store may be read-only
        client.set_experiment_tag(_DEFAULT_EXPERIMENT, _SERVED_BY, f"{this_process()} {port}")


def answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def is_free(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError, OverflowError:
        return False
    return True
