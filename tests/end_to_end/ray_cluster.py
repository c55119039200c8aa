"""Runs sweeps on a two-node Ray cluster. test_ray.py starts this where only loopback exists."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import ray
from ray.cluster_utils import Cluster

sys.path.insert(0, sys.argv[1])
from helpers import LOGITLAB, wait_until

SMALL = {"object_store_memory": 200_000_000, "num_cpus": 1}


def runs_in(experiment):
    query = "SELECT count(*) FROM runs JOIN experiments e USING (experiment_id) WHERE e.name = ?"
    with closing(sqlite3.connect("mlflow.db", timeout=60)) as database:
        return database.execute(query, [experiment]).fetchone()[0]


def has_live_curves():
    if not Path("live.db").exists():
        return False
    with closing(sqlite3.connect("live.db", timeout=60)) as database:
        return database.execute("SELECT 1 FROM metrics WHERE key = 'val/loss'").fetchone()


train = [*LOGITLAB, "train", "-m", "hydra/launcher=ray", *sys.argv[2:]]
subprocess.run([*train, "tracking.experiment=started"], check=True)

cluster = Cluster(initialize_head=True, head_node_args=SMALL | {"include_dashboard": False})
try:
    worker = cluster.add_node(**SMALL)
    ray.init(cluster.address)
    on_cluster = [*train, f"hydra.launcher.address={cluster.address}"]
    Path("mine.py").write_text("from torch.nn import CrossEntropyLoss as Loss")
    endless = ["trainer.max_epochs=100000", "loss._target_=mine.Loss", "tracking.uri=live.db"]
    live = subprocess.Popen([*on_cluster, *endless])
    wait_until(has_live_curves, 200)
    live.terminate()
    assert live.wait(60) == 143

    sweep = subprocess.Popen([*on_cluster, "tracking.experiment=cluster"])
    wait_until(lambda: runs_in("cluster") > 4, 200)
    wait_until(lambda: not ray.available_resources().get("CPU"))  # both nodes are in a job
    cluster.remove_node(worker, allow_graceful=False)
    assert sweep.poll() is None
    assert sweep.wait(300) == 0
finally:
    ray.shutdown()
    cluster.shutdown()
