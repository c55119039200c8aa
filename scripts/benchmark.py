"""Time whole commands beside the usual stack.

    .venv/bin/python scripts/benchmark.py [runs] [live] [sweeps] [predict]

A time is the median of the repeats, each in a new folder and so with a new store. Memory is the
peak over all of a command's processes, with shared pages counted once. It is measured in one
more run, since watching takes time too. BASELINE names another script to use as the baseline.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv

from logitlab.data.bundled import bundled_source

HERE = Path(__file__).resolve().parent
STACK = [sys.executable, os.environ.get("BASELINE", HERE / "baselines/lightning_stack.py")]
PIPELINE = [sys.executable, HERE / "baselines/sklearn_pipeline.py"]
LOGITLAB = [sys.executable, "-m", "logitlab"]
PIMA = bundled_source("pima", None)


def memory_of(process: psutil.Process) -> int:
    """Under LOGITLAB_MEMORY, only what is private: the system may drop the pages of a file."""
    if "LOGITLAB_MEMORY" in os.environ:
        return (usage := process.memory_info()).rss - usage.shared
    return getattr(usage := process.memory_full_info(), "pss", usage.rss)


def execute(command: list, folder: Path, watch: bool = False) -> tuple[float, float, str]:
    """Seconds, megabytes if watched, and the output."""
    with tempfile.TemporaryFile("w+") as log:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(command, cwd=folder, stdout=log, stderr=subprocess.STDOUT)
        while watch and process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(map(memory_of, family)))
            time.sleep(0.03)
        status, seconds = process.wait(), time.perf_counter() - start
        log.seek(0)
        if status:
            raise SystemExit(log.read())
        return seconds, peak / 2**20, log.read()


def measure(
    command: list, scratch: Path, repeats: int, memory: bool = True, fresh: bool = True
) -> tuple[float, float]:
    def folder() -> Path:
        return Path(tempfile.mkdtemp(dir=scratch)) if fresh else scratch

    seconds = statistics.median(execute(command, folder())[0] for _ in range(repeats))
    return seconds, execute(command, folder(), watch=True)[1] if memory else float("nan")


def show(name: str, ours: tuple[float, float], theirs: tuple[float, float]) -> None:
    print(
        f"{name:24} logitlab {ours[0]:6.2f} s {ours[1]:5.0f} MB | baseline {theirs[0]:7.2f} s "
        f"{theirs[1]:5.0f} MB | {theirs[0] / ours[0]:.1f}x",
        flush=True,
    )


def runs(scratch: Path) -> None:
    bundled_source("iris", None).to_csv(scratch / "iris.csv", index=False)
    for name, path, optimizer, batch, epochs in (
        ("iris", scratch / "iris.csv", "adam", 16, 100),
        ("pima", PIMA, "sgd", 32, 1000),
    ):
        ours = [
            f"dataset={name}",
            "optimizer.lr=0.01",
            f"trainer.batch_size={batch}",
            f"trainer.max_epochs={epochs}",
        ]
        theirs = [f"path={path}", f"batch_size={batch}", f"epochs={epochs}"]
        stacked = [*LOGITLAB, "train", f"optimizer={optimizer}", *ours]
        baseline = measure([*STACK, f"optimizer={optimizer}", *theirs], scratch, 3)
        show(f"{name}, {epochs} epochs", measure(stacked, scratch, 5), baseline)
        plain = [*stacked, "+trainer.precision=64-true"]  # any Trainer argument has that effect
        show("  as the plain module", measure(plain, scratch, 3), baseline)


def live(scratch: Path) -> None:
    """What live curves and checkpoints cost: the same command with and without, in turns."""
    program = (
        "import gc, sys; gc.disable(); from logitlab.training import watcher; "
        "watcher.NEWS_SECONDS = float(sys.argv.pop(1)); from logitlab.cli import main; main()"
    )
    long = ["train", "dataset=pima", "optimizer.lr=0.01", "trainer.batch_size=16"]
    rates = ",".join(f"{rate:.5f}" for rate in np.geomspace(0.001, 0.05, 64))
    for name, keys in (
        ("one run", ["trainer.max_epochs=8000"]),
        ("64 trials", ["-m", f"optimizer.lr={rates}", "trainer.max_epochs=3000"]),
    ):
        commands = [[sys.executable, "-c", program, pause, *long, *keys] for pause in ("2", "inf")]
        turns = [[measure(c, scratch, 1, memory=False)[0] for c in commands] for _ in range(5)]
        on, off = np.median(turns, axis=0)
        print(f"{name:24} {on:.2f} s live, {off:.2f} s without: {on / off - 1:+.1%}", flush=True)


def sweeps(scratch: Path) -> None:
    def spread(low: float, high: float, count: int) -> str:
        return ",".join(f"{value:.6f}" for value in np.geomspace(low, high, count))

    theirs = [*STACK, "-m", f"path={PIMA}"]
    one = measure(theirs, scratch, 3, memory=False)[0]
    grid = ["optimizer=sgd,adam", f"lr={spread(1e-3, 0.1, 4)}", "l2=0,0.01"]
    sixteen = measure([*theirs, *grid], scratch, 1, memory=False)[0]
    print(
        f"The baseline takes {one:.1f} s for 1 trial and {sixteen:.1f} s for 16; the rest is "
        f"extrapolated."
    )
    ours = [
        *LOGITLAB,
        "train",
        "-m",
        "dataset=pima",
        "trainer.max_epochs=100",
        "trainer.batch_size=32",
    ]
    cases = {"32 seeds": (32, ["optimizer.lr=0.01", "seed=range(32)"])}
    for rates, penalties in ((8, 4), (16, 8), (80, 16)):
        keys = [
            f"optimizer.lr={spread(1e-3, 0.1, rates)}",
            f"model.l2=0,{spread(1e-4, 0.1, penalties - 1)}",
        ]
        cases[f"{2 * rates * penalties} trials"] = (
            2 * rates * penalties,
            ["optimizer=sgd,adam", *keys],
        )
    for name, (count, keys) in cases.items():
        estimate = one + (count - 1) * (sixteen - one) / 15
        own = measure([*ours, *keys], scratch, 3 if count < 1000 else 1)
        show(name, own, (estimate, float("nan")))
        if count == 256:
            lists = (key.partition("=")[2] for key in keys)
            loop = [sys.executable, HERE / "baselines/torch_loop.py", PIMA, *lists]
            show("  beside a bare loop", own, measure(loop, scratch, 1, memory=False))


def write_table(path: Path, rows: int) -> None:
    """Ten numeric columns and ten categories of up to 200 levels, some of them rare."""
    rng = np.random.default_rng(0)
    columns, log_odds = {}, np.full(rows, -1.0)
    for n, levels in enumerate((3, 5, 10, 20, 30, 50, 100, 150, 200, 200)):
        values = rng.normal(size=rows)
        columns[f"x{n}"] = (values * 10 ** (n % 3) + n).round(3)
        shares = 1 / np.arange(1, levels + 1)
        codes = rng.choice(levels, rows, p=shares / shares.sum())
        columns[f"c{n}"] = pa.array([f"v{level}" for level in range(levels)]).take(codes)
        log_odds += rng.normal(0, 0.3) * values + rng.normal(0, 0.4, levels)[codes]
    columns["label"] = (rng.logistic(size=rows) < log_odds).astype(int)
    pyarrow.csv.write_csv(pa.table(columns), path, pyarrow.csv.WriteOptions(quoting_style="none"))


def training(path: Path) -> list:
    return [
        *LOGITLAB,
        "train",
        "dataset=file",
        f"dataset.path={path}",
        "dataset.target=label",
    ]


def predict(scratch: Path) -> None:
    write_table(scratch / "train.csv", 50_000)
    execute(training(scratch / "train.csv"), scratch)
    execute([*LOGITLAB, "export", "latest", "model"], scratch)
    execute([*PIPELINE, "fit", "train.csv", "lbfgs", "1e-4"], scratch)
    for rows in (10, 1_000_000, 5_000_000):
        write_table(scratch / "new.csv", rows)
        ours = [*LOGITLAB, "predict", "model/model.json", "new.csv", "-o", "scored.csv"]
        timings = (
            measure(c, scratch, 3, fresh=False) for c in (ours, [*PIPELINE, "predict", "new.csv"])
        )
        show(f"predict {rows:,} rows", *timings)


def run_parts(*parts: Callable[[Path], None]) -> None:
    """Those that the command line names, or else all, each in a folder of its own."""
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    by_name = {part.__name__: part for part in parts}
    for name in sys.argv[1:] or by_name:
        with tempfile.TemporaryDirectory() as scratch:
            by_name[name](Path(scratch))


if __name__ == "__main__":
    run_parts(runs, live, sweeps, predict)
