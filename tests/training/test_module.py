"""The plain module, under a stock Trainer."""

import inspect
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import config_for, customers, evaluate, own_group, plan, table_for
from hypothesis import given, settings
from hypothesis import strategies as st
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.callbacks import EarlyStopping, LearningRateMonitor, ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger
from sklearn.metrics import log_loss

import logitlab
from logitlab import LogitlabError
from logitlab.config.schema import TRAINER_ARGUMENTS
from logitlab.training import batches
from logitlab.training.descent import descend

pytestmark = pytest.mark.filterwarnings("ignore")
QUIET = {"accelerator": "cpu", "enable_progress_bar": False, "enable_model_summary": False}
SGD = ("dataset=pima", "optimizer=sgd", "optimizer.lr=0.1", "trainer.batch_size=46")  # 10 batches


def fitted(*overrides, frame=None, config=None, ckpt_path=None, **arguments):
    config = config or config_for(*overrides, data=frame)
    data = logitlab.DataModule(config, frame)
    module = logitlab.LogisticModule(config, data)
    trainer = Trainer(**QUIET | {"logger": False, "enable_checkpointing": False} | arguments)
    trainer.fit(module, data, ckpt_path=ckpt_path, weights_only=True)
    return module


def weights_of(*overrides, **arguments):
    return fitted(*overrides, **arguments).weights.detach().numpy()


class Rates(Callback):
    def __init__(self):
        self.seen = []

    def on_train_batch_start(self, trainer, *_):
        self.seen.append(trainer.optimizers[0].param_groups[0]["lr"])


@settings(max_examples=25)
@given(
    st.sampled_from(
        ["dataset=iris", "dataset=ads", "dataset=churn_simulated", "dataset=ads model=multinomial"]
    ),
    st.sampled_from(["optimizer=adam", "optimizer=sgd", "optimizer=sgd optimizer.momentum=0.9"]),
    st.sampled_from(["constant", "step scheduler.step_size=2", "inverse_time", "cosine"]),
    st.sampled_from(["auto", "full", "100"]),
    st.sampled_from(["none", "weights", "oversample"]),
    st.floats(0.001, 0.1),
    st.sampled_from([0, 0.003]),
    st.integers(0, 99),
)
def test_a_stack_equals_the_plain_module(
    data, optimizer, scheduler, batch, balance, rate, l1, seed
):
    keys = (
        f"{data} {optimizer} scheduler={scheduler} trainer.batch_size={batch} balance={balance} "
        f"optimizer.lr={rate},0.2 model.l1={l1} seed={seed} trainer.max_epochs=9"
    )
    configs = [trial.config for trial in plan(*keys.split(), sweep=True).trials]
    stacked = descend(configs, logitlab.DataModule(configs[0]))[0]
    module = fitted(config=configs[0], max_epochs=9)
    # Where a gradient is 0, Adam blows its rounding error up to about rate * 1e-8 a step.
    np.testing.assert_allclose(module.weights.detach(), stacked.weights, atol=1e-5)
    logged = module.trainer.callback_metrics
    assert float(logged["val/loss"]) == pytest.approx(stacked.curves["val/loss"][-1], rel=1e-4)


def test_forward_validate_test_and_predict_agree_with_scikit_learn():
    module = fitted(*SGD, max_epochs=3, precision="64-true")
    trainer, data = module.trainer, module.data
    assert trainer.global_step == 30
    features, labels = next(iter(data.train_dataloader()))
    assert (features.shape[0], module(features).shape, labels.dtype) == (46, (46, 2), torch.int64)
    probabilities = torch.cat(trainer.predict(module, data)).numpy()
    test = data.problem.test
    rows = table_for("dataset=pima").features.iloc[test.rows]
    np.testing.assert_allclose(probabilities, module.predictor().predict_proba(rows))
    scores = trainer.test(module, data, verbose=False)[0]
    assert scores["test/loss"] == pytest.approx(log_loss(test.labels, probabilities))
    assert scores["test/accuracy"] == pytest.approx((probabilities.argmax(1) == test.labels).mean())
    assert set(trainer.validate(module, data, verbose=False)[0]) == {"val/loss", "val/accuracy"}


def test_gradient_clipping_bounds_each_step():
    step = {"max_steps": 1}
    assert np.linalg.norm(weights_of(*SGD, **step)) > 0.01
    clipped = weights_of(*SGD, gradient_clip_val=0.01, **step)
    assert np.linalg.norm(clipped) == pytest.approx(0.1 * 0.01, rel=1e-4)


def test_accumulating_all_batches_is_one_full_batch():
    accumulated = weights_of(*SGD, accumulate_grad_batches=10, max_epochs=4)
    np.testing.assert_allclose(
        accumulated, weights_of(*SGD, "trainer.batch_size=full", max_epochs=4)
    )


