import logging
import os
import random
import shutil
import signal
import threading
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from helpers import (
    artifacts,
    children,
    client,
    config_for,
    customers,
    free_port,
    from_file,
    history,
    problem_for,
    stored_runs,
)

import logitlab
from logitlab import LogitlabError
from logitlab.tracking import writing
from logitlab.training.fit import cross_validate
from logitlab.training.stopping import Stopping
from logitlab.training.watcher import Watcher

pytestmark = pytest.mark.usefixtures("store")


def test_a_run_holds_all_that_is_promised():
    run = logitlab.train("dataset=pima", "optimizer=adam", "optimizer.lr=0.05")
    stored = client().get_run(run.id)
    assert (stored.info.status, stored.info.run_name) == ("FINISHED", "pima adam lr=0.05")
    assert client().get_experiment(stored.info.experiment_id).name == "pima"
    scores = {
        f"{part}/{name}"
        for part in ("val", "test")
        for name in ("roc_auc", "log_loss", "balanced_accuracy", "f1")
    }
    assert scores | {"test/accuracy", "optimality_gap", "data/rows"} <= set(stored.data.metrics)
    for name in (
        "train/loss",
        "train/objective",
        "val/loss",
        "train/accuracy",
        "val/accuracy",
        "lr",
    ):
        curve = run.results.training.curves[name]
        assert history(run.id, name) == list(enumerate(curve, 1))
        assert stored.data.metrics[name] == curve[-1]
    assert {
        "dataset": "pima",
        "optimizer": "adam",
        "optimizer.lr": "0.05",
        "seed": "0",
    }.items() <= stored.data.params.items()
    assert torch.__version__.startswith(stored.data.tags["version.torch"])
    assert stored.data.tags["data.hash"] == yaml.safe_load(run.files["config.yaml"])["data_hash"]
    assert len(stored.data.tags["mlflow.note.content"].splitlines()) == 2
    promised = (
        "summary.png confusion_matrix.csv classification_report.csv "
        "coefficients.csv model.json config.yaml report.html"
    )
    assert set(promised.split()) <= {file.path for file in client().list_artifacts(run.id)}
    with pytest.raises(LogitlabError, match="looks like a rank"):
        logitlab.load("1")
    assert logitlab.load(run.id[:6]) == logitlab.load("latest") == run.model


def test_curves_have_a_point_an_epoch_at_any_batch_size():
    for size in (8, 64):
        run = logitlab.train("trainer.max_epochs=5", f"trainer.batch_size={size}")
        assert [step for step, _ in history(run.id, "train/loss")] == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    "mistake", ["model=binary", "threshold=0.3", "dataset.columns=[petal]", "+optimizer.speed=1"]
)
def test_a_refused_run_leaves_nothing_behind(mistake):
    with pytest.raises(LogitlabError):
        logitlab.train("dataset=iris", mistake)
    assert not stored_runs()


def test_an_error_after_the_fit_fails_the_run_and_latest_passes_it_over(monkeypatch):
    good = logitlab.train()
    monkeypatch.setattr("logitlab.reporting.artifacts.png_of", lambda _: 1 / 0)
    monkeypatch.delenv("LOGITLAB_DEBUG", raising=False)
    with pytest.raises(LogitlabError, match="ZeroDivisionError"):
        logitlab.train("dataset=pima")
    failed = stored_runs()[-1]
    assert failed.info.status == "FAILED"
    assert "division by zero" in failed.data.tags["mlflow.note.content"]
    assert logitlab.load("latest") == good.model
    with pytest.raises(LogitlabError, match="is FAILED"):
        logitlab.load(failed.info.run_id)


