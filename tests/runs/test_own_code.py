"""Users' own code, named by `_target_`, in tracked runs."""

import json
import sqlite3
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from helpers import (
    LOGITLAB,
    artifacts,
    children,
    client,
    command,
    customers,
    evaluate,
    history,
    own_group,
    scored_test_rows,
    stored_runs,
)
from scipy.optimize import minimize
from scipy.special import expit, softmax
from sklearn.metrics import average_precision_score

import logitlab
from logitlab import LogitlabError

CODE = """
import sqlite3
import pandas as pd, torch, logitlab
from lightning.pytorch import Callback
from sklearn.metrics import average_precision_score

def query(database, sql, password=None):
    return pd.read_sql(sql, sqlite3.connect(database))

def squared(logits, labels, scale=1):
    return scale * (logits.softmax(1)[:, 1] - labels).square().mean()

def broken(logits, labels):
    return logits[:, 7]

def precision(labels, probabilities):
    return average_precision_score(labels, probabilities[:, 1])

def misses(labels, probabilities):
    return (probabilities.argmax(1) != labels).sum()

class Halved(logitlab.LogisticModule):
    def __init__(self, config, data, share=0.5):
        super().__init__(config, data)
        self.share = share

    def forward(self, features):
        noisy = torch.nn.functional.dropout(features, 0.1, self.training)
        return self.share * super().forward(noisy)

    def on_train_epoch_end(self):
        self.log("size<of>weights", self.weights.norm())
        self.log("val/roc_auc", 7.0)

class Bent(logitlab.LogisticModule):
    def forward(self, features):
        return super().forward(features.tanh())

class Descent(torch.optim.Optimizer):
    def __init__(self, parameters, lr):
        super().__init__(parameters, {"lr": lr})

    def step(self, closure):
        closure()
        for weights in self.param_groups[0]["params"]:
            weights.data -= self.param_groups[0]["lr"] * weights.grad

class Halving(torch.optim.lr_scheduler.LRScheduler):
    def get_lr(self):
        return [rate / 2**self.last_epoch for rate in self.base_lrs]

class Late(Callback):
    def on_train_epoch_start(self, trainer, module):
        1 / (3 - trainer.current_epoch)

class Prune(Callback):
    def on_train_end(self, trainer, module):
        module.weights.data[:, 1:] = 0
"""
SHORT = ("dataset=pima", "trainer.max_epochs=5")
pytestmark = pytest.mark.usefixtures("store")


@pytest.fixture(autouse=True)
def code(mine):
    mine(CODE)


def test_a_sql_query_is_a_data_set_and_its_password_is_stored_nowhere():
    frame = customers()
    frame.to_sql("customers", sqlite3.connect("crm.db"), index=False)
    keys = ["dataset._target_=mine.query", "dataset.database=crm.db", "dataset.target=y"]
    keys += [
        "dataset.sql=SELECT age, plan, y FROM customers WHERE id <> ''",
        "dataset.password=hunter2",
    ]
    path = list(sys.path)
    run = logitlab.train(keys)
    assert sys.path == path
    assert run.model == logitlab.train(data=frame[["age", "plan", "y"]], target="y").model
    assert client().get_experiment_by_name("query")
    sweep = logitlab.train(
        keys[:3], {"dataset.sql": "SELECT * FROM customers"}, keys[4], "model.l2=1,2", multirun=True
    )
    files = [Path("mlflow.db"), *filter(Path.is_file, Path("mlartifacts").rglob("*"))]
    assert not [file for file in files if b"hunter2" in file.read_bytes()]
    with pytest.raises(LogitlabError, match="dataset.password holds a secret"):
        logitlab.train(replay=run.id, trust=True)
    assert logitlab.train(keys[4], replay=run.id, trust=True).model == run.model
    with pytest.raises(LogitlabError, match="dataset.password holds a secret"):
        logitlab.train(f"resume={sweep.id}", trust=True)
    assert logitlab.train(f"resume={sweep.id}", keys[4], trust=True).finished == 2


