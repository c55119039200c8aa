import numpy as np
import pandas as pd
import pytest
import torch
from helpers import ALL_ROWS, STUDY, birthwt, command, evaluate, outcomes_of, stored_runs

from logitlab import LogisticRegression, LogitlabError
from logitlab.solver import devices

needs_a_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
LARGE = "dataset=churn_simulated dataset.rows=100000"


def on_both(train):
    """What `train` gives for the CPU and for the GPU, where it must really have worked."""
    cpu = train("cpu")
    torch.cuda.reset_accumulated_memory_stats()
    gpu = train("gpu")
    assert torch.cuda.memory_stats()["allocation.all.allocated"] > 20
    return cpu, gpu


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_asking_for_a_missing_gpu():
    with pytest.raises(LogitlabError, match="no CUDA device"):
        evaluate("trainer.accelerator=gpu")


def test_rows_that_do_not_fit_on_the_gpu_stay_on_the_cpu_or_are_refused(monkeypatch):
    monkeypatch.setattr(devices, "_free_gpu_bytes", lambda: 4 * 10**9)
    assert devices.choose_device("auto", 10**8, 1_000).type == "cuda"
    assert devices.choose_device("auto", 10**9, 1_000).type == "cpu"
    with pytest.raises(LogitlabError, match="need 24.0 GB on the GPU, which has 4.0 GB free"):
        devices.choose_device("gpu", 10**9)


@needs_a_gpu
@pytest.mark.parametrize(
    "keys",
    [
        "dataset=iris optimizer=adam trainer.max_epochs=30",
        "dataset=iris optimizer=newton",
        f"{LARGE} optimizer=adam trainer.max_epochs=5",
        f"{LARGE} optimizer=newton",
        f"{LARGE} optimizer=newton features=piecewise balance=weights",
        "dataset=pima optimizer=lbfgs trainer.max_epochs=5",
        "dataset=pima model.l1=auto",
        "dataset=pima optimizer=newton split.folds=3 threshold=f1",
        "dataset=pima loss=focal trainer.max_epochs=5",
    ],
)
def test_a_run_agrees_with_the_cpu(keys):
    cpu, gpu = on_both(lambda where: evaluate(*keys.split(), f"trainer.accelerator={where}"))
    np.testing.assert_allclose(cpu.model.weights, gpu.model.weights, atol=1e-5)


@needs_a_gpu
@pytest.mark.parametrize("keys", [ALL_ROWS, [STUDY], [STUDY, "model.firth=true"]], ids=str)
def test_odds_ratios_and_their_tests_agree_with_the_cpu(keys):
    cpu, gpu = on_both(
        lambda where: evaluate(*keys, f"trainer.accelerator={where}", data=birthwt()).results
    )
    for table in (lambda results: results.coefficients.table, lambda results: results.terms):
        pd.testing.assert_frame_equal(pd.DataFrame(table(cpu)), pd.DataFrame(table(gpu)), atol=1e-6)


@needs_a_gpu
def test_a_stack_agrees_with_the_cpu():
    keys = "dataset=pima", "optimizer.lr=0.01,0.1", "model.l2=0,0.1", "trainer.max_epochs=10"
    cpu, gpu = on_both(lambda where: outcomes_of(*keys, f"trainer.accelerator={where}", sweep=True))
    for first, second in zip(cpu, gpu, strict=True):
        np.testing.assert_allclose(first.model.weights, second.model.weights, atol=1e-6)


@needs_a_gpu
@pytest.mark.parametrize(
    ("rows", "columns", "classes", "l1"),
    [(50_000, 30, 2, 0), (200, 4_000, 2, 0), (2_000, 1_000, 2, 0.02), (5_000, 200, 20, 0)],
)
def test_the_estimator_agrees_with_the_cpu(rows, columns, classes, l1):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns))
    y = (X[:, :classes] + rng.gumbel(size=(rows, classes))).argmax(axis=1)
    cpu, gpu = on_both(lambda where: LogisticRegression(l1=l1, device=where).fit(X, y))
    assert gpu.objective_ == pytest.approx(cpu.objective_, abs=1e-6)
    np.testing.assert_allclose(cpu.predict_proba(X), gpu.predict_proba(X), atol=5e-3)


@needs_a_gpu
def test_the_command_sweeps_in_workers_that_each_start_cuda():
    keys = "seed=0,1", "trainer.max_epochs=3", "hydra.launcher.workers=2"
    command("train", "-m", "trainer.accelerator=gpu", *keys)
    assert [run.info.status for run in stored_runs()] == ["FINISHED"] * 3
