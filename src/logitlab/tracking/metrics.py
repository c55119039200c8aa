"""Writing metrics: curves by epoch, and scores at step 0."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..base.types import Curves
from . import internals
from .store import Store

RANK = "rank"  # of a trial in its sweep
# MLflow's table prints every digit and cuts off an exponent, so these two are rounded.
SCORE = "score"  # that it was ranked by
RANKED_LOSS = "val_log_loss"  # cv/ or val/, so that one column sorts all runs
# A run's page shows its metrics in alphabetical order, and these names put its curves on top.
_ALSO_AS = {"train/loss": "curves/train_loss", "val/loss": "curves/val_loss"}
type Point = tuple[str, float, int]  # key, value, step


@dataclass(frozen=True)
class Place:
    """A trial's place in its sweep, with the scores of its setting."""

    rank: float
    score: float | None
    means: Mapping[str, float]  # over its seeds, if it has several: no lucky seed may lead a table

    def points(self) -> list[Point]:
        score = {} if self.score is None else {SCORE: rounded(self.score)}
        values = {RANK: self.rank} | score | ranked_loss(self.means)
        return [(key, value, 0) for key, value in values.items()]


def score_points(metrics: Mapping[str, float]) -> list[Point]:
    return [(key, value, 0) for key, value in (dict(metrics) | ranked_loss(metrics)).items()]


def ranked_loss(metrics: Mapping[str, float]) -> dict[str, float]:
    value = metrics.get("cv/log_loss", metrics.get("val/log_loss"))
    return {} if value is None else {RANKED_LOSS: rounded(value)}


def rounded(value: float) -> float:
    return float(f"{value:.4g}")


def with_copies(curves: Curves) -> Curves:
    return curves | {copy: curves[name] for name, copy in _ALSO_AS.items() if name in curves}


def curve_points(curves: Curves, stored: Mapping[str, int]) -> Iterator[Point]:
    """Those after the epochs that are `stored`. Epochs count from 1."""
    for key, values in with_copies(curves).items():
        done = stored.get(key, 0)
        for step, value in enumerate(values[done:], done + 1):
            if math.isfinite(value):
                yield key, value, step


def as_stored(run_id: str, points: Sequence[Point], now: int) -> list[internals.StoredPoint]:
    return [(run_id, key, value, now, step) for key, value, step in points]


def log_points(store: Store, by_run: Mapping[str, Sequence[Point]]) -> None:
    now = int(time.time() * 1000)
    with store.client() as client:
        from mlflow.entities import Metric

        if store.path:
            rows = [row for run, points in by_run.items() for row in as_stored(run, points, now)]
            internals.insert_metrics(store.path, rows)
            return
        for run, points in by_run.items():
            if points:
                client.log_batch(
                    run, [Metric(k, v, now, at) for k, v, at in points], synchronous=True
                )


def stored_epochs(store: Store, run_id: str) -> dict[str, int]:
    with store.client() as client:
        keys = client.get_run(run_id).data.metrics
        return {key: max(m.step for m in client.get_metric_history(run_id, key)) for key in keys}