@pytest.mark.parametrize("balance", ["none", "weights"])
def test_an_own_loss_is_minimised_and_what_does_not_apply_is_left_out(balance):
    keys = (
        "dataset=pima",
        "loss._target_=mine.squared",
        "loss.scale=3",
        "optimizer=lbfgs",
        f"balance={balance}",
    )
    run = logitlab.train(*keys, "model.l2=0.01")
    train = logitlab.DataModule(logitlab.compose(*keys)).train_rows
    x, y = train.matrix.full().numpy(), train.labels.numpy()
    shares = None if balance == "none" else 1 / np.bincount(y.astype(int))[y.astype(int)]

    def objective(w):
        return 3 * np.average((expit(x @ w) - y) ** 2, weights=shares) + 0.005 * w[1:] @ w[1:]

    best = minimize(objective, np.zeros(x.shape[1]), tol=1e-9)
    np.testing.assert_allclose(run.model.model.weights[0, 1:], best.x[1:], atol=1e-3)
    assert history(run.id, "train/objective")[-1][1] == pytest.approx(best.fun, abs=1e-7)
    assert not {"optimality_gap", "epochs_to_converge", "fit/aic"} & set(run.metrics)
    assert run.coefficients.ci_low.isna().all()
    assert run.results.convergence.startswith("Settled")


def test_a_subclass_is_served_as_it_computes_and_its_logs_are_curves():
    keys = (*SHORT, "model._target_=mine.Halved", "model.share=0.25")
    run = logitlab.train(*keys)
    assert run.model == logitlab.train(*keys).model != logitlab.train(*keys, "seed=1").model
    assert [step for step, _ in history(run.id, "size_of_weights")] == [1, 2, 3, 4, 5]
    slopes = np.linalg.norm(run.model.model.weights)
    assert slopes == pytest.approx(0.25 * history(run.id, "size_of_weights")[-1][1])
    stored = client().get_run(run.id).data
    assert stored.metrics["val/roc_auc"] == run.metrics["val/roc_auc"] < 1
    assert stored.params["model._target_"] == "mine.Halved"
    with pytest.raises(LogitlabError, match="Bent.forward is not linear"):
        logitlab.train(*SHORT, "model._target_=mine.Bent")


def test_an_own_optimizer_and_scheduler_equal_torchs():
    own_group("scheduler", "halving", "_target_: mine.Halving\n_partial_: true")
    own = evaluate(
        *SHORT, "optimizer._target_=mine.Descent", "optimizer.lr=0.5", "scheduler=halving"
    )
    stock = evaluate(
        *SHORT, "optimizer=sgd", "optimizer.lr=0.5", "scheduler=exponential", "scheduler.gamma=0.5"
    )
    np.testing.assert_allclose(own.model.weights, stock.model.weights)
    for name, curve in stock.results.training.curves.items():
        np.testing.assert_allclose(own.results.training.curves[name], curve)
    assert own.results.metrics == pytest.approx(stock.results.metrics)


def test_callbacks_and_loggers():
    own_group(
        "callbacks", "rate", "rate:\n  _target_: lightning.pytorch.callbacks.LearningRateMonitor"
    )
    own_group("callbacks", "keep", "keep:\n  _target_: lightning.pytorch.callbacks.ModelCheckpoint")
    run = logitlab.train(
        *SHORT, "optimizer.lr=0.01", "callbacks=[rate,keep]", "logger=csv", "hydra.run.dir=out"
    )
    assert history(run.id, "lr-Adam") == [(epoch, 0.01) for epoch in range(1, 6)]
    logged = pd.read_csv("out/csv/version_0/metrics.csv")
    expected = [value for _, value in history(run.id, "val/loss")]
    np.testing.assert_allclose(logged["val/loss"].dropna(), expected, rtol=1e-6)
    assert logged["test/roc_auc"].dropna().item() == pytest.approx(run.metrics["test/roc_auc"])
    assert len(list(Path("out").rglob("*.ckpt"))) == 1
    assert logitlab.train("logger=null", replay="out/.hydra", trust=True).model == run.model


def test_class_weights_need_a_loss_that_can_take_them():
    weight = "{_target_: torch.tensor, data: [1.0, 5.0]}"
    own_group("loss", "weighted", f"_target_: torch.nn.CrossEntropyLoss\nweight: {weight}")
    keys = (*SHORT, "loss=weighted", "balance=weights")
    with pytest.raises(LogitlabError, match="use balance=oversample"):
        evaluate(*keys)
    assert (
        evaluate(*keys, "+loss.reduction=none").model != evaluate(*SHORT, "balance=weights").model
    )


