import numpy as np
import pytest
import torch
from helpers import config_for, evaluate, own_group, plan
from hypothesis import given, settings
from hypothesis import strategies as st

import logitlab
from logitlab import LogitlabError
from logitlab.training.batches import minibatches
from logitlab.training.descent import descend
from logitlab.training.values import FitFailure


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
        for batch in minibatches(data.train_rows, config, epoch):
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


def test_patience_keeps_the_best_epoch_for_everything():
    results = evaluate("dataset=pima", "trainer.patience=5", "trainer.max_epochs=200").results
    losses, epoch = results.training.curves["val/loss"], results.training.epoch
    assert (epoch, len(losses)) == (np.argmin(losses) + 1, epoch + 5)
    assert results.metrics["val/log_loss"] == pytest.approx(min(losses))
    assert f"Kept epoch {epoch} of {epoch + 5}" in results.convergence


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
    assert short.convergence.startswith("Not converged after 2 epochs")
    gap = (
        short.training.curves["train/objective"][-1] - exact.training.curves["train/objective"][-1]
    )
    assert short.metrics["optimality_gap"] == pytest.approx(gap)


def test_seed_zero_is_a_seed_like_any_other():
    def weights(seed):
        return evaluate(f"seed={seed}", "trainer.batch_size=8", "trainer.max_epochs=2").model

    assert weights(0) == weights(0) != weights(1)
