"""A sweep by hand: a bare torch loop on every core, with batched logging and one figure a trial.

    python torch_loop.py TABLE.csv OPTIMIZERS RATES PENALTIES    each list with commas

The last column is the target. Each trial runs 100 epochs with batches of 32 rows.
"""

import itertools
import multiprocessing
import sys
import time

import pandas as pd
import torch
from matplotlib.figure import Figure
from mlflow import MlflowClient
from mlflow.entities import Metric, Param
from sklearn import metrics
from sklearn.model_selection import train_test_split

URI = "sqlite:///mlflow.db"
table = pd.read_csv(sys.argv[1])
x = torch.tensor(table.iloc[:, :-1].to_numpy(), dtype=torch.float32)
y = torch.tensor(pd.factorize(table.iloc[:, -1], sort=True)[0])
rest, test = train_test_split(range(len(y)), test_size=0.2, stratify=y, random_state=0)
train, val = train_test_split(rest, test_size=0.25, stratify=y[rest], random_state=0)
x, train = (x - x[train].mean(0)) / x[train].std(0), torch.tensor(train)


def trial(experiment: str, name: str, rate: str, penalty: str) -> None:
    torch.set_num_threads(1)
    layer = torch.nn.Linear(x.shape[1], 2)
    rule = torch.optim.SGD if name == "sgd" else torch.optim.Adam
    optimizer = rule(layer.parameters(), float(rate), weight_decay=float(penalty))
    epochs = []
    for _ in range(100):
        for batch in train[torch.randperm(len(train))].split(32):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(layer(x[batch]), y[batch]).backward()
            optimizer.step()
        with torch.no_grad():
            epochs.append(scores := {})
            for split, rows in (("train", train), ("val", val)):
                logits = layer(x[rows])
                scores[f"{split}/loss"] = float(torch.nn.functional.cross_entropy(logits, y[rows]))
                scores[f"{split}/accuracy"] = float((logits.argmax(1) == y[rows]).float().mean())

    chances, curves = layer(x[test]).softmax(1).detach(), pd.DataFrame(epochs)
    figure = Figure((11, 8))
    (losses, accuracies), (confusion, roc) = figure.subplots(2, 2)
    losses.plot(curves.filter(like="loss"))
    accuracies.plot(curves.filter(like="accuracy"))
    metrics.ConfusionMatrixDisplay.from_predictions(y[test], chances.argmax(1), ax=confusion)
    auc = metrics.RocCurveDisplay.from_predictions(y[test], chances[:, 1], ax=roc).roc_auc

    client, now = MlflowClient(URI), int(1000 * time.time())
    run = client.create_run(experiment).info.run_id
    points = [Metric(k, v, now, at) for at, scores in enumerate(epochs) for k, v in scores.items()]
    params = [Param("optimizer", name), Param("lr", rate), Param("l2", penalty)]
    client.log_batch(run, [*points, Metric("test/roc_auc", auc, now, 0)], params)
    client.log_figure(run, figure, "summary.png")
    client.set_terminated(run)


if __name__ == "__main__":
    grid = [[MlflowClient(URI).create_experiment("loop")], *(v.split(",") for v in sys.argv[2:])]
    with multiprocessing.Pool() as pool:
        pool.starmap(trial, itertools.product(*grid), chunksize=4)