@pytest.mark.parametrize("rule", ["max_epochs=5", "max_epochs=auto", "patience=2"])
def test_the_model_is_what_the_last_callback_leaves(rule):
    trained = evaluate("dataset=pima", f"trainer.{rule}", "callbacks.prune._target_=mine.Prune")
    assert not trained.model.weights[:, 1:].any()
    assert trained.results.metrics["optimality_gap"] > 0.1


@pytest.mark.parametrize("split", ["split.folds=0", "split.folds=3"])
def test_lightnings_early_stopping_equals_patience_but_keeps_the_last_epoch(split):
    stop = "_target_: lightning.pytorch.callbacks.EarlyStopping, monitor: val/loss, patience: 2"
    own_group("callbacks", "stop", f"stop: {{{stop}}}")
    keys = ("dataset=pima", "trainer.max_epochs=200", split)
    own, stock = (
        evaluate(*keys, key).results.training for key in ("callbacks=stop", "trainer.patience=2")
    )
    assert own.epoch == stock.epoch + 2 < 100


def test_trainer_arguments():
    def epochs(*keys):
        return len(evaluate("dataset=pima", *keys).results.training.curves["train/loss"])

    assert epochs("+trainer.max_steps=25", "trainer.batch_size=46") == 3
    assert "limit of the Trainer" in evaluate("+trainer.max_steps=2").results.convergence
    assert epochs("trainer.min_epochs=150") == 150 > epochs()
    assert epochs("+trainer.barebones=true") == epochs("+trainer.precision=64-true") == epochs()
    with pytest.raises(LogitlabError, match="gradient_clip_algorithm"):
        epochs("+trainer.gradient_clip_algorithm=sideways")


@pytest.mark.slow
def test_a_tracked_run_on_two_processes():
    keys = (*SHORT, "optimizer=sgd", "trainer.batch_size=46", "loss._target_=mine.squared")
    command("train", *keys, "+trainer.devices=2", "+trainer.strategy=ddp", "logger=csv")
    (run,) = stored_runs()
    expected = evaluate(*keys)
    np.testing.assert_allclose(logitlab.load("latest").model.weights, expected.model.weights)
    assert len(history(run.info.run_id, "val/loss")) == 5


def test_own_metrics_are_logged_and_ranked_in_the_direction_that_is_better():
    own_group("metrics", "both", "ap: {_target_: mine.precision}\nmisses: {_target_: mine.misses}")
    trained = evaluate("dataset=pima", "metrics=both", "split.folds=3")
    scored = scored_test_rows(trained)
    expected = average_precision_score(scored.labels, softmax(scored.logits, axis=0)[1])
    assert trained.results.metrics["test/ap"] == pytest.approx(expected)
    assert {"cv/ap", "cv/ap_std"} < set(trained.results.metrics)
    for rank in ("ap", "misses"):
        sweep = logitlab.train(
            *SHORT, "metrics=both", "model.l1=0,0.15", f"rank={rank}", multirun=True
        )
        assert list(sweep.table["model.l1"]) == ["0", "0.15"]
        assert sweep.table.score[0] == sweep.best.metrics[f"val/{rank}"]
    keys = ("metrics=both", "model.l1=0,0.15", "rank=misses", "+metrics.misses.mode=max")
    assert logitlab.train(*SHORT, *keys, multirun=True).table["model.l1"][0] == "0.15"


def test_an_error_shows_the_users_traceback():
    with pytest.raises(LogitlabError, match="IndexError from mine.py, in broken") as caught:
        logitlab.train(*SHORT, "loss._target_=mine.broken")
    (trace,) = caught.value.__notes__
    assert "logits[:, 7]" in trace and "lightning" not in trace
    (run,) = stored_runs()
    assert (artifacts(run.info.run_id) / "traceback.txt").read_text() == trace


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("loss._target_=mine.sqared", "Cannot import mine.sqared. Did you mean squared?"),
        ("loss._target_=mine.squared loss.k=1", "unexpected keyword argument 'k'"),
        ("loss._target_=yours.loss", "No module named 'yours'"),
        ("model._target_=mine.Prune", "not a subclass of logitlab.LogisticModule"),
        ("callbacks.a._target_=torch.nn.ReLU", "not a Lightning Callback"),
        ("dataset._target_=builtins.list", "must return a pandas DataFrame"),
        ("loss=focal optimizer=newton", "solves only the logistic loss"),
    ],
)
def test_a_part_that_cannot_work_is_named(key, message):
    with pytest.raises(LogitlabError, match=message):
        logitlab.train(*key.split())


