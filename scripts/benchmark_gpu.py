"""Time a CUDA GPU beside the CPU of the same machine.

    .venv/bin/python scripts/benchmark_gpu.py [start] [solver] [stack]

`start` is what a process pays for its first fit on the GPU. The other times are the best of two in
a process that has paid it, and the solver's include copying the rows over.
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from benchmark import execute, run_parts
from benchmark_solver import gaussian, one_hot, timed

import logitlab
from logitlab.config.compose import Composer
from logitlab.config.plan import make_plan
from logitlab.training.descent import descend

SOLVER_CASES = {
    "100k x 100": (partial(gaussian, 100_000, 100), 0),
    "1M x 100": (partial(gaussian, 1_000_000, 100), 0),
    "10M x 100": (partial(gaussian, 10_000_000, 100), 0),
    "200k x 2,000": (partial(gaussian, 200_000, 2_000), 0),
    "200k x 50, 10 classes": (partial(gaussian, 200_000, 50, classes=10), 0),
    "1M x 100, 100 classes": (partial(gaussian, 1_000_000, 100, classes=100), 0),
    "500k one-hot": (one_hot, 0),
    "50k x 5,000, lasso": (partial(gaussian, 50_000, 5_000), 0.005),
}


def best_of_two(call: Callable[[], Any]) -> tuple[float, Any]:
    return min(timed(call), timed(call), key=lambda turn: turn[0])


def show(name: str, cpu: float, gpu: float, difference: float) -> None:
    print(
        f"{name:26} CPU {cpu:7.3f} s | GPU {gpu:7.3f} s | {cpu / gpu:5.1f}x | "
        f"objectives differ by {difference:.0e}",
        flush=True,
    )


def start(scratch: Path) -> None:
    program = (
        "import sys, time, numpy as np; from logitlab import LogisticRegression; "
        "X = np.random.default_rng(0).normal(size=(1000, 10)); began = time.perf_counter(); "
        "LogisticRegression(device=sys.argv[1]).fit(X, X[:, 0] > np.roll(X[:, 1], 1)); "
        "print(f'{time.perf_counter() - began:.2f} s')"
    )
    for device in ("cpu", "gpu", "gpu"):
        took = execute([sys.executable, "-c", program, device], scratch)[2].strip()
        print(f"A first, small fit on the {device.upper()}: {took}", flush=True)


def solver(_: Path) -> None:
    for name, (make, l1) in SOLVER_CASES.items():
        X, y = make()
        (cpu, on_cpu), (gpu, on_gpu) = (
            best_of_two(partial(logitlab.LogisticRegression(l1=l1, device=device).fit, X, y))
            for device in ("cpu", "gpu")
        )
        show(name, cpu, gpu, abs(on_cpu.objective_ - on_gpu.objective_))


def stack(_: Path) -> None:
    """Adam for 20 epochs at 256 rates and 4 penalties, in stacks of the size that a sweep uses."""
    rates = ",".join(f"{rate:.6f}" for rate in np.geomspace(1e-3, 0.1, 256))
    grid = ["optimizer=adam", f"optimizer.lr={rates}", "model.l2=1e-4,1e-3,1e-2,1e-1"]

    def train(rows: int, device: str, size: int) -> tuple[float, Any]:
        keys = [f"dataset.rows={rows}", f"trainer.accelerator={device}", "trainer.max_epochs=20"]
        plan = make_plan(["dataset=churn_simulated", *keys, *grid], True, Composer())
        configs = [trial.config for trial in plan.trials]
        data = logitlab.DataModule(configs[0])
        stacks = [configs[at : at + size] for at in range(0, len(configs), size)]
        seconds, fits = best_of_two(lambda: [fit for some in stacks for fit in descend(some, data)])
        return seconds, np.array([fit.curves["train/objective"][-1] for fit in fits])

    for rows in (2_000, 100_000):
        (cpu, on_cpu), (gpu, on_gpu) = train(rows, "cpu", 32), train(rows, "gpu", 1024)
        show(f"1,024 trials, {rows:,} rows", cpu, gpu, np.abs(on_cpu - on_gpu).max())


if __name__ == "__main__":
    run_parts(start, solver, stack)
