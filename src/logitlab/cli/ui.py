"""logitlab ui"""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress

from ..base.errors import LogitlabError
from ..reporting.terminal import say
from ..tracking import reading, views
from ..tracking.store import MLFLOW_SETTINGS, Store, locate
from .options import RUN, parser_for, positive

_HOST = "127.0.0.1"


def run(arguments: Sequence[str]) -> None:
    parser = parser_for("ui")
    parser.add_argument("run", nargs="?", help=f"open this sweep, or this run's experiment: {RUN}")
    parser.add_argument("--port", type=positive, help="default: 5000, or the next that is free")
    options = parser.parse_args(arguments)

    store = locate(options.uri)
    store.open(create=False)
    if store.is_server:
        say(_link(store, views.address_of(store), options.run))
        return
    ports = [options.port] if options.port else range(5000, 5100)
    port = next((port for port in ports if port < 65536 and not _answers(port)), None)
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
        f"--host={_HOST}",
        f"--port={port}",
        "--workers=1",
    ]
    with tempfile.TemporaryFile() as log:
        environment = MLFLOW_SETTINGS | dict(os.environ) | settings
        server = subprocess.Popen(
            command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
        try:
            link = _link(store, f"http://{_HOST}:{port}", options.run)
            while server.poll() is None and not _answers(port):
                time.sleep(0.1)
            if server.poll() is None:
                say(f"MLflow is serving {store}. Ctrl-C stops it. Open:", f"  {link}")
                server.wait()
            log.seek(0)
            last = log.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise LogitlabError(f"MLflow's server stopped: {store.without_secrets(last)}")
        except KeyboardInterrupt:
            pass
        finally:
            _stop(server)


def _link(store: Store, address: str, reference: str | None) -> str:
    try:
        found = reading.find_run(store, reference or "latest")
    except LogitlabError:
        if reference:
            raise
        return f"{address}/#/experiments?workflowType=machine_learning"
    is_sweep = reference and found.kind == "sweep"
    return views.link(address, found.experiment_id, found.id if is_sweep else None)


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0


def _stop(server: "subprocess.Popen[bytes]") -> None:
    import psutil

    with suppress(psutil.NoSuchProcess):
        leader = psutil.Process(server.pid)
        family = [*leader.children(recursive=True), leader]
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.terminate()
        for process in psutil.wait_procs(family, timeout=3)[1]:
            process.kill()