@pytest.mark.parametrize(
    ("limit", "steps"),
    [
        ({"limit_train_batches": 3}, 6),
        ({"limit_train_batches": 0.5}, 10),
        ({"overfit_batches": 2}, 4),
    ],
)
def test_limits_count_minibatches(limit, steps):
    assert fitted(*SGD, max_epochs=2, **limit).trainer.global_step == steps


def test_the_rate_that_callbacks_see_and_set_is_the_real_one():
    class SetRate(Callback):
        def on_train_epoch_start(self, trainer, _):
            trainer.optimizers[0].param_groups[0]["lr"] = 0.1

    callbacks = [SetRate(), LearningRateMonitor("epoch")]
    watched = weights_of(*SGD, max_epochs=3, callbacks=callbacks, logger=CSVLogger("."))
    np.testing.assert_array_equal(watched, weights_of(*SGD, max_epochs=3))
    assert list(pd.read_csv(next(Path().rglob("metrics.csv")))["lr-SGD"].dropna()) == [0.1] * 3


def test_reduce_on_plateau_follows_the_validation_loss():
    plateau = "_target_: torch.optim.lr_scheduler.ReduceLROnPlateau\npatience: 0\nthreshold: 0.5"
    own_group("scheduler", "plateau", plateau)
    fitted(*SGD, "scheduler=plateau", max_epochs=4, callbacks=[rates := Rates()])
    np.testing.assert_allclose(rates.seen[::10], [0.1, 0.1, 0.01, 0.001])


def test_one_cycle_spans_the_run_by_minibatch():
    own_group("scheduler", "cycle", "_target_: torch.optim.lr_scheduler.OneCycleLR\nmax_lr: 0.5")
    fitted(*SGD, "scheduler=cycle", max_epochs=5, callbacks=[rates := Rates()])
    optimizer = torch.optim.SGD([torch.zeros(1)], 0.1)
    cycle = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.5, 50)
    expected = [(cycle.get_last_lr()[0], cycle.step())[0] for _ in range(50)]
    np.testing.assert_allclose(rates.seen, expected)
    fitted(*SGD, "scheduler=cycle", "+scheduler.total_steps=3", max_epochs=6, callbacks=[rates])
    assert rates.seen[-1] == rates.seen[-30]  # it holds its last rate


@pytest.mark.parametrize("data", ["trainer.batch_size=32", "dataset=churn_simulated"])
def test_resuming_from_a_checkpoint_gives_the_weights_of_one_run(data):
    keys = (data, "scheduler=step", "scheduler.step_size=2")
    fitted(*keys, max_epochs=3).trainer.save_checkpoint("third.ckpt")
    resumed = weights_of(*keys, max_epochs=10, ckpt_path="third.ckpt")
    np.testing.assert_array_equal(resumed, weights_of(*keys, max_epochs=10))


def test_a_checkpoint_holds_the_hyperparameters_and_runs_no_code(mine):
    module = fitted(*SGD, "loss=focal", max_epochs=1)
    module.trainer.save_checkpoint("a.ckpt")
    loaded = logitlab.LogisticModule.load_from_checkpoint("a.ckpt", weights_only=True)
    assert loaded.hparams.config["optimizer"]["lr"] == 0.1
    assert loaded.predictor() == module.predictor()

    saved = torch.load("a.ckpt")
    saved["hyper_parameters"]["config"]["loss"] = {"_target_": "mine.loss"}
    torch.save(saved, "b.ckpt")
    mine("open('ran', 'w')")
    with pytest.raises(LogitlabError, match="would import and run mine.loss"):
        logitlab.LogisticModule.load_from_checkpoint("b.ckpt")
    assert not Path("ran").exists()


def test_many_levels_come_as_sparse_features(monkeypatch):
    frame, keys = customers(), ("optimizer=adam", "trainer.batch_size=50")
    monkeypatch.setattr("logitlab.solver.matrix._FOLDED_CELLS", 0)
    dense = weights_of(*keys, frame=frame, max_epochs=3)
    monkeypatch.setattr(batches, "_MOST_DENSE_CELLS", 0)
    module = fitted(*keys, frame=frame, max_epochs=3)
    assert next(iter(module.data.train_dataloader()))[0].is_sparse
    np.testing.assert_allclose(module.weights.detach(), dense, atol=1e-7)


DDP = """
import numpy as np, logitlab
from lightning.pytorch import Callback, Trainer

class Rows(Callback):
    seen = []
    def on_train_batch_start(self, trainer, module, batch, _):
        self.seen += batch[0].tolist() if trainer.current_epoch == 0 else []

config = logitlab.compose({keys})
data = logitlab.DataModule(config)
module = logitlab.LogisticModule(config, data)
trainer = Trainer(accelerator="cpu", devices=2, strategy="ddp", max_epochs=4, callbacks=[Rows()])
trainer.fit(module, data)
np.savez(f"rank{{trainer.global_rank}}", rows=Rows.seen, weights=module.weights.detach())
"""


