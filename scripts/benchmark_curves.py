"""Cross-validated AUC of features=piecewise, beside the linear model and boosted trees.

    LOGITLAB_DATA=FOLDER .venv/bin/python scripts/benchmark_curves.py [split seed]

All three get the same five folds of all the rows.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import cross_val_score

import logitlab
from logitlab.data.sources import Tables
from logitlab.data.splits import split_rows

FILES = {
    "Telco-Customer-Churn.csv": "Churn",
    "bank.csv": "y",
    "titanic.csv": "Survived",
    "default of credit card clients.csv": "DEFAULT",
    "mammography.csv": "last",
    "german.csv": "last",
}


def aucs(settings: list[str]) -> list[float]:
    config = logitlab.compose(settings)
    table = Tables()[config]
    folds = list(split_rows(table, config.split).folds)
    trees = HistGradientBoostingClassifier(random_state=0)
    runs = (logitlab.train(settings, f"features={kind}") for kind in ("linear", "piecewise"))
    boosted = cross_val_score(trees, table.features, table.labels, cv=folds, scoring="roc_auc")
    return [*(run.metrics["cv/roc_auc"] for run in runs), boosted.mean()]


if __name__ == "__main__":
    folder = Path(os.environ["LOGITLAB_DATA"])
    datasets = {name: [f"dataset={name}"] for name in ("churn", "pima", "ads")}
    for name, target in FILES.items():
        datasets[name] = [
            "dataset=file",
            f"dataset.path={folder / name}",
            f"dataset.target={target}",
        ]
    rows = []
    print(f"{'':36} linear  pieces  trees")
    with tempfile.TemporaryDirectory() as scratch:
        shared = [
            "optimizer=newton",
            "split.test=0",
            "split.folds=5",
            f"tracking.uri={scratch}/runs.db",
        ]
        shared += [f"split.seed={seed}" for seed in sys.argv[1:]]
        for name, dataset in datasets.items():
            rows.append(aucs([*dataset, *shared]))
            print(f"{name:36}", *(f"{auc:.4f} " for auc in rows[-1]))
    print(f"{'mean':36}", *(f"{auc:.4f} " for auc in np.mean(rows, axis=0)))
