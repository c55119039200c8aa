"""Nothing is lost or leaked: in the store, on a shared server, or in the caller's process."""

import logging
import os
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import requests
import torch
from helpers import (
    children,
    client,
    command,
    customers,
    free_port,
    mlflow_server,
    stored_runs,
)

import logitlab
from logitlab.base.errors import LogitlabError
from logitlab.cli import explore, runs
from logitlab.pipeline import run_job
from logitlab.solver.devices import choose_device
from logitlab.tracking.ownership import claim
from logitlab.tracking.reading import find_sweep
from logitlab.tracking.store import locate

pytestmark = [pytest.mark.usefixtures("store"), pytest.mark.filterwarnings("ignore::UserWarning")]


def rows_of(query, path="mlflow.db"):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(query).fetchall()


def test_no_stored_file_holds_a_pooled_value():
    contacts = [
        f"p{n}@example.com" if n % 3 == 0 else "shop" if n % 2 else "web" for n in range(300)
    ]
    contacts[1] = contacts[0].upper()
    run = logitlab.train(data=customers().assign(contact=contacts), target="y")
    assert run.model.model.encoder.inputs["contact"].pooled > 40
    files = [path for path in Path().rglob("*") if path.is_file()]
    assert not [path for path in files if b"example.com" in path.read_bytes().lower()]


def test_predict_replaces_neither_the_store_nor_its_own_input():
    logitlab.train(data=customers(), target="y").model.save("model.json")
    customers(5).to_csv("a.csv", index=False)
    shutil.copy("mlflow.db", "backup")
    before = {name: Path(name).read_bytes() for name in ("mlflow.db", "backup", "a.csv")}
    for name in before:
        with Path("a.csv").open() as rows:
            command("predict", "model.json", "-", "-o", name, stdin=rows, status=1)
    assert before == {name: Path(name).read_bytes() for name in before}


def test_explore_gives_each_file_its_page():
    for name in ("sales.2024.csv", "sales.2025.csv.gz"):
        customers().to_csv(name, index=False)
        explore.run([name])
    pages = {path.name for path in Path().glob("*.html")}
    assert pages == {"sales.2024-explore.html", "sales.2025-explore.html"}


def test_only_paths_whose_files_came_along_are_rewritten(monkeypatch):
    old, new = Path("old").resolve(), Path("new").resolve()
    old.mkdir()
    run = logitlab.train(f"tracking.uri={old}/mlflow.db")
    client(f"sqlite:///{old}/mlflow.db").create_experiment("theirs", (old / "mlartifacts").as_uri())
    paths = "SELECT artifact_uri FROM runs UNION SELECT artifact_location FROM experiments"
    new.mkdir()
    (old / "mlflow.db").rename(new / "mlflow.db")
    monkeypatch.chdir(new)
    before = rows_of(paths)
    hidden = old.rename(old.with_name("hidden"))
    runs.run([])
    hidden.rename(old)
    assert rows_of(paths) == before
    assert logitlab.load(run.id) == run.model
    (old / "mlartifacts").rename("mlartifacts")
    assert logitlab.load(run.id) == run.model
    assert client().get_experiment_by_name("theirs").artifact_location.startswith(old.as_uri())


def test_an_older_mlflows_store_is_left_as_it_is():
    rows_of("DROP TABLE webhook_events")
    before = Path("mlflow.db").read_bytes()
    for use in (lambda: runs.run([]), logitlab.train):
        with pytest.raises(LogitlabError, match="mlflow db upgrade"):
            use()
    assert Path("mlflow.db").read_bytes() == before


def test_an_experiment_whose_files_are_behind_a_server_is_refused_early():
    client().create_experiment("iris", "mlflow-artifacts:/1")
    with pytest.raises(LogitlabError, match="behind an MLflow server"):
        logitlab.train()
    assert not stored_runs()


def test_of_two_resumes_at_once_one_is_refused(monkeypatch):
    sweep = logitlab.train("model.l2=0.1,1", "trainer.max_epochs=2", multirun=True)
    store = locate()
    seen_by_both = find_sweep(store, sweep.id)
    with monkeypatch.context() as patch:
        patch.setattr("logitlab.tracking.ownership.this_process", lambda: "elsewhere:7")
        claim(store, seen_by_both)
    with pytest.raises(LogitlabError, match="being resumed by another"):
        claim(store, seen_by_both)
    with pytest.raises(LogitlabError, match="running on elsewhere") as refusal:
        logitlab.train(f"resume={sweep.id}")
    assert client().get_run(sweep.id).info.status == "RUNNING"
    subprocess.run([sys.executable, "-c", str(refusal.value).split('"')[1]], check=True)
    assert (logitlab.train(f"resume={sweep.id}").finished, len(children())) == (2, 2)


