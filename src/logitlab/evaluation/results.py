"""All that is known about a finished trial, as plain data. It is stored as results.json."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from pydantic import TypeAdapter

from ..scoring.model import Column

FORMAT_VERSION = 1
SCORE_NAMES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "roc_auc": "ROC AUC",
    "f1": "F1",
    "log_loss": "log loss",
    "brier": "Brier score",
}
LOWER_IS_BETTER = ("log_loss", "brier")
Columns = dict[str, list[Any]]  # a small table
Line = tuple[list[float], list[float]]


@dataclass(frozen=True)
class Facts:
    """What a reader needs to know about the data of a run."""

    target: str
    classes: tuple[str, ...]
    class_rows: tuple[int, ...]
    split_rows: dict[str, int]
    columns: tuple[Column, ...]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    data_hash: str
    test_hash: str  # equal for runs that are tested on the same rows


@dataclass(frozen=True)
class Assessment:
    """How a model did on one set of rows."""

    rows: str  # which: "test", "validation", "out-of-fold", "training" or "new"
    scores: dict[str, float]
    intervals: dict[str, tuple[float, float]]
    commonest: str
    baseline: dict[str, float]  # the scores of always guessing the commonest class
    confusion: list[list[int]]
    by_class: Columns
    roc: dict[str, Line]
    precision_recall: dict[str, Line]
    calibration: Line
    calibration_slope: float | None
    lift: Columns


@dataclass(frozen=True)
class Training:
    curves: dict[str, list[float]]
    epoch: int  # that the model is from
    best_objective: float | None
    gap: float | None
    converged: bool


@dataclass(frozen=True)
class Coefficients:
    table: Columns
    note: str  # what the intervals mean, or why there are none
    statistics: dict[str, float]


@dataclass(frozen=True, kw_only=True)
class Results:
    format_version: int = FORMAT_VERSION
    verdict: tuple[str, ...]
    warnings: tuple[str, ...]
    notes: tuple[str, ...]
    metrics: dict[str, float]
    facts: Facts
    assessment: Assessment
    training: Training
    coefficients: Coefficients
    points: Columns  # some training rows, where one or two numeric columns can be drawn

    def to_json(self) -> bytes:
        return _adapter().dump_json(self)


@cache
def _adapter() -> TypeAdapter[Results]:
    return TypeAdapter(Results)


def results_from_json(data: bytes) -> Results:
    return _adapter().validate_json(data)


def metric_name(split: str, score: str) -> str:
    """The accuracy curves own the plain name; the model's accuracy uses its threshold and epoch."""
    return f"{split}/{'model_' if score == 'accuracy' and split in ('train', 'val') else ''}{score}"


def metrics_of(assessment: Assessment, split: str) -> dict[str, float]:
    metrics = {metric_name(split, name): value for name, value in assessment.scores.items()}
    if assessment.calibration_slope is not None:
        metrics[f"{split}/calibration_slope"] = assessment.calibration_slope
    for name, (low, high) in assessment.intervals.items():
        metrics |= {f"{split}_interval/{name}_low": low, f"{split}_interval/{name}_high": high}
    return metrics