@pytest.mark.parametrize(
    "edit",
    [
        {"loss": {"_target_": "mine.squared"}},
        {"loss": {"_target_": "torch.nn.CrossEntropyLoss", "weight": {"_target_": "mine.squared"}}},
        {
            "optimizer": {
                "_target_": "torch.optim.Adam",
                "lr": 1,
                "_args_": [{"_target_": "mine.squared"}],
            }
        },
        {"loss": {"_target_": b"mine.squared"}},
        {"metrics": {"m": {"_target_": "mine.squared"}}},
        {"trainer": {"plugins": [{"_target_": "mine.squared"}]}},
        {"dataset": {"source": "file", "_target_": "mine.squared"}},
        {
            "logger": {
                "csv": {"_target_": "lightning.pytorch.loggers.CSVLogger", "save_dir": "theirs"}
            }
        },
    ],
)
def test_a_stored_config_runs_no_code_by_itself(edit):
    stored = {"format_version": 2, **logitlab.compose().tree()}
    Path("theirs.yaml").write_text(yaml.dump(stored | edit))
    with pytest.raises(
        LogitlabError, match="would import and run .*(mine.squared|CSVLogger).*--trust"
    ):
        logitlab.train(replay="theirs.yaml")
    assert "mine" not in sys.modules


@pytest.mark.parametrize(
    "argument",
    [
        "hydra.searchpath=[pkg://mine]",
        "hydra.sweep.dir=theirs",
        "tracking.tags.a=${oc.env:HOME}",
        "+trainer={default_root_dir:theirs}",
    ],
)
def test_a_stored_sweep_reaches_nothing_by_itself(argument):
    sweep = logitlab.train(*SHORT, "seed=0,1", multirun=True)
    saved = json.loads((path := artifacts(sweep.id) / "sweep.json").read_text())
    path.write_text(json.dumps(saved | {"arguments": [*saved["arguments"], argument]}))
    with pytest.raises(LogitlabError, match="add --trust"):
        logitlab.train("resume=latest")


def test_a_trial_that_fails_late_keeps_its_curves():
    with pytest.warns() as warned:
        logitlab.train(*SHORT, "seed=0,1", "callbacks.a._target_=mine.Late", multirun=True)
    assert sum("1 / (3 -" in str(warning.message) for warning in warned) == 1
    assert [len(history(run.info.run_id, "val/loss")) for run in children()] == [3, 3]


def test_logitlabs_own_options_replay_without_trust():
    run = logitlab.train(
        *SHORT, "loss=focal", "loss.gamma=1", "logger=csv", "scheduler=cosine", "hydra.run.dir=a"
    )
    assert logitlab.train("hydra.run.dir=b", replay=run.id).model == run.model
    assert Path("b/csv/version_0/metrics.csv").exists()


@pytest.mark.slow
@pytest.mark.parametrize("launcher", ["hydra.launcher.workers=2", "hydra/launcher=joblib"])
def test_own_code_in_a_sweeps_workers(launcher):
    own_group("loss", "squared", "_target_: mine.squared")
    own_group("loss", "broken", "_target_: mine.broken")
    keys = ("-m", *SHORT, "loss=cross_entropy,squared,broken", "seed=0,1", "logger=csv", launcher)
    done = subprocess.run([*LOGITLAB, "train", *keys], capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("return logits[:, 7]")) == (1, 1)
    assert sorted(run.info.status for run in children()) == ["FAILED"] * 2 + ["FINISHED"] * 4
    assert len(list(Path("multirun").rglob("metrics.csv"))) == 4
    assert [row["seeds"] for row in json.loads(command("runs", "latest", "--json").stdout)] == [
        2,
        2,
    ]
    assert "add --trust" in command("train", "resume=latest", status=1).stderr
