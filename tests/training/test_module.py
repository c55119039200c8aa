from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import config_for, evaluate, plan, table_for
from hypothesis import given, settings
from hypothesis import strategies as st
from lightning.pytorch import Trainer
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint

import logitlab
from logitlab import LogitlabError
from logitlab.training.descent import descend
from logitlab.training.optimizers import check_rules
from logitlab.training.values import FitFailure


def own_group(group, name, text):
    Path(f"conf/{group}").mkdir(parents=True, exist_ok=True)
    Path(f"conf/{group}/{name}.yaml").write_text(text)


@pytest.mark.parametrize("dataset", ["ads", "iris"])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("SGD", {}),
        ("SGD", {"momentum": 0.9}),
        ("Adam", {}),
        ("RMSprop", {}),
        ("Adagrad", {}),
        ("AdamW", {}),
    ],
)
def test_training_follows_a_plain_torch_loop(dataset, name, options):
    own_group("optimizer", "mine", str({"_target_": f"torch.optim.{name}", "lr": 0.05, **options}))
    overrides = (
        f"dataset={dataset} optimizer=mine model.l2=0.01 model.l1=0.002 "
        f"trainer.batch_size=32 trainer.max_epochs=6"
    )
    config = config_for(*overrides.split(), "scheduler=step", "scheduler.step_size=2")
    data = logitlab.DataModule(config)
    (fit,) = descend([config], data)

    layer = torch.nn.Linear(data.fold.encoder.width - 1, len(fit.weights), dtype=torch.float64)
    for parameter in layer.parameters():
        torch.nn.init.zeros_(parameter)
    optimizer = getattr(torch.optim, name)(layer.parameters(), lr=0.05, **options)
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 2, 0.5)
    for epoch in range(6):
        for batch in data.train_dataloader().block.minibatches(epoch):
            logits = layer(batch.matrix.full()[:, 1:])
            if dataset == "iris":
                loss = torch.nn.functional.cross_entropy(logits, batch.labels.long())
            else:
                loss = torch.nn.functional.binary_cross_entropy_with_logits(
                    logits[:, 0], batch.labels
                )
            optimizer.zero_grad()
            (
                loss + 0.005 * layer.weight.square().sum() + 0.002 * layer.weight.abs().sum()
            ).backward()
            optimizer.step()
        scheduler.step()
    expected = torch.cat([layer.bias[:, None], layer.weight], 1).detach()
    np.testing.assert_allclose(fit.weights, expected, atol=1e-7)


@settings(max_examples=12)
@given(
    st.sampled_from(["iris", "ads"]),
    st.sampled_from(["optimizer=adam", "optimizer=sgd", "optimizer=sgd optimizer.momentum=0.9"]),
    st.floats(0.001, 0.1),
    st.floats(0, 0.05),
    st.sampled_from(["step", "exponential", "inverse_time"]),
)
def test_a_trial_in_a_stack_equals_the_same_trial_alone(
    dataset, optimizer, rate, penalty, scheduler
):
    sweep = (
        f"optimizer.lr={rate},1e300 model.l2={penalty},auto "
        f"scheduler=constant,{scheduler} trainer.patience=null,1"
    )
    overrides = [
        f"dataset={dataset}",
        *optimizer.split(),
        "trainer.batch_size=32",
        "trainer.max_epochs=35",
    ]
    configs = [trial.config for trial in plan(*overrides, *sweep.split(), sweep=True).trials]
    data = logitlab.DataModule(configs[0])
    stacked = descend(configs, data)
    for config, together in zip(configs, stacked):
        assert isinstance(together, FitFailure) == (config.optimizer.lr > 1)
        if not isinstance(together, FitFailure):
            (alone,) = descend([config], data)
            np.testing.assert_allclose(together.weights, alone.weights, atol=1e-6)
            for name, curve in alone.curves.items():
                np.testing.assert_allclose(together.curves[name], curve, atol=1e-6)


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


