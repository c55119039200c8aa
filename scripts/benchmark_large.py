"""Time the way from a large file to a tracked model, with only its path and its target.

    .venv/bin/python scripts/benchmark_large.py [within] [beyond]

The table has 12 numbers and 6 categories. `within` fits in memory, and is timed beside pandas and
scikit-learn. `beyond` has 40 million rows and LOGITLAB_MEMORY=2G, and needs 30 GB of disk.
"""

import json
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from benchmark import HERE, LOGITLAB, PIPELINE, execute, run_parts, show

BLOCK_ROWS = 1_000_000
LEVELS = (3, 5, 10, 30, 100, 200)


def blocks(rows: int) -> Iterator[pa.Table]:
    rng = np.random.default_rng(0)
    slopes, effects = rng.normal(0, 0.3, 12), [rng.normal(0, 0.4, count) for count in LEVELS]
    for _ in range(rows // BLOCK_ROWS):
        numbers = rng.normal(size=(12, BLOCK_ROWS))
        columns = {f"x{n}": (x * 10 ** (n % 3) + n).round(3) for n, x in enumerate(numbers)}
        log_odds = slopes @ numbers - 1
        for n, effect in enumerate(effects):
            shares = 1 / np.arange(1, len(effect) + 1)
            codes = rng.choice(len(effect), BLOCK_ROWS, p=shares / shares.sum())
            columns[f"c{n}"] = pa.array([f"v{level}" for level in range(len(effect))]).take(codes)
            log_odds += effect[codes]
        yield pa.table(columns | {"label": (rng.logistic(size=BLOCK_ROWS) < log_odds).astype(int)})


def written(path: Path, rows: int) -> Path:
    """A CSV, or without a suffix a folder of Parquet files."""
    if path.suffix:
        with path.open("wb") as file:
            for number, block in enumerate(blocks(rows)):
                options = pyarrow.csv.WriteOptions(include_header=not number, quoting_style="none")
                pyarrow.csv.write_csv(block, file, options)
    else:
        path.mkdir()
        for number, block in enumerate(blocks(rows)):
            pyarrow.parquet.write_table(block, path / f"{number:03}.parquet")
    os.sync()  # or the first to be timed would share the machine with the writing
    return path


def train(path: Path, watch: bool = False) -> tuple[float, float, dict]:
    """Seconds, megabytes and the results."""
    command = [*LOGITLAB, "train", "dataset=file", f"dataset.path={path}", "dataset.target=label"]
    folder = Path(tempfile.mkdtemp(dir=path.parent))
    seconds, megabytes, _ = execute(command, folder, watch)
    return seconds, megabytes, json.loads(next(folder.rglob("results.json")).read_bytes())


def within(scratch: Path) -> None:
    """The baseline gets its faster solver, at the loosest tolerance within 1e-6 of the optimum.

    On the larger table, it keeps the solver and starts from the tolerance that the smaller gave.
    Both are then timed three times, in turns.
    """
    digits = {"lbfgs": 3, "newton-cholesky": 3}
    for rows in (3_000_000, 10_000_000):
        _, megabytes, results = train(path := written(scratch / "large.csv", rows), watch=True)
        attempts = []
        for solver in digits:
            while True:
                command = [*PIPELINE, "fit", path, solver, f"1e-{digits[solver]}"]
                seconds, memory, output = execute(command, scratch, watch=True)
                if float(output.split()[-1]) - results["training"]["best_objective"] <= 1e-6:
                    break
                digits[solver] += 1
            attempts.append((seconds, memory, solver, command))
        _, memory, solver, command = min(attempts)
        digits = {solver: digits[solver]}
        turns = [(train(path)[0], execute(command, scratch)[0]) for _ in range(3)]
        ours, theirs = np.median(turns, axis=0)
        show(f"{rows:,} rows, {solver}", (ours, megabytes), (theirs, memory))


def beyond(scratch: Path) -> None:
    os.environ["LOGITLAB_MEMORY"] = "2G"
    for name, rows in (
        ("table.csv", 10_000_000),
        ("folder", 40_000_000),
        ("table.csv", 40_000_000),
    ):
        seconds, megabytes, results = train(path := written(scratch / name, rows), watch=True)
        loss = results["metrics"]["test/log_loss"]
        print(f"{rows:,} rows, {name}: {seconds:.0f} s, {megabytes:.0f} MB, {loss:.5f}", flush=True)
    streaming = [sys.executable, HERE / "baselines/sklearn_streaming.py", path]
    seconds, megabytes, output = execute(streaming, scratch, watch=True)
    print(f"SGDClassifier: {seconds:.0f} s, {megabytes:.0f} MB, {float(output.split()[-1]):.5f}")


if __name__ == "__main__":
    run_parts(within, beyond)
