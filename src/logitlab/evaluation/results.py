"""All that is known about a finished trial, as plain data. It is stored as results.json."""

from dataclasses import dataclass, field
from typing import Literal

from ..base.formats import JsonFormat
from ..base.types import Columns, Curves, LassoPath, Tree
from ..data.facts import Facts
from ..tables.leaks import LEAK

COEFFICIENTS_CSV = "coefficients.csv"
TERMS_CSV = "terms.csv"
DRAWN_TERMS = 36
TERMS_LEFT = "terms_left"  # the metric
SUMMARY_PNG = "summary.png"
SCORE_NAMES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "roc_auc": "ROC AUC",
    "f1": "F1",
    "log_loss": "log loss",
    "brier": "Brier score",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "precision": "precision",
    "average_precision": "average precision",
    "observed_to_expected": "observed / expected",
    "calibration_intercept": "calibration intercept",
    "calibration_slope": "calibration slope",
}
UNSEEN_ROWS = ("test", "new")  # that had no say in any choice, and so get every interval
REPORTED_TERMS = 1_000  # rows of the coefficient table that the results hold
REFERENCE_LEVEL, REDUNDANT, SEPARATION = "reference level", "redundant", "separation"  # its notes
APPROXIMATE = "approximate"  # a kind of its intervals
PER_UNIT = "per unit"  # the `change` of a number in terms.csv
TOO_FEW = "too few events or errors"  # for an interval
LOWER_IS_BETTER = ("log_loss", "brier")
type Line = tuple[list[float], list[float]]
# What a verdict leads with.
type Purpose = Literal["decision", "odds ratios", "ranking", "accuracy"]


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
    lift: Columns
    events: tuple[float, float] | None = None  # observed and expected, on rows that did not train
    is_weighted: bool = False
    decision_curve: Columns = field(default_factory=dict)
    subgroups: Columns = field(default_factory=dict)

    @property
    def flagged(self) -> int:
        """The rows that are predicted to be the second class."""
        return sum(of_class[1] for of_class in self.confusion)


@dataclass(frozen=True)
class Training:
    curves: Curves
    epoch: int  # that the model is from
    best_objective: float | None
    gap: float | None
    converged: bool
    has_own_objective: bool = False  # the user's loss or module, whose optimum is not known

    @property
    def is_exact(self) -> bool:
        return "lr" not in self.curves and not self.has_own_objective


@dataclass(frozen=True)
class Coefficients:
    table: Columns
    note: str  # what the intervals mean, or why there are none
    statistics: dict[str, float]

    @property
    def is_cut(self) -> bool:
        return len(self.table["term"]) == REPORTED_TERMS

    @property
    def is_tested(self) -> bool:
        return any(p_value is not None for p_value in self.table["p_value"])


@dataclass(frozen=True, kw_only=True)
class Results:
    verdict: tuple[str, ...]  # the answer first
    purpose: Purpose
    convergence: str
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
    bands: dict[str, Line] = field(default_factory=dict)  # half the 95% interval along an effect
    paper: Columns = field(default_factory=dict)  # crude and adjusted odds ratios, by level
    methods: str = ""
    lasso: LassoPath | None = None

    @property
    def leaks(self) -> list[str]:
        """These warnings come before any score."""
        return [f"Warning: {warning}" for warning in self.warnings if warning.startswith(LEAK)]

    @property
    def cautions(self) -> list[str]:
        """All the other warnings."""
        return [warning for warning in self.warnings if not warning.startswith(LEAK)]

    @property
    def summary(self) -> list[str]:
        return [*self.leaks, *self.verdict, self.convergence, *self.cautions]


def _from_version_1(old: Tree) -> Tree:
    score, convergence = old["verdict"]
    old |= {"verdict": [score], "purpose": "accuracy", "convergence": convergence}
    assessment = old["assessment"]
    slope = assessment.pop("calibration_slope")
    if slope is not None and assessment["rows"] != "training":
        assessment["scores"]["calibration_slope"] = slope
    return old


RESULTS_JSON = JsonFormat("results.json", Results, [_from_version_1])


def metric_name(split: str, score: str) -> str:
    """The accuracy curves own the plain name; the model's accuracy uses its threshold and epoch."""
    return f"{split}/{'model_' if score == 'accuracy' and split in ('train', 'val') else ''}{score}"


def metrics_of(assessment: Assessment, split: str) -> dict[str, float]:
    metrics = {metric_name(split, name): value for name, value in assessment.scores.items()}
    for name, count in zip(("observed", "expected"), assessment.events or ()):
        metrics[f"{split}/{name}_events"] = count
    for name, (low, high) in assessment.intervals.items():
        metrics |= {f"{split}_interval/{name}_low": low, f"{split}_interval/{name}_high": high}
    return metrics
