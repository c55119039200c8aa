"""Time every command on awkward shapes of table, and on a large store.

.venv/bin/python scripts/benchmark_commands.py
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from benchmark import LOGITLAB, execute, write_table

rng = np.random.default_rng(1)


def gaussian(rows: int, columns: int, classes: int) -> pd.DataFrame:
    X = rng.normal(size=(rows, columns)).round(3)
    logits = 0.4 * X[:, :50] @ rng.normal(size=(min(columns, 50), classes))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    return pd.DataFrame(X).add_prefix("x").assign(label=labels)


def many_levels(rows: int, levels: int) -> pd.DataFrame:
    city = rng.integers(0, levels, rows)
    labels = rng.logistic(size=rows) < rng.normal(size=levels)[city]
    return gaussian(rows, 2, 2).assign(city=[f"c{n}" for n in city], label=labels)


TABLES = {
    "small": lambda path: write_table(path, 2_000),
    "tall": lambda path: write_table(path, 1_000_000),
    "wide": lambda path: gaussian(5_000, 5_000, 2).to_csv(path, index=False),
    "classes": lambda path: gaussian(50_000, 50, 100).to_csv(path, index=False),
    "levels": lambda path: many_levels(500_000, 20_000).to_csv(path, index=False),
}
TRAIN = "train dataset=file dataset.path=t.csv dataset.target=label"
NEWTON = f"{TRAIN} optimizer=newton"
SEARCH = "search=optuna search.trials=8 model.l2=tag(log,interval(1e-4,1))"
ON_THE_STORE = {
    "predict": "predict latest t.csv -o scored.csv",
    "evaluate": "evaluate latest t.csv",
    "compare": "compare latest latest",
    "report": "report latest",
    "runs": "runs",
    "export": "export latest model",
}
COMMANDS = {
    "adam": f"{TRAIN} optimizer=adam",
    "newton": NEWTON,
    "features=auto": f"{NEWTON} features=auto",
    "5 folds": f"{NEWTON} split.folds=5",
    "sweep of 4": f"{NEWTON} -m model.l2=1e-4,1e-3,1e-2,1e-1",
    "search of 8": f"{NEWTON} -m {SEARCH}",
    "explore": "explore t.csv --target label",
    **ON_THE_STORE,
}


def show(name: str, commands: dict[str, str], folder: Path) -> None:
    times = (
        f"{what} {execute([*LOGITLAB, *line.split()], folder)[0]:.1f}"
        for what, line in commands.items()
    )
    print(f"{name}: {', '.join(times)}", flush=True)


if __name__ == "__main__":
    for name, write in TABLES.items():
        with tempfile.TemporaryDirectory() as scratch:
            write(Path(scratch, "t.csv"))
            show(name, COMMANDS, Path(scratch))
    with tempfile.TemporaryDirectory() as scratch:
        gaussian(300, 4, 2).to_csv(Path(scratch, "t.csv"), index=False)
        fill = f"{TRAIN} -m trainer.max_epochs=3 optimizer.lr=range(0.0001,1.00005,0.0001)"
        commands = {
            "filling it": fill,
            "runs SWEEP": "runs latest",
            "newton": NEWTON,
            **ON_THE_STORE,
        }
        show("10,000 runs", commands, Path(scratch))
