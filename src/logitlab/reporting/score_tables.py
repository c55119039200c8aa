"""The tables of scores that the terminal, the pages and a notebook share, header first."""

from collections.abc import Mapping
from typing import Any

from ..base.types import Columns
from ..evaluation.results import SCORE_NAMES, TOO_FEW, UNSEEN_ROWS, Assessment, metric_name

Cells = list[list[str]]
_OF_SUBGROUPS = (
    "roc_auc", "sensitivity", "specificity", "observed_to_expected", "calibration_slope",
)  # fmt: skip
_OF_MANY_CLASSES = ("roc_auc", "accuracy", "log_loss", "calibration_slope")


def records(table: Columns) -> list[dict[str, Any]]:
    return [dict(zip(table, row)) for row in zip(*table.values())]


def without_empty_columns(columns: Mapping[str, list[str]]) -> Cells:
    kept = {title: cells for title, cells in columns.items() if any(cells)}
    return [list(kept), *map(list, zip(*kept.values()))]


def score_cells(assessment: Assessment, metrics: Mapping[str, float]) -> Cells:
    """Beside the scores on these rows, any that folds, validation rows or the bootstrap gave."""
    names = [n for n in SCORE_NAMES if n in assessment.scores or f"bootstrap/{n}" in metrics]

    def texts(values: Mapping[str, float], keys: list[str]) -> list[str]:
        return [f"{values[key]:z.3f}" if key in values else "" for key in keys]

    columns = {
        "": [SCORE_NAMES[name] for name in names],
        assessment.rows: texts(assessment.scores, names),
        "95% interval": [_interval_text(assessment, name) for name in names],
        "baseline": texts(assessment.baseline, names),
        "corrected": texts(metrics, [f"bootstrap/{name}" for name in names]),
    }
    if "cv/log_loss" in metrics:
        columns["cross-validated"] = [
            " ± ".join(filter(None, texts(metrics, [f"cv/{name}", f"cv/{name}_std"])))
            for name in names
        ]
    elif assessment.rows == "test":
        columns["validation"] = texts(metrics, [metric_name("val", name) for name in names])
    return without_empty_columns(columns)


def _interval_text(assessment: Assessment, score: str) -> str:
    if bounds := assessment.intervals.get(score):
        return "{:z.3f} to {:z.3f}".format(*bounds)
    is_due = assessment.rows in UNSEEN_ROWS and assessment.intervals and score in assessment.scores
    return TOO_FEW if is_due else ""


def subgroup_cells(assessment: Assessment) -> Cells:
    """The main scores; subgroups.csv has all."""
    rows = records(assessment.subgroups)

    def with_interval(row: dict[str, Any], name: str) -> str:
        if row.get(name) is None:
            return ""
        low, high = row[f"{name}_low"], row[f"{name}_high"]
        return f"{row[name]:z.2f}" + ("" if low is None else f" ({low:z.2f} to {high:z.2f})")

    shown = _OF_SUBGROUPS if len(assessment.confusion) == 2 else _OF_MANY_CLASSES
    return without_empty_columns(
        {
            "subgroup": [f"{row['column']}={row['level']}" for row in rows],
            "rows": [f"{row['rows']:,}" for row in rows],
            "events": [f"{row['events']:,}" if "events" in row else "" for row in rows],
            **{SCORE_NAMES[name]: [with_interval(row, name) for row in rows] for name in shown},
        }
    )
