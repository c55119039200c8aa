import os
import shutil
from pathlib import Path

# Before mlflow and torch are imported. The tests run side by side, so each gets few threads.
os.environ |= {
    "LOGITLAB_DEBUG": "1",  # or a fault of our own would pass for a clear error
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "RAY_USAGE_STATS_ENABLED": "0",
    "OMP_NUM_THREADS": "2",
    "OMP_WAIT_POLICY": "passive",
}
os.environ.pop("MLFLOW_TRACKING_URI", None)
if folder := os.environ.get("LOGITLAB_DATA"):
    os.environ["LOGITLAB_DATA"] = str(Path(folder).resolve())

import hypothesis
import pytest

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
