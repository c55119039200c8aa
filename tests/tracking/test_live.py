"""Watching a run while it trains, and continuing one that was stopped."""

import os
import pty
import re
import signal
import subprocess
from pathlib import Path

import pytest
import torch
from helpers import (
    LOGITLAB,
    artifacts,
    background,
    children,
    client,
    command,
    history,
    own_group,
    stored_runs,
    wait_until,
)

import logitlab
from logitlab import LogitlabError
from logitlab.tracking import live
from logitlab.training import watcher
from logitlab.training.stopping import Stopping

ENDLESS = ("dataset=pima", "optimizer.lr=0.01", "trainer.batch_size=4", "trainer.max_epochs=100000")
NOISY = """
import torch, logitlab

class Noisy(logitlab.LogisticModule):
    def forward(self, features):
        return super().forward(torch.nn.functional.dropout(features, 0.2, self.training))

    def on_train_epoch_end(self):
        self.log("size", self.weights.norm())
"""


@pytest.fixture
def eager(monkeypatch):
    """News and a checkpoint after every epoch."""
    monkeypatch.setattr(watcher, "NEWS_SECONDS", 0)
    monkeypatch.setattr(watcher, "_CHECKPOINT_SHARE", 1e9)


def counting_epochs(monkeypatch, interrupt_at=None, action=None):
    original, epochs = Stopping.on_train_epoch_end, []

    def counted(self, *arguments):
        epochs.append(self)
        if len(epochs) == interrupt_at:
            if action is None:
                raise KeyboardInterrupt
            action()
        original(self, *arguments)

    monkeypatch.setattr(Stopping, "on_train_epoch_end", counted)
    return epochs


def interrupted(keys, epoch, **options):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt), pytest.warns():
        counting_epochs(patch, epoch)
        logitlab.train(*keys, **options)
    return stored_runs()[-1]


def all_curves(run_id):
    return {key: history(run_id, key) for key in client().get_run(run_id).data.metrics}


@pytest.mark.parametrize(
    ("keys", "epoch"),
    [
        ("scheduler=step scheduler.step_size=3 trainer.batch_size=32", 6),
        ("dataset=churn_simulated optimizer=sgd optimizer.momentum=0.9 trainer.patience=9", 6),
        ("optimizer=lbfgs", 4),
        ("split.folds=3 threshold=f1", 18),
        ("split.folds=3", 42),
        ("model._target_=mine.Noisy scheduler=plateau trainer.batch_size=100 callbacks=stop", 5),
        ("dataset=churn_simulated loss=focal +trainer.accumulate_grad_batches=3", 6),
        ("scheduler=cycle trainer.batch_size=100", 6),
    ],
)
def test_a_resumed_run_equals_one_that_was_never_stopped(
    keys, epoch, any_store, eager, mine, monkeypatch
):
    mine(NOISY)
    own_group(
        "scheduler",
        "plateau",
        "{_target_: torch.optim.lr_scheduler.ReduceLROnPlateau, patience: 1, threshold: 0.5}",
    )
    own_group("scheduler", "cycle", "{_target_: torch.optim.lr_scheduler.OneCycleLR, max_lr: 0.3}")
    own_group(
        "callbacks",
        "stop",
        "stop: {_target_: lightning.pytorch.callbacks.EarlyStopping, monitor: val/loss, "
        "min_delta: 1, patience: 8}",
    )
    keys = ("dataset=pima", "trainer.max_epochs=12", *keys.split())
    stopped = interrupted(keys, epoch)
    run_id = stopped.info.run_id
    assert stopped.info.status == "KILLED"
    assert f"resume={run_id}" in stopped.data.tags["mlflow.note.content"]

    epochs = counting_epochs(monkeypatch)
    whole = logitlab.train(*keys)
    in_all = len(epochs)
    resumed = logitlab.train(f"resume={run_id}", trust=True)
    assert len(epochs) - in_all == in_all - (epoch - 1)  # no epoch is trained twice
    assert (resumed.id, resumed.name, resumed.model) == (run_id, whole.name, whole.model)
    assert all_curves(run_id) == all_curves(whole.id)
    assert client().get_run(run_id).info.status == "FINISHED"
    assert "checkpoint.ckpt" not in [file.path for file in client().list_artifacts(run_id)]


class Bomb:
    def __reduce__(self):
        return open, ("ran", "w")


@pytest.mark.parametrize("damage", ["cut off", "code"])
def test_a_checkpoint_that_cannot_be_trusted_is_not_used(damage, store, eager):
    keys = ("dataset=pima", "trainer.max_epochs=12")
    run_id = interrupted(keys, 6).info.run_id
    path = artifacts(run_id) / "checkpoint.ckpt"
    if damage == "code":
        torch.save(torch.load(path) | {"bomb": Bomb()}, path)
    else:
        path.write_bytes(path.read_bytes()[:999])
    with pytest.warns(match="trains from the start"):
        logitlab.train("resume=latest")
    assert not Path("ran").exists()
    assert all_curves(run_id) == all_curves(logitlab.train(*keys).id)


def test_what_cannot_be_resumed(store, eager):
    finished = logitlab.train("trainer.max_epochs=1")
    with pytest.raises(LogitlabError, match="not a sweep or an interrupted run"):
        logitlab.train(f"resume={finished.id}")
    interrupted(["trainer.max_epochs=9"], 3)
    with pytest.raises(LogitlabError, match="repeats a run as it was"):
        logitlab.train("resume=latest", "seed=1")


