"""All that is known about a finished trial, as plain data. It is stored as results.json."""

from dataclasses import dataclass, field

from ..base.formats import JsonFormat
from ..base.types import Columns, Curves
from ..data.facts import Facts

COEFFICIENTS_CSV = "coefficients.csv"
TERMS_CSV = "terms.csv"
DRAWN_TERMS = 36
SUMMARY_PNG = "summary.png"
SCORE_NAMES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "roc_auc": "ROC AUC",
    "f1": "F1",
    "log_loss": "log loss",
    "brier": "Brier score",
}
TOO_FEW = "too few events or errors"  # for an interval
LOWER_IS_BETTER = ("log_loss", "brier")
Line = tuple[list[float], list[float]]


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
    curves: Curves
    epoch: int  # that the model is from
    best_objective: float | None
    gap: float | None
    converged: bool
    has_own_objective: bool = False  # the user's loss or module, whose optimum is not known


@dataclass(frozen=True)
class Coefficients:
    table: Columns
    note: str  # what the intervals mean, or why there are none
    statistics: dict[str, float]


@dataclass(frozen=True, kw_only=True)
class Results:
    verdict: tuple[str, ...]
    warnings: tuple[str, ...]
    notes: tuple[str, ...]
    metrics: dict[str, float]
    facts: Facts
    assessment: Assessment
    training: Training
    coefficients: Coefficients
    points: Columns  # some training rows, where one or two numeric columns can be drawn
    minimised: tuple[str, ...] = ()  # the user's metrics of which less is better
    terms: Columns = field(default_factory=dict)  # as in terms.csv
    bands: dict[str, Line] = field(default_factory=dict)  # standard errors along an effect


RESULTS_JSON = JsonFormat("results.json", Results, [dict])  # version 2 only adds fields


def metric_name(split: str, score: str) -> str:
    """The accuracy curves own the plain name; the model's accuracy uses its threshold and epoch."""
    return f"{split}/{'model_' if score == 'accuracy' and split in ('train', 'val') else ''}{score}"


def cross_validated(metrics: dict[str, float], score: str) -> str:
    """The mean over the folds with its standard deviation, as far as the folds define them."""
    found = (metrics.get(f"cv/{score}{suffix}") for suffix in ("", "_std"))
    return " ± ".join(f"{value:.3f}" for value in found if value is not None)


def interval_text(assessment: Assessment, score: str) -> str:
    if bounds := assessment.intervals.get(score):
        return "{:.3f} to {:.3f}".format(*bounds)
    return TOO_FEW if assessment.intervals else ""


def metrics_of(assessment: Assessment, split: str) -> dict[str, float]:
    metrics = {metric_name(split, name): value for name, value in assessment.scores.items()}
    if assessment.calibration_slope is not None:
        metrics[f"{split}/calibration_slope"] = assessment.calibration_slope
    for name, (low, high) in assessment.intervals.items():
        metrics |= {f"{split}_interval/{name}_low": low, f"{split}_interval/{name}_high": high}
    return metrics