@pytest.mark.slow
def test_two_processes_share_the_rows_and_end_with_the_weights_of_one():
    Path("ddp.py").write_text(DDP.format(keys=SGD))
    subprocess.run([sys.executable, "ddp.py"], check=True, capture_output=True, timeout=200)
    first, second = (np.load(f"rank{rank}.npz") for rank in (0, 1))
    assert len(first["rows"]) == len(second["rows"]) == 230
    assert len(np.unique(np.vstack([first["rows"], second["rows"]]), axis=0)) == 460
    np.testing.assert_array_equal(first["weights"], second["weights"])
    np.testing.assert_allclose(first["weights"], weights_of(*SGD, max_epochs=4))


def test_the_listed_trainer_arguments_are_lightnings():
    ours = {"max_epochs", "accelerator", "callbacks", "logger"}
    assert set(TRAINER_ARGUMENTS) == set(inspect.signature(Trainer).parameters) - ours


@given(st.floats(0, 5), st.integers(0, 99))
def test_focal_loss_follows_its_formula(gamma, seed):
    generator = torch.Generator().manual_seed(seed)
    logits = (30 * torch.randn(20, 3, generator=generator).double()).requires_grad_()
    labels = torch.randint(3, (20,), generator=generator)
    own = logits.detach().log_softmax(1)[range(20), labels]
    loss = logitlab.FocalLoss(gamma)(logits, labels)
    assert loss.item() == pytest.approx(-((1 - own.exp()) ** gamma * own).mean().item())
    assert torch.autograd.grad(loss, logits)[0].isfinite().all()


@pytest.mark.parametrize("optimizer", ["adam", "sgd", "newton"])
def test_a_stock_trainer_with_stock_callbacks(optimizer):
    config = logitlab.compose("dataset=pima", f"optimizer={optimizer}")
    data = logitlab.DataModule(config)
    module = logitlab.LogisticModule(config, data)
    checkpoint = ModelCheckpoint(monitor="val/loss")
    callbacks = [checkpoint, EarlyStopping("val/loss", patience=3)]
    trainer = Trainer(
        max_epochs=500, accelerator="cpu", callbacks=callbacks, enable_progress_bar=False
    )
    trainer.fit(module, data)
    assert 0 < trainer.global_step < 500
    best = logitlab.LogisticModule.load_from_checkpoint(
        checkpoint.best_model_path, config=config, data=data, weights_only=True
    )
    assert trainer.validate(best, data)[0]["val/loss"] == pytest.approx(
        float(checkpoint.best_model_score)
    )
    assert trainer.test(best, data)[0]["test/accuracy"] > 0.7
    assert best.predictor().predict([[6, 148, 72, 35, 0, 33.6, 0.627, 50]]).prediction[0] == "1"


@pytest.mark.parametrize(
    "overrides",
    [
        "threshold.false_negative=5",
        "threshold=f1 split.folds=3",
        "balance=both",
        "model.l2=0 dataset.columns=[Glucose,Age,Twice]",
    ],
)
def test_the_modules_predictor_is_finished_as_a_runs_model_is(overrides):
    table = table_for("dataset=pima")
    frame = table.features.assign(Twice=lambda f: 2 * f.Age, y=table.labels)
    settings = ["optimizer=newton", *overrides.split()]
    config = config_for(*settings, data=frame)
    data = logitlab.DataModule(config, frame)
    module = logitlab.LogisticModule(config, data)
    Trainer(max_epochs=100, accelerator="cpu", barebones=True).fit(module, data)
    ours, tracked = module.predictor().model, evaluate(*settings, data=frame).model
    assert ours.threshold == pytest.approx(tracked.threshold)
    assert (ours.threshold == 0.5) == ("model.l2" in overrides)
    np.testing.assert_allclose(ours.weights, tracked.weights, atol=1e-9)


def test_the_module_takes_one_config():
    configs = [logitlab.compose("optimizer=newton", f"model.l2={l2}") for l2 in (0.1, 10)]
    with pytest.raises(LogitlabError, match="one config"):
        logitlab.LogisticModule(configs, logitlab.DataModule(configs[0]))


@pytest.mark.parametrize("limit", [1, 20, 1.0])
def test_a_logged_training_score_is_the_mean_over_the_epochs_rows(limit):
    class Objectives(Callback):
        def on_train_epoch_start(self, *_):
            self.values, self.rows = [], []

        def on_train_batch_end(self, _, __, output, batch, ___):
            self.values.append(float(output["loss"]))
            self.rows.append(len(batch[1]))

    keys = *SGD[:3], "trainer.batch_size=13"
    seen = Objectives()
    module = fitted(*keys, max_epochs=2, limit_train_batches=limit, callbacks=[seen])
    logged = float(module.trainer.callback_metrics["train/objective"])
    assert logged == pytest.approx(np.average(seen.values, weights=seen.rows), rel=1e-6)