def test_a_sweeps_trials_show_while_they_train_and_end_with_whole_curves(
    any_store, eager, monkeypatch
):
    def look():
        wait_until(lambda: [len(history(r.info.run_id, "val/loss")) for r in children()] == [4, 4])
        seen.extend(run.info.status for run in children())

    seen, keys = [], ("dataset=pima", "trainer.max_epochs=9", "optimizer=sgd", "model.l2=1")
    counting_epochs(monkeypatch, 5, look)
    with pytest.warns(match="diverged"):
        sweep = logitlab.train(*keys, "optimizer.lr=0.1,0.2,50", multirun=True)
    assert (seen, len(children())) == (["RUNNING"] * 2, 3)
    curve = sweep.best.results.training.curves["val/loss"]
    assert history(sweep.best.id, "val/loss") == list(enumerate(curve, 1))


def test_an_interrupted_sweep_leaves_no_trial_running(store, eager):
    interrupted(["trainer.max_epochs=9", "optimizer.lr=0.1,0.2"], 5, multirun=True)
    assert [run.info.status for run in stored_runs()] == ["KILLED"] * 3
    assert [len(history(run.info.run_id, "val/loss")) for run in children()] == [4, 4]
    assert all("resume=" in run.data.tags["mlflow.note.content"] for run in stored_runs())


def test_a_write_that_fails_halfway_loses_and_doubles_no_point(store, eager, monkeypatch):
    def flaky(*arguments):
        calls.append(arguments)
        store, points = arguments
        if len(calls) == 1:
            original(store, {run: own[:2] for run, own in points.items()})
            raise LogitlabError("The store is away.")
        original(*arguments)

    original, calls = live.log_points, []
    monkeypatch.setattr(live, "log_points", flaky)
    counting_epochs(monkeypatch, 4, lambda: wait_until(lambda: calls))
    run = logitlab.train("trainer.max_epochs=9")
    assert [step for step, _ in history(run.id, "train/loss")] == list(range(1, 10))


def live_runs(count):
    def find():
        runs = [run for run in stored_runs() if "val/loss" in run.data.metrics]
        return len(runs) == count and runs

    return wait_until(find)


@pytest.mark.slow
@pytest.mark.parametrize(
    "sweep", ["", "-m seed=0,1 hydra.launcher.workers=2", "-m seed=0,1 hydra/launcher=joblib"]
)
def test_the_real_command_shows_its_curves_and_ends_on_a_hangup(sweep, store):
    with background([*LOGITLAB, "train", *ENDLESS, *sweep.split()]) as process:
        runs = live_runs(2 if sweep else 1)
        first = len(history(runs[0].info.run_id, "val/loss"))
        wait_until(lambda: len(history(runs[0].info.run_id, "val/loss")) > first)
        wait_until(lambda: re.search(r"loss 0\.\d", Path("background.log").read_text()))
        os.killpg(process.pid, signal.SIGHUP)
        assert process.wait(60) == 128 + signal.SIGHUP
    assert {run.info.status for run in stored_runs()} == {"KILLED"}
    assert not list(Path().glob(".logitlab-*"))


@pytest.mark.slow
def test_closing_a_real_terminal(store):
    screen, terminal = pty.openpty()
    as_leader = ["setsid", "--ctty", *LOGITLAB, "train", *ENDLESS]
    process = subprocess.Popen(
        as_leader,
        stdin=terminal,
        stdout=terminal,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
    )
    os.close(terminal)
    try:
        shown = b""
        while not any("val/loss" in run.data.metrics for run in stored_runs()):
            shown += os.read(screen, 65536)
        assert re.search(rb"loss 0\.\d{4}", shown)
        os.close(screen)
        assert process.wait(60) == 128 + signal.SIGHUP
    finally:
        process.kill()
    (run,) = stored_runs()
    assert run.info.status == "KILLED" and (artifacts(run.info.run_id) / "checkpoint.ckpt").exists()


SLOWED = """
import os, time
from lightning.pytorch import Callback

class Slow(Callback):
    def on_train_epoch_end(self, *_):
        time.sleep(float(os.environ.get("PAUSE", 0)))
"""


@pytest.mark.slow
def test_resuming_after_sigkill(store, mine):
    mine(SLOWED)
    keys = (
        "dataset=pima",
        "trainer.batch_size=200",
        "trainer.max_epochs=400",
        "callbacks.slow._target_=mine.Slow",
    )
    with background([*LOGITLAB, "train", *keys], env=os.environ | {"PAUSE": "0.2"}):
        run_id = live_runs(1)[0].info.run_id
        wait_until((artifacts(run_id) / "checkpoint.ckpt").exists)
        stored = len(history(run_id, "val/loss"))
        wait_until(lambda: len(history(run_id, "val/loss")) > stored)
    whole = logitlab.train(*keys, "tracking.experiment=other")
    assert client().get_run(run_id).info.status == "RUNNING"
    command("runs")
    killed = client().get_run(run_id)
    assert killed.info.status == "KILLED"
    again = killed.data.tags["mlflow.note.content"].rpartition(" train ")[2].split()
    assert "from the start" not in command("train", *again).stderr
    assert logitlab.load(run_id) == whole.model
    assert all_curves(run_id) == all_curves(whole.id)
