"""Time every command and feature on awkward shapes of table, and on a large store.

.venv/bin/python scripts/benchmark_commands.py [commands] [features] [store]
"""

import time
from pathlib import Path

import numpy as np
import pandas as pd
from benchmark import LOGITLAB, execute, run_parts, write_table

import logitlab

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


def shops(rows: int, columns: int, classes: int) -> pd.DataFrame:
    """Skewed numbers, rare levels, a date, and columns to count, weigh and group by."""
    frame = pd.DataFrame(rng.lognormal(size=(rows, columns)).round(2)).add_prefix("m")
    days = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 900, rows), "D")
    frame = frame.assign(
        shop=[f"s{n % 60}" for n in rng.zipf(1.5, rows)],
        kind=rng.choice(list("abcd"), rows),
        day=days.strftime("%d/%m/%Y"),
        site=rng.integers(0, rows // 25, rows),
        n=rng.integers(1, 9, rows),
        w=rng.gamma(2, 1, rows).round(3) + 0.01,
    )
    score = np.log(frame.m0 + 0.1) - 0.3 * frame.m1 + (frame.kind == "a") + rng.logistic(size=rows)
    frame.loc[::37, "m2"] = np.nan
    return frame.assign(label=pd.qcut(score, classes, labels=False))


TABLES = {
    "small": lambda path: write_table(path, 2_000),
    "tall": lambda path: write_table(path, 1_000_000),
    "wide": lambda path: gaussian(5_000, 5_000, 2).to_csv(path, index=False),
    "classes": lambda path: gaussian(50_000, 50, 100).to_csv(path, index=False),
    "levels": lambda path: many_levels(500_000, 20_000).to_csv(path, index=False),
}
FEATURES = {
    "plain": "",
    "auto": "experiment=auto",
    "study": "experiment=study",
    "splines": "experiment=study features.curves=[m0,m1]",
    "20 draws": "experiment=study split.bootstrap=20",
    "Firth": "experiment=study model.firth=true",
    "weights": "experiment=study dataset.weights=w",
    "counts": "dataset.counts=n",
    "lasso": "model.l1=auto",
    "piecewise": "features=piecewise",
    "pairs": "features.interactions=[[shop,kind],[m0,shop]]",
    "groups, 5 folds": "split.group=site split.folds=5",
    "time, subgroups": "split.time=day subgroups=[shop,kind]",
    "oversampling": "balance=oversample",
    "focal loss": "loss=focal",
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


def commands(scratch: Path) -> None:
    for name, write in TABLES.items():
        write(scratch / "t.csv")
        show(name, COMMANDS, scratch)


def features(scratch: Path) -> None:
    """Through the command, and then through Python with its imports done."""
    for shape in ((2_000, 8, 2), (600_000, 8, 2), (60_000, 30, 7)):
        (frame := shops(*shape)).to_csv(scratch / "t.csv", index=False)
        cases = {name: keys for name, keys in FEATURES.items() if name != "Firth" or shape[2] == 2}
        show(str(shape), {name: f"{TRAIN} {keys}" for name, keys in cases.items()}, scratch)
        store, times = f"tracking.uri={scratch / 'mlflow.db'}", {}
        for name, keys in [("plain", ""), *cases.items()]:
            start = time.perf_counter()
            logitlab.train(store, *keys.split(), data=frame, target="label")
            times[name] = time.perf_counter() - start
        print("  in Python:", ", ".join(f"{n} {t:.1f}" for n, t in times.items()), flush=True)


def store(scratch: Path) -> None:
    gaussian(300, 4, 2).to_csv(scratch / "t.csv", index=False)
    fill = f"{TRAIN} -m trainer.max_epochs=3 optimizer.lr=range(0.0001,1.00005,0.0001)"
    first = {"filling it": fill, "runs SWEEP": "runs latest", "newton": NEWTON}
    show("10,000 runs", first | ON_THE_STORE, scratch)


if __name__ == "__main__":
    run_parts(commands, features, store)
