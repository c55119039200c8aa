"""The files that a run stores."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from ..base.types import Columns, Files
from ..data.problem import Problem
from ..evaluation.paired import TEST_SCORES, pack
from ..evaluation.results import COEFFICIENTS_CSV, RESULTS_JSON, SUMMARY_PNG, TERMS_CSV, Assessment
from ..evaluation.scores import Scored
from ..evaluation.trial import Evaluation
from ..model.fitted import Model
from ..model.outputs import prediction_columns, with_carried
from ..model.stored import MODEL_JSON
from ..tables.writer import csv_bytes
from .charts import Chart
from .png import png_of
from .run_charts import (
    calibration_chart,
    confusion_chart,
    curve_charts,
    lasso_charts,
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
    if results.lasso:
        files["lasso_path.csv"] = csv_bytes(results.lasso.steps)
        files["lasso_path.png"] = png_of(lasso_charts(results.lasso))
    if parts := [evaluation.test] if evaluation.test else evaluation.folds:
        scored = Scored.joined(parts)
        in_source = replace(scored.observations, rows=problem.source_rows[scored.observations.rows])
        files[TEST_SCORES] = pack(replace(scored, observed=in_source))
    return files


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
    tables = {
        "lift.csv": assessment.lift,
        "decision_curve.csv": assessment.decision_curve,
        "subgroups.csv": assessment.subgroups,
    }
    return files | {name: csv_bytes(table) for name, table in tables.items() if table}


def held_out_predictions(evaluation: Evaluation, problem: Problem) -> pa.Table | None:
    """The test and out-of-fold rows in the order of the source, if `predictions=` asks for them."""
    if problem.identifiers is None:
        return None
    parts = {f"fold {number}": fold for number, fold in enumerate(evaluation.folds, 1)}
    if evaluation.test:
        parts["test"] = evaluation.test
    classes, tables = problem.facts.classes, []
    for name, scored in parts.items():
        some = scored.observations
        known = problem.identifiers.take(some.rows)
        columns = {"split": [name] * len(some), "actual": pa.array(classes).take(scored.labels)}
        amounts = {"count": some.counts, "weight": some.sample_weights}
        columns |= {title: values for title, values in amounts.items() if values is not None}
        columns |= prediction_columns(classes, scored.logits, scored.predicted)
        tables.append(with_carried(dict(zip(known.column_names, known.columns)), columns))
    positions = np.concatenate([scored.observations.rows for scored in parts.values()])
    return pa.concat_tables(tables).take(positions.argsort(kind="stable"))