def test_loading_from_threads_leaves_logging_and_the_environment_alone():
    run = logitlab.train()

    def state():
        levels = logging.root.manager.disable, logging.getLogger("mlflow").level
        return levels, dict(os.environ), list(warnings.filters)

    before = state()
    with ThreadPoolExecutor(6) as pool:
        assert all(model == run.model for model in pool.map(logitlab.load, [run.id] * 24))
    assert state() == before


@pytest.mark.slow
def test_the_callers_autolog_and_active_model_see_nothing():
    script = """if True:
        import logitlab, mlflow
        mlflow.set_tracking_uri("sqlite:///mlflow.db")
        mlflow.autolog()
        mine = mlflow.set_active_model(name="mine").model_id
        logitlab.train("split.folds=2", "trainer.max_epochs=3")
        assert mlflow.get_active_model_id() == mine
        assert not mlflow.get_logged_model(mine).metrics
        assert len(mlflow.search_runs(search_all_experiments=True)) == 1
        from sklearn.linear_model import Ridge
        Ridge().fit([[0], [1]], [0, 1])
        assert len(mlflow.search_runs(search_all_experiments=True)) == 2
    """
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_cpu_run_never_touches_cuda_and_auto_falls_back(monkeypatch):
    touched = []

    def broken():
        touched.append(True)
        raise RuntimeError("CUDA unknown error")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "_lazy_init", broken)
    monkeypatch.setattr(torch.cuda.random, "_lazy_init", broken)
    logitlab.train("model.l2=0.1,1", "trainer.max_epochs=3", multirun=True)
    assert not touched
    assert torch.cuda.is_available()
    assert choose_device("auto", 10**12).type == "cpu"


@contextmanager
def shared_server():
    """A real server behind a gate that refuses to delete, and can be closed for a while."""
    port = free_port()

    class Gate(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if time.monotonic() < gate.closed_until:
                status, content = 503, b""
            elif self.path.endswith("runs/delete"):
                status, content = 403, b"Permission denied"
            else:
                kind = {"Content-Type": self.headers.get("Content-Type")}
                answer = requests.request(
                    self.command, f"http://127.0.0.1:{port}{self.path}", data=body, headers=kind
                )
                status, content = answer.status_code, answer.content
            self.send_response(status)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        do_POST = do_PUT = do_PATCH = do_GET

        def log_message(self, *_):
            pass

    with mlflow_server(port), ThreadingHTTPServer(("127.0.0.1", 0), Gate) as gate:
        gate.closed_until, gate.uri = 0, f"http://127.0.0.1:{gate.server_port}"
        threading.Thread(target=gate.serve_forever, daemon=True).start()
        yield gate
        gate.shutdown()


@pytest.mark.slow
def test_a_shared_server(monkeypatch):
    with shared_server() as gate:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", gate.uri)
        monkeypatch.setenv("LOGNAME", "ada")
        own, jobs = logitlab.train(), []
        monkeypatch.setenv("LOGNAME", "bo")
        with pytest.raises(LogitlabError, match="no finished run of the user bo"):
            logitlab.load("latest")

        def with_an_outage(job, on_epoch):
            jobs.append(job)
            gate.closed_until = time.monotonic() + 6 * (len(jobs) == 1)
            return run_job(job)

        monkeypatch.setattr("logitlab.pipeline.run_job", with_an_outage)
        sweep = logitlab.train("dataset=pima", "optimizer.lr=0.1,1e12", multirun=True)
        assert (sweep.finished, len(sweep.failures)) == (1, 1)
        logitlab.train("resume=latest")
        assert client(gate.uri).get_run(sweep.id).info.status == "FINISHED"
        monkeypatch.setenv("LOGNAME", "ada")
        assert logitlab.load("latest") == own.model
        gate.closed_until = time.monotonic() + 60
        with pytest.raises(LogitlabError, match="does not answer"):
            logitlab.train()


def test_trials_that_the_database_refuses_are_rescued_and_leave_no_files_in_the_store(store):
    with closing(sqlite3.connect("mlflow.db")) as database:
        database.execute(
            "CREATE TRIGGER refuse BEFORE INSERT ON runs WHEN NEW.name = 'l2=3' "
            "BEGIN SELECT RAISE(ABORT, 'no room'); END"
        )
    with pytest.raises(logitlab.LogitlabError, match="no room.*is kept in"), pytest.warns():
        logitlab.train("model.l2=1,2,3", "trainer.max_epochs=2", multirun=True)
    assert len(list(Path("logitlab-unsaved").rglob("model.json"))) == 2
    known = {run.info.run_id for run in stored_runs()}
    assert {folder.name for folder in Path("mlartifacts").iterdir()} == known
