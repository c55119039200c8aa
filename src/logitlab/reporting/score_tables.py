"""The tables of an assessment: scores, classes, errors, deciles and subgroups."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..base.types import Tree, records
from ..evaluation.results import SCORE_NAMES, TOO_FEW, UNSEEN_ROWS, Assessment, metric_name
from .text_table import TextTable, number, table_of

_MEANINGS = {
    "accuracy": "share of rows predicted right",
    "balanced_accuracy": "the same, with each class counting equally",
    "roc_auc": "how well rows are ranked: 0.5 is chance, 1 perfect",
    "f1": "balance of misses and false alarms; higher is better",
    "log_loss": "error of the probabilities; lower is better",
    "brier": "squared error of the probabilities; lower is better",
    "sensitivity": "share of events that are flagged",
    "specificity": "share of other rows that are not",
    "precision": "share of flagged rows that are events",
    "average_precision": "precision, averaged over all thresholds",
    "observed_to_expected": "events seen for each one predicted; 1 is ideal",
    "calibration_intercept": "0 is ideal; below it, risks are too high",
    "calibration_slope": "1 is ideal; below it, risks are too extreme",
}
_LISTED_ERRORS = 10
_OF_SUBGROUPS = (
    "roc_auc", "sensitivity", "specificity", "observed_to_expected", "calibration_slope",
)  # fmt: skip
_OF_MANY_CLASSES = ("roc_auc", "accuracy", "log_loss", "calibration_slope")


def score_table(assessment: Assessment, metrics: Mapping[str, float]) -> TextTable:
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
    if assessment.rows == "out-of-fold":
        columns["± over folds"] = texts(metrics, [f"cv/{name}_std" for name in names])
    elif "cv/log_loss" in metrics:
        columns["cross-validated"] = [
            " ± ".join(filter(None, texts(metrics, [f"cv/{name}", f"cv/{name}_std"])))
            for name in names
        ]
    elif assessment.rows == "test":
        columns["validation"] = texts(metrics, [metric_name("val", name) for name in names])
    note = "The baseline gives every row the commonest class, and each class its share."
    if assessment.rows not in UNSEEN_ROWS:
        note += " Most scores get a confidence interval only on test rows."
    table = table_of(f"Scores on the {assessment.rows} rows", columns, note=note)
    return replace(table, hints={SCORE_NAMES[name]: _MEANINGS[name] for name in names})


def _interval_text(assessment: Assessment, score: str) -> str:
    if bounds := assessment.intervals.get(score):
        return "{:z.3f} to {:z.3f}".format(*bounds)
    is_due = assessment.rows in UNSEEN_ROWS and assessment.intervals and score in assessment.scores
    return TOO_FEW if is_due else ""


def subgroup_table(assessment: Assessment) -> TextTable:
    rows = records(assessment.subgroups)

    def with_interval(row: Tree, name: str) -> str:
        if row.get(name) is None:
            return ""
        low, high = row[f"{name}_low"], row[f"{name}_high"]
        return f"{row[name]:z.2f}" + ("" if low is None else f" ({low:z.2f} to {high:z.2f})")

    shown = _OF_SUBGROUPS if len(assessment.confusion) == 2 else _OF_MANY_CLASSES
    columns = {
        "subgroup": [f"{row['column']}={row['level']}" for row in rows],
        "rows": [f"{row['rows']:,}" for row in rows],
        "events": [f"{row['events']:,}" if "events" in row else "" for row in rows],
        **{SCORE_NAMES[name]: [with_interval(row, name) for row in rows] for name in shown},
    }
    note = "With 95% confidence intervals. subgroups.csv has every score."
    return table_of(f"Subgroups of the {assessment.rows} rows", columns, note=note)


def class_table(assessment: Assessment) -> TextTable:
    by_class = assessment.by_class
    titles = {"precision": "precision", "recall": "recall", "f1": "F1", "roc_auc": "ROC AUC"}
    scores = {t: [number(value) or "none" for value in by_class[key]] for key, t in titles.items()}
    rows = [f"{count:,}" for count in by_class["rows"]]
    return table_of(
        "Each class against the rest", {"class": by_class["class"], **scores, "rows": rows}
    )


def error_table(assessment: Assessment) -> TextTable:
    confusion, classes = np.array(assessment.confusion), assessment.by_class["class"]
    errors = confusion - np.diag(confusion.diagonal())
    commonest = np.argsort(-errors.ravel(), kind="stable")[:_LISTED_ERRORS]
    cells = [divmod(at, len(classes)) for at in commonest.tolist() if errors.flat[at]]
    columns = {
        "actual": [classes[actual] for actual, _ in cells],
        "predicted": [classes[predicted] for _, predicted in cells],
        "rows": [f"{errors[cell]:,}" for cell in cells],
        "share of the class": [f"{errors[cell] / confusion[cell[0]].sum():.1%}" for cell in cells],
    }
    return table_of("The commonest errors", columns, ["predicted"])


def decile_table(assessment: Assessment) -> TextTable:
    styles = {
        "decile": ("decile", "d"),
        "rows": ("rows", ","),
        "events": ("events", ",.0f"),
        "event rate": ("event_rate", ".1%"),
        "lift": ("lift", ".2f"),
        "events so far": ("share_of_events_so_far", ".1%"),
    }
    columns = {
        title: [format(value, style) for value in assessment.lift.get(key, ())]
        for title, (key, style) in styles.items()
    }
    is_shared = any(events % 1 for events in assessment.lift.get("events", ()))
    note = "Events are rounded: tied rows share theirs, and weighted ones count in part."
    return table_of("Deciles, the likeliest rows first", columns, note=note if is_shared else "")