def test_ctrl_c_in_epoch_50_keeps_the_curves(monkeypatch):
    original, handler = Stopping.on_train_epoch_end, signal.getsignal(signal.SIGINT)

    def interrupt(self, trainer, *rest):
        original(self, trainer, *rest)
        if trainer.current_epoch == 49:
            raise KeyboardInterrupt

    monkeypatch.setattr(Stopping, "on_train_epoch_end", interrupt)
    with pytest.raises(KeyboardInterrupt), pytest.warns(match="To continue it"):
        logitlab.train("trainer.max_epochs=100")
    (run,) = stored_runs()
    assert (run.info.status, len(history(run.info.run_id, "val/loss"))) == ("KILLED", 50)
    assert signal.getsignal(signal.SIGINT) is handler


def test_a_replay_of_800_columns_reproduces_the_run():
    names = [f"measurement number {n}" for n in range(801)]
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 801)), columns=names).assign(
        y=[0, 1] * 30
    )
    frame.to_csv("wide.csv", index=False)
    run = logitlab.train(
        *from_file("wide.csv", "y"),
        f"dataset.columns=[{','.join(names[1:])}]",
        "trainer.max_epochs=3",
    )
    assert yaml.safe_load(run.files["config.yaml"])["dataset"]["columns"] == names[1:]
    assert logitlab.train(replay=run.id).model == run.model


def test_a_replay_takes_overrides_and_notices_changed_data():
    customers().to_csv("c.csv", index=False)
    run = logitlab.train(
        *from_file("c.csv", "y"), "optimizer=sgd", "model.l2=0.1", "scheduler=step"
    )
    params = client().get_run(logitlab.train("optimizer=adam", replay="latest").id).data.params
    assert (params["optimizer"], params["model.l2"], params["scheduler"]) == ("adam", "0.1", "step")
    customers().to_csv("c.csv", index=False, sep=";", decimal=",")
    assert logitlab.train(replay=run.id).model == run.model
    customers(seed=1).to_csv("c.csv", index=False)
    with pytest.raises(LogitlabError, match="data has changed"):
        logitlab.train(replay=run.id)


def test_a_stored_config_can_name_no_code_store_or_output():
    config = yaml.safe_load(logitlab.train().files["config.yaml"])
    Path("theirs.yaml").write_text(
        yaml.dump(config | {"tracking": {"uri": "other.db"}, "predictions": "x.csv"})
    )
    logitlab.train(replay="theirs.yaml")
    assert not Path("other.db").exists() and not Path("x.csv").exists()
    Path("theirs.yaml").write_text(yaml.dump(config | {"choices": {"optimizer": "sgd"}}))
    with pytest.raises(LogitlabError, match="says sgd under choices"):
        logitlab.train(replay="theirs.yaml")
    Path("theirs.yaml").write_text(yaml.dump(config | {"optimizer": {"_target_": "os.system"}}))
    with pytest.raises(LogitlabError, match="would import and run os.system"):
        logitlab.train(replay="theirs.yaml")


def test_predictions_are_written_on_request():
    frame = customers()
    run = logitlab.train("split.folds=3", "predictions=out.csv", data=frame, target="y")
    written = pd.read_csv("out.csv", dtype={"id": str})
    assert (list(written.id), list(written.actual)) == (list(frame.id), list(frame.y))
    assert set(written.split) == {"test", "fold 1", "fold 2", "fold 3"}
    right = (written.actual == written.prediction).groupby(written.split).mean()
    assert (right["test"], right[:3].mean()) == pytest.approx(
        (run.metrics["test/accuracy"], run.metrics["cv/accuracy"])
    )


def test_folds_with_patience_refit_for_the_median_best_epoch():
    overrides = ("dataset=pima", "split.folds=3", "trainer.patience=4")
    (folds,) = cross_validate([config_for(*overrides)], problem_for(*overrides), Watcher())
    curve = logitlab.train(*overrides).results.training.curves["train/loss"]
    assert len(curve) == np.median([fold.epoch for fold in folds])


def test_a_deleted_experiment_says_how_to_restore_it():
    client().delete_experiment(client().get_run(logitlab.train().id).info.experiment_id)
    with pytest.raises(LogitlabError, match="mlflow experiments restore -x 1"):
        logitlab.train()


