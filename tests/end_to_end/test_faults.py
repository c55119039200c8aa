import json
import os
import re
import resource
import shlex
import signal
import sqlite3
import subprocess
import time
from contextlib import ExitStack, closing
from pathlib import Path

import psutil
import pytest
from helpers import (
    LOGITLAB,
    answers,
    background,
    children,
    client,
    command,
    free_port,
    from_file,
    history,
    kill_tree,
    mlflow_server,
    stored_runs,
    wait_until,
)

import logitlab
from logitlab.base.processes import signals_deferred

pytestmark = pytest.mark.slow
SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGKILL]
SWEEP = [
    *LOGITLAB,
    "train",
    "-m",
    "dataset=pima",
    "seed=range(12)",
    "model.l2=0,0.1",
    "trainer.batch_size=16",
    "trainer.max_epochs=80",
]


def count(where):
    with closing(sqlite3.connect("mlflow.db", timeout=60)) as database:
        return database.execute(f"SELECT count(*) FROM runs WHERE {where}").fetchone()[0]


def stop(process, number):
    """Ctrl-C reaches the whole group; `kill` reaches one process. Nothing may be left."""
    family = process.children(recursive=True)
    os.killpg(process.pid, number) if number == signal.SIGINT else process.send_signal(number)
    status = process.wait(60)
    wait_until(lambda: not any(map(is_running, family)), 10)
    assert status in (128 + number, -number)
    assert "Traceback" not in Path("background.log").read_text()


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("number", SIGNALS)
def test_a_signal_during_training(store, number):
    good = logitlab.train("dataset=pima")
    with background([*LOGITLAB, "train", "dataset=pima", "trainer.max_epochs=100000"]) as process:
        wait_until(lambda: count("status = 'RUNNING'"))
        time.sleep(2)
        stop(process, number)
    assert logitlab.load("latest") == good.model
    if number == signal.SIGKILL:
        logitlab.train("dataset=pima")  # the next run notices the dead one
    dead = stored_runs()[1].info
    assert dead.status == "KILLED"
    assert bool(history(dead.run_id, "train/loss")) == (number != signal.SIGKILL)


@pytest.mark.parametrize("number", SIGNALS)
@pytest.mark.parametrize("moment", ["the writer starts", "the store is being built"])
def test_a_signal_during_the_first_start(number, moment):
    with background([*LOGITLAB, "train", "trainer.max_epochs=100000"]) as process:
        wait_until(
            process.children
            if moment == "the writer starts"
            else lambda: list(Path().glob("*mlflow.db*"))
        )
        stop(process, number)
    run = logitlab.train()
    assert [r.info.run_id for r in stored_runs() if r.info.status != "KILLED"] == [run.id]


@pytest.mark.parametrize("number", SIGNALS)
@pytest.mark.parametrize("runs_so_far", [1, 6])
def test_a_stopped_sweep_resumes_without_loss_or_repeats(store, number, runs_so_far):
    with background(SWEEP) as process:
        wait_until(
            lambda: count("1") >= runs_so_far and list(Path().glob("mlartifacts/*/*/sweep.json"))
        )
        stop(process, number)
    parent = stored_runs()[0].info.run_id
    assert (f"resume={parent}" in Path("background.log").read_text()) == (number != signal.SIGKILL)
    kept = {run.info.run_id for run in children() if run.info.status == "FINISHED"}
    assert "no finished run" in command("report", "latest", status=1).stderr
    command("train", f"resume={parent}")
    trials = children()
    assert len(trials) == len({run.info.run_name for run in trials}) == 24
    assert kept <= {run.info.run_id for run in trials}
    assert {run.info.status for run in stored_runs()} == {"FINISHED"}
    assert all(len(history(run.info.run_id, "val/loss")) == 80 for run in trials)


def test_a_killed_worker_ends_the_sweep_with_a_way_on(store):
    with background([*SWEEP, "hydra.launcher.workers=2"]) as process:
        wait_until(lambda: count("1") > 1)
        max(process.children(), key=lambda child: child.pid).kill()
        assert process.wait(60) == 1
    assert re.search(
        r"resume=\w+\nError: A worker process died", Path("background.log").read_text()
    )


def test_eight_first_runs_at_once_with_the_ui_open():
    port = free_port()
    with ExitStack() as stack:
        runs = [
            stack.enter_context(background([*LOGITLAB, "train", f"seed={n}"], f"{n}.log"))
            for n in range(8)
        ]
        wait_until(Path("mlflow.db").exists)
        stack.enter_context(background([*LOGITLAB, "ui", "--port", str(port)]))
        wait_until(lambda: answers(port))
        assert [run.wait(200) for run in runs] == [0] * 8
        stored = stored_runs(f"http://127.0.0.1:{port}")
    assert [run.info.status for run in stored] == ["FINISHED"] * 8
    assert len({run.info.experiment_id for run in stored}) == 1


