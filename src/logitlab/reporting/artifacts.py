"""The files that every run stores."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from ..config.plan import Trial
from ..data.problem import Problem
from ..evaluation.paired import pack
from ..evaluation.results import Columns
from ..evaluation.trial import Evaluation
from ..jobs import Outcome
from ..predictor import prediction_columns, with_carried
from ..tables.writer import csv_bytes
from .assessment_files import assessment_files
from .run_charts import curve_charts

REPORTED_TERMS = 1_000


def outcome_of(trial: Trial, evaluation: Evaluation, problem: Problem) -> Outcome:
    results = evaluation.results
    coefficients = results.coefficients
    brief = replace(
        results, coefficients=replace(coefficients, table=_strongest(coefficients.table))
    )
    files = {
        "model.json": evaluation.model.to_json(),
        "results.json": brief.to_json(),
        "coefficients.csv": csv_bytes(coefficients.table),
        **assessment_files(results.assessment, curve_charts(results.training)),
    }
    if evaluation.test:
        files["test_scores.npz"] = pack(evaluation.test, problem.test_groups)
    return Outcome(
        trial,
        results.metrics,
        results.training.curves,
        files,
        verdict=(*results.verdict, *results.warnings),
        predictions=_predictions(evaluation, problem) if trial.config.predictions else None,
    )


def _strongest(table: Columns) -> Columns:
    if len(table["term"]) <= REPORTED_TERMS:
        return table
    ratios = [
        per_sd or ratio or 1
        for per_sd, ratio in zip(table["odds_ratio_per_sd"], table["odds_ratio"])
    ]
    kept = np.sort(np.argsort(-np.abs(np.log(ratios)))[:REPORTED_TERMS]).tolist()
    return {name: [values[row] for row in kept] for name, values in table.items()}


def _predictions(evaluation: Evaluation, problem: Problem) -> pa.Table:
    """The test and out-of-fold rows, in the order of the source."""
    assert problem.identifiers is not None
    classes = problem.facts.classes
    parts = [
        (f"fold {n}", fold.val, s)
        for n, (fold, s) in enumerate(zip(problem.folds, evaluation.folds), 1)
    ]
    tables, positions = [], []
    for name, part, scored in [*parts, ("test", problem.test, evaluation.test)]:
        if part and scored:
            known = problem.identifiers.take(part.rows)
            columns = {"split": [name] * len(part), "actual": pa.array(classes).take(part.labels)}
            columns |= prediction_columns(classes, scored.logits, scored.called)
            tables.append(with_carried(dict(zip(known.column_names, known.columns)), columns))
            positions.append(part.rows)
    return pa.concat_tables(tables).take(np.concatenate(positions).argsort())
