"""logitlab ui"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress

from ..base.errors import LogitlabError
from ..reporting.terminal import say
from ..tracking import reading
from ..tracking.address import HOST, USUAL_PORTS, address_of, announce, answers, is_free
from ..tracking.browsing import mark_all_dead_runs, views_to_open
from ..tracking.store import MLFLOW_SETTINGS, Store, locate
from ..tracking.views import View
from .options import RUN, parser_for, positive

_WATCH_SECONDS = 15


def run(arguments: Sequence[str]) -> None:
    parser = parser_for("ui")
    parser.add_argument("run", nargs="?", help=f"open this sweep, or this run's experiment: {RUN}")
    parser.add_argument("--port", type=positive, help="default: 5000, or the next that is free")
    options = parser.parse_args(arguments)

    store = locate(options.uri)
    store.open(create=False)
    mark_all_dead_runs(store)
    views = views_to_open(store, reading.find_run(store, options.run) if options.run else None)
    if store.is_server:
        say(*_links(views, address_of(store)))
        return
    ports = [options.port] if options.port else USUAL_PORTS
    port = next(filter(is_free, ports), None)
    if port is None:
        raise LogitlabError(f"Port {ports[0]} is not free. Choose another with --port.")
    # The URI goes by the environment, since a command line can be read by other users.
    settings = {
        "MLFLOW_BACKEND_STORE_URI": store.uri,
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_ENABLE_AI_GATEWAY": "false",
    }
    command = [
        sys.executable,
        "-m",
        "mlflow",
        "server",
        f"--host={HOST}",
        f"--port={port}",
        "--workers=1",
    ]
    with tempfile.TemporaryFile() as log:
        environment = MLFLOW_SETTINGS | dict(os.environ) | settings
        server = subprocess.Popen(
            command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
        try:
            while server.poll() is None and not answers(port):
                time.sleep(0.1)
            if server.poll() is None:
                announce(store, port)
                links = _links(views, f"http://{HOST}:{port}")
                say(f"MLflow is serving {store}. Ctrl-C stops it. Open:", *links)
                _watch(server, store)
            log.seek(0)
            last = log.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise LogitlabError(f"MLflow's server stopped: {store.without_secrets(last)}")
        except KeyboardInterrupt:
            pass
        finally:
            _stop(server)


def _links(views: dict[str, View], address: str) -> list[str]:
    if not views:
        return [f"  {address}/#/experiments?workflowType=machine_learning"]
    return [f"  {view.link(address)}  {title}" for title, view in views.items()]


def _watch(server: subprocess.Popen[bytes], store: Store) -> None:
    """Until the server stops. Meanwhile a run that dies must not go on looking alive."""
    while server.poll() is None:
        with suppress(subprocess.TimeoutExpired):
            server.wait(_WATCH_SECONDS)
        with suppress(LogitlabError):
            mark_all_dead_runs(store)


def _stop(server: subprocess.Popen[bytes]) -> None:
    import psutil

    with suppress(psutil.NoSuchProcess):
        leader = psutil.Process(server.pid)
        family = [*leader.children(recursive=True), leader]
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.terminate()
        for process in psutil.wait_procs(family, timeout=3)[1]:
            process.kill()