def test_the_schedules():
    def rates(name):
        return evaluate(
            f"scheduler={name}", "optimizer.lr=0.1", "trainer.max_epochs=40"
        ).results.training.curves["lr"]

    epochs = np.arange(40)
    np.testing.assert_allclose(rates("constant"), 0.1)
    np.testing.assert_allclose(rates("step"), 0.1 * 0.5 ** (epochs // 30))
    np.testing.assert_allclose(rates("exponential"), 0.1 * 0.99**epochs)
    np.testing.assert_allclose(rates("inverse_time"), 0.1 / (1 + 0.01 * epochs))


def test_other_torch_classes_take_one_file():
    own_group(
        "scheduler", "cosine", "_target_: torch.optim.lr_scheduler.CosineAnnealingLR\nT_max: 10"
    )
    own_group("optimizer", "lbfgs", "_target_: torch.optim.LBFGS\nlr: 1")
    assert evaluate("scheduler=cosine", "trainer.max_epochs=6").results.training.curves["lr"][
        5
    ] == pytest.approx(0.1)
    assert evaluate("optimizer=lbfgs").results.training.converged
    own_group("scheduler", "plateau", "_target_: torch.optim.lr_scheduler.ReduceLROnPlateau")
    own_group(
        "scheduler",
        "cycle",
        "_target_: torch.optim.lr_scheduler.OneCycleLR\nmax_lr: 1\ntotal_steps: 9",
    )
    for name in ("plateau", "cycle"):
        with pytest.raises(LogitlabError, match="reads a metric or changes momentum"):
            check_rules(config_for(f"scheduler={name}"))


def test_patience_keeps_the_best_epoch_for_everything():
    results = evaluate("dataset=pima", "trainer.patience=5", "trainer.max_epochs=200").results
    losses, epoch = results.training.curves["val/loss"], results.training.epoch
    assert (epoch, len(losses)) == (np.argmin(losses) + 1, epoch + 5)
    assert results.metrics["val/log_loss"] == pytest.approx(min(losses))
    assert f"Kept epoch {epoch} of {epoch + 5}" in results.verdict[1]


def test_a_number_of_epochs_runs_in_full():
    assert len(evaluate("trainer.max_epochs=400").results.training.curves["train/loss"]) == 400


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
@pytest.mark.parametrize("rate", ["1e12", "1e300"])
@pytest.mark.parametrize("more", ["model.l2=auto", "model.l2=0", "trainer.patience=3"])
def test_divergence_is_an_error(optimizer, rate, more):
    with pytest.raises(LogitlabError, match=r"diverged.*Lower optimizer.lr"):
        evaluate("dataset=pima", f"optimizer={optimizer}", f"optimizer.lr={rate}", more)


def test_a_short_run_says_that_it_has_not_converged():
    short, exact = (
        evaluate(*o).results
        for o in (["optimizer=sgd", "trainer.max_epochs=2"], ["optimizer=newton"])
    )
    assert short.verdict[1].startswith("Not converged after 2 epochs")
    gap = (
        short.training.curves["train/objective"][-1] - exact.training.curves["train/objective"][-1]
    )
    assert short.metrics["optimality_gap"] == pytest.approx(gap)


def test_seed_zero_is_a_seed_like_any_other():
    def weights(seed):
        return evaluate(f"seed={seed}", "trainer.batch_size=8", "trainer.max_epochs=2").model

    assert weights(0) == weights(0) != weights(1)


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_asking_for_a_missing_gpu():
    with pytest.raises(LogitlabError, match="no CUDA device"):
        evaluate("trainer.accelerator=gpu")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("optimizer", ["adam", "newton"])
@pytest.mark.parametrize("dataset", ["dataset=iris", "dataset=churn_simulated dataset.rows=100000"])
def test_the_gpu_agrees_with_the_cpu(optimizer, dataset):
    overrides = [*dataset.split(), f"optimizer={optimizer}", "trainer.max_epochs=30"]
    cpu, gpu = (
        evaluate(*overrides, f"trainer.accelerator={where}").model for where in ("cpu", "gpu")
    )
    np.testing.assert_allclose(cpu.weights, gpu.weights, atol=1e-6)
