import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, background, children, client

import logitlab

SWEEP = [
    "dataset=pima",
    "seed=range(10)",
    "model.l2=0,0.1",
    "trainer.batch_size=16",
    "trainer.max_epochs=200",
]
# A network namespace with only loopback, and a process namespace that ends with the script.
ISOLATED = ["unshare", "-rnpf", "--mount-proc", "--kill-child"]


@pytest.mark.slow
def test_ray_equals_local_cores_even_when_a_node_dies(store):
    if (
        not shutil.which("ip")
        or subprocess.run([*ISOLATED, "true"], capture_output=True).returncode
    ):
        pytest.skip("needs network namespaces")
    script = [sys.executable, ROOT / "tests/end_to_end/ray_cluster.py", ROOT / "tests", *SWEEP]
    with background([*ISOLATED, "sh", "-c", 'ip link set lo up && "$@"', "sh", *script]) as process:
        assert process.wait(600) == 0, Path("background.log").read_text()
    logitlab.train(SWEEP, "tracking.experiment=local", multirun=True)

    def results(name):
        experiment = client().get_experiment_by_name(name).experiment_id
        runs = [run for run in children() if run.info.experiment_id == experiment]
        return sorted(
            (run.info.run_name, round(run.data.metrics["val/log_loss"], 9)) for run in runs
        )

    assert len(results("local")) == 20
    assert results("cluster") == results("started") == results("local")