def test_a_server_that_is_down_is_found_before_training():
    with pytest.raises(LogitlabError, match="does not answer") as caught:
        logitlab.train(f"tracking.uri=http://ada:hunter2@127.0.0.1:{free_port()}")
    assert "hunter2" not in str(caught.value)


def test_a_model_that_cannot_be_stored_is_kept(monkeypatch):
    original = Stopping.on_train_epoch_end

    def break_the_store(*arguments):
        original(*arguments)
        if Path("mlartifacts").is_dir():
            shutil.rmtree("mlartifacts")
            Path("mlartifacts").touch()

    monkeypatch.setattr(Stopping, "on_train_epoch_end", break_the_store)
    with pytest.raises(LogitlabError, match="is kept in") as caught:
        logitlab.train()
    assert logitlab.load(str(caught.value).rpartition("kept in ")[2]).classes[0] == "setosa"
    assert stored_runs()[0].info.status == "FAILED"


def test_the_python_interface_leaves_global_state_alone(capfd):
    def state():
        import mlflow
        from hydra.core.global_hydra import GlobalHydra

        return (
            dict(os.environ), Path.cwd(), random.getstate(), np.random.get_state()[1].tolist(),
            torch.get_rng_state().tolist(), torch.get_num_threads(), torch.is_grad_enabled(),
            signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM),
            list(warnings.filters),
            list(logging.root.handlers), logging.root.manager.disable,
            mlflow.active_run(), GlobalHydra().is_initialized(),
        )  # fmt: skip

    frame = customers()
    first = logitlab.train("trainer.batch_size=64", "trainer.max_epochs=3", data=frame, target="y")
    before, threads = state(), set(threading.enumerate())
    second = logitlab.train("trainer.batch_size=64", "trainer.max_epochs=3", data=frame, target="y")
    assert state() == before and set(threading.enumerate()) <= threads
    assert first.model == second.model
    assert frame.equals(customers())
    assert capfd.readouterr() == ("", "")
    assert (artifacts(second.id) / "model.json").exists()


def test_a_database_copied_without_its_files_keeps_pointing_at_them(monkeypatch):
    old = logitlab.train()
    Path("elsewhere").mkdir()
    shutil.copy("mlflow.db", "elsewhere")
    monkeypatch.chdir("elsewhere")
    logitlab.train("dataset=pima")
    assert logitlab.load(old.id) == old.model


def test_trials_that_go_straight_into_a_local_store_equal_those_that_the_client_writes(store):
    """Where each trial is stored by itself, each is the first of its batch."""

    def seen(run):
        data, (given,) = run.data, run.inputs.dataset_inputs
        tags = {
            k: v for k, v in data.tags.items() if k not in ("mlflow.parentRunId", "mlflow.runColor")
        }
        files = {path.name for path in artifacts(run.info.run_id).iterdir()}
        curve = history(run.info.run_id, "train/loss")
        info = run.info.run_name, run.info.status, run.info.user_id, run.info.lifecycle_stage
        assert run.info.start_time <= run.info.end_time and run.info.run_id in run.info.artifact_uri
        return (
            info,
            data.params,
            tags,
            data.metrics,
            curve,
            files,
            given.dataset,
            [t.value for t in given.tags],
        )

    def sweep():
        done = logitlab.train(
            "optimizer.lr=0.01,0.1,1e12,0.2", "trainer.max_epochs=3", multirun=True
        )
        own = [run for run in children() if run.data.tags["mlflow.parentRunId"] == done.id]
        return {run.info.run_name: seen(run) for run in own}

    straight, add_runs = sweep(), writing.add_runs
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            writing, "add_runs", lambda *where: [add_runs(*where[:2], [run])[0] for run in where[2]]
        )
        assert sweep() == straight and len(straight) == 4