def test_a_store_survives_its_folder_being_moved(monkeypatch):
    old, new = Path("a 100%").resolve(), Path("b é").resolve()
    old.mkdir()
    command("train", cwd=old)
    old.rename(new)
    monkeypatch.chdir(new)
    assert "setosa" in command("predict", "latest", "--row", "5,3.5,1.4,0.2").stdout.splitlines()[1]
    command("train")
    assert not old.exists()
    for run in stored_runs():
        assert Path(client().download_artifacts(run.info.run_id, "summary.png", ".")).is_file()
        assert (
            "b%20%C3%A9"
            in client().get_logged_model(run.outputs.model_outputs[0].model_id).artifact_location
        )


def on_own_disk(script):
    """Run a shell script in a small file system that only it can see."""
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode:
        pytest.skip("needs mount namespaces")
    Path("disk").mkdir()
    Path("scratch").mkdir()
    start = "set -e; mount -t tmpfs -o size=8m tmpfs disk; cd disk\n"
    start += f'logitlab() {{ {shlex.join(LOGITLAB)} "$@"; }}\n'
    environment = os.environ | {"TMPDIR": str(Path("scratch").resolve())}
    done = subprocess.run(
        ["unshare", "-rm", "bash", "-c", start + script],
        capture_output=True,
        text=True,
        env=environment,
    )
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    return done


@pytest.mark.parametrize("free", [0, 150_000])
def test_a_full_disk(free):
    done = on_own_disk(
        f"""logitlab train dataset=pima >/dev/null
        head -c {free} /dev/zero >spare; cat /dev/zero >filler 2>/dev/null || rm spare
        logitlab train dataset=pima model.l2=1 && exit 9
        rm filler; logitlab runs --json"""
    )
    assert re.search("Error: .*(is full|No space left)", done.stderr)
    assert len(json.loads(done.stdout)) == 1
    if free:
        assert logitlab.load(done.stderr.split("kept in ")[1].strip()).classes == ("0", "1")


def test_a_read_only_folder():
    done = on_own_disk(
        """logitlab train >/dev/null; mkdir empty; mount -o remount,ro .
        logitlab train && exit 9
        (cd empty; logitlab train) && exit 9
        logitlab predict latest --row 5,3.5,1.4,0.2 -o scored.csv && exit 9
        logitlab predict latest --row 5,3.5,1.4,0.2"""
    )
    assert len(re.findall("(?i)Error: .*read-?only", done.stderr)) == 3
    assert "setosa" in done.stdout


def test_input_past_a_limit_is_refused_under_a_memory_cap():
    import gzip

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (6 << 30, 6 << 30))

    Path("bomb.csv.gz").write_bytes(gzip.compress(b"1,2,a\n3,4,b\n" * 1_000_000) * 5_000)
    Path("wide.csv").write_text("\n".join([",".join(map(str, range(60_000)))] * 3))
    for settings, message in (
        (from_file("bomb.csv.gz", "last"), "unpacks to over"),
        (from_file("wide.csv", "last"), "over 50,000 columns"),
        (["dataset=churn_simulated", "dataset.rows=100000000"], "a third of the 6.4 GB"),
    ):
        assert message in command("train", *settings, status=1, preexec_fn=cap).stderr


def test_a_real_server_and_its_loss_during_training():
    port = free_port()
    uri = f"http://ada:hunter2@127.0.0.1:{port}"
    with mlflow_server(port) as server:
        shown = [
            command(
                "train", "-m", "model.l2=0.01,1", "trainer.max_epochs=7", f"tracking.uri={uri}"
            ),
            command("predict", "latest", "--row", "5,3.5,1.4,0.2", "--uri", uri),
            command("ui", "--uri", uri),
        ]
        assert [len(history(run.info.run_id, "val/loss", uri)) for run in children(uri)] == [7, 7]
        assert children(uri)[0].info.artifact_uri.startswith("mlflow-artifacts:")

        with background(
            [*LOGITLAB, "train", "dataset=pima", "trainer.max_epochs=8000", f"tracking.uri={uri}"]
        ) as process:
            wait_until(lambda: len(list(Path("server").rglob("config.yaml"))) == 4)
            time.sleep(0.5)
            kill_tree(server)
            assert process.wait(300) == 1  # an outage is first waited out
    assert logitlab.load(
        Path("background.log").read_text().split("kept in ")[1].strip()
    ).classes == ("0", "1")
    assert not any("hunter2" in done.stdout + done.stderr for done in shown)
    assert not any(b"hunter2" in path.read_bytes() for path in Path().rglob("*") if path.is_file())


def test_ctrl_c_waits_for_an_import_that_it_would_abort():
    steps, before = [], signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt), signals_deferred():
        signal.raise_signal(signal.SIGINT)
        steps.append("finished")
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler
    assert steps == ["finished"]
