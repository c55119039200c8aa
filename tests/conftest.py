import os
import shutil
import sys
import textwrap
from contextlib import ExitStack, chdir
from pathlib import Path

# Before mlflow and torch are imported. The tests run side by side, so each gets few threads.
os.environ |= {
    "LOGITLAB_DEBUG": "1",  # or a fault of our own would pass for a clear error
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "RAY_USAGE_STATS_ENABLED": "0",
    "GLOO_SOCKET_IFNAME": "lo",
    "OMP_NUM_THREADS": "2",
    "OMP_WAIT_POLICY": "passive",
}
os.environ.pop("MLFLOW_TRACKING_URI", None)
if folder := os.environ.get("LOGITLAB_DATA"):
    os.environ["LOGITLAB_DATA"] = str(Path(folder).resolve())

import hypothesis
import pytest
from helpers import client, free_port, mlflow_server

from logitlab.tracking.store import locate

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    phases=[hypothesis.Phase.explicit, hypothesis.Phase.generate],  # shrinking would take minutes
    max_examples=int(os.environ.get("EXAMPLES", "40")),
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    (folder := tmp_path / "work").mkdir()
    monkeypatch.chdir(folder)


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    path = tmp_path_factory.mktemp("store") / "mlflow.db"
    locate(str(path)).open(create=True)
    return path


@pytest.fixture
def store(empty_store):
    """A real store, copied since building one takes a second."""
    shutil.copy(empty_store, "mlflow.db")


@pytest.fixture
def mine():
    """Writes the user's module `mine` into the working folder, and forgets it afterwards."""
    yield lambda code: Path("mine.py").write_text(textwrap.dedent(code))
    sys.modules.pop("mine", None)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("served")), ExitStack() as stack:
        stack.enter_context(mlflow_server(port := free_port()))
        running = stack.pop_all()
    with running:
        yield f"http://127.0.0.1:{port}"


@pytest.fixture(params=["local", pytest.param("server", marks=pytest.mark.slow)])
def any_store(request, monkeypatch):
    """The URI of an empty store: a database here, and then a real MLflow server."""
    if request.param == "local":
        request.getfixturevalue("store")
        yield f"sqlite:///{Path('mlflow.db').resolve()}"
        return
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri := request.getfixturevalue("server"))
    yield uri
    for model in client(uri).search_registered_models():
        client(uri).delete_registered_model(model.name)
    for experiment in client(uri).search_experiments(filter_string="name != 'Default'"):
        client(uri).rename_experiment(experiment.experiment_id, f"used {experiment.experiment_id}")
        client(uri).delete_experiment(experiment.experiment_id)
