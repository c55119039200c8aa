"""The files that a run stores."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ..base.types import Columns, Files
from ..data.problem import Part, Problem
from ..evaluation.paired import TEST_SCORES, HeldOut, pack
from ..evaluation.results import COEFFICIENTS_CSV, RESULTS_JSON, SUMMARY_PNG, TERMS_CSV, Assessment
from ..evaluation.scores import Scored
from ..evaluation.trial import Evaluation
from ..model.fitted import Model
from ..model.predictor import prediction_columns, with_carried
from ..model.stored import MODEL_JSON
from ..tables.writer import csv_bytes
from .charts import Chart
from .png import png_of
from .run_charts import (
    calibration_chart,
    confusion_chart,
    curve_charts,
    precision_recall_chart,
    roc_chart,
)


def trained_files(model: Model, evaluation: Evaluation, problem: Problem) -> Files:
    results = evaluation.results
    files = {
        MODEL_JSON.name: MODEL_JSON.write(model),
        RESULTS_JSON.name: RESULTS_JSON.write(results),
        COEFFICIENTS_CSV: csv_bytes(evaluation.coefficients),
        TERMS_CSV: csv_bytes(results.terms),
        **_assessment_files(results.assessment, curve_charts(results.training)),
    }
    tested = [(problem.test, evaluation.test)] if evaluation.test and problem.test else []
    if parts := tested or evaluation.folds:
        files[TEST_SCORES] = pack(_held_out(parts, problem))
    return files


def _held_out(parts: Sequence[tuple[Part, Scored]], problem: Problem) -> HeldOut:
    rows = problem.source_rows[np.concatenate([part.rows for part, _ in parts])]
    groups = [part.groups for part, _ in parts if part.groups is not None]
    scored = Scored.joined([scored for _, scored in parts])
    return HeldOut(scored, np.concatenate(groups) if groups else None, rows)


def frozen_files(model: Model, assessment: Assessment) -> Files:
    charts = [calibration_chart(assessment), precision_recall_chart(assessment)]
    return {MODEL_JSON.name: MODEL_JSON.write(model), **_assessment_files(assessment, charts)}


def _assessment_files(assessment: Assessment, other_charts: Sequence[Chart]) -> Files:
    classes = assessment.by_class["class"]
    confusion: Columns = {"actual": classes}
    confusion |= {
        f"predicted {name}": list(n) for name, n in zip(classes, zip(*assessment.confusion))
    }
    files = {
        SUMMARY_PNG: png_of([*other_charts, confusion_chart(assessment), roc_chart(assessment)]),
        "confusion_matrix.csv": csv_bytes(confusion),
        "classification_report.csv": csv_bytes(assessment.by_class),
    }
    return files | ({"lift.csv": csv_bytes(assessment.lift)} if assessment.lift else {})


def held_out_predictions(evaluation: Evaluation, problem: Problem) -> pa.Table | None:
    """The test and out-of-fold rows in the order of the source, if `predictions=` asks for them."""
    if problem.identifiers is None:
        return None
    parts = {f"fold {number}": fold for number, fold in enumerate(evaluation.folds, 1)}
    if problem.test and evaluation.test:
        parts["test"] = problem.test, evaluation.test
    classes, tables = problem.facts.classes, []
    for name, (part, scored) in parts.items():
        known = problem.identifiers.take(part.rows)
        columns = {"split": [name] * len(part), "actual": pa.array(classes).take(part.labels)}
        columns |= prediction_columns(classes, scored.logits, scored.predicted)
        tables.append(with_carried(dict(zip(known.column_names, known.columns)), columns))
    positions = np.concatenate([part.rows for part, _ in parts.values()])
    return pa.concat_tables(tables).take(positions.argsort())
