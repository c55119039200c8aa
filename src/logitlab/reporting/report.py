"""report.html, built from what a run has stored: the answer, what drives it, and its limits."""

from typing import Any

from ..base.wording import shorten_apart
from ..evaluation.frozen import FrozenEvaluation
from ..evaluation.odds_ratios import odds_ratios
from ..evaluation.results import UNSEEN_ROWS, Assessment, Results
from ..model.display import model_sentence
from ..model.fitted import Model
from . import run_charts
from .forest import forest_of
from .model_charts import data_charts
from .pages import render
from .paper import paper_footnote, paper_tables
from .pictures import pictures_of
from .score_tables import class_table, decile_table, error_table, score_table, subgroup_table
from .term_tables import coefficient_table, term_table
from .wording import column_lines, data_line, fit_sentence

_CLASSES_AT_A_GLANCE = 4


def report_html(results: Results, model: Model, name: str, run_id: str) -> bytes:
    training, ratios = results.training, odds_ratios(model, results.coefficients)
    has_optimum = training.gap is not None or training.has_own_objective
    unconverged = [] if training.converged and has_optimum else [results.convergence]
    loss, accuracy = run_charts.curve_charts(training)
    statistics = results.coefficients.statistics
    return render(
        "report.html",
        title=f"Predicting {model.target}",
        name=name,
        run_id=run_id,
        results=results,
        model=model,
        attention=[*results.cautions, *_doubts(results.assessment), *unconverged],
        paper=paper_tables(results),
        paper_footnote=paper_footnote(results) if results.paper else "",
        forest=forest_of(ratios, model, results.coefficients),
        terms=term_table(results, model),
        pictures=pictures_of(model, results),
        data_charts=data_charts(model, results.points),
        **_validation(results.assessment, results.metrics),
        data_lines=[
            data_line(results.facts),
            *column_lines(results.facts.columns, 20),
            *results.notes,
        ],
        curves=[
            *run_charts.lasso_charts(results.lasso),
            *([loss] if training.is_exact else [loss, accuracy]),
        ],
        coefficients=coefficient_table(results, model, ratios),
        fit=fit_sentence(statistics) if statistics else "",
    )


def evaluation_html(evaluation: FrozenEvaluation, model: Model, name: str, run_id: str) -> bytes:
    return render(
        "evaluation.html",
        title=f"Validating a model of {model.target}",
        name=name,
        run_id=run_id,
        evaluation=evaluation,
        model=model,
        model_sentence=model_sentence(model),
        attention=_doubts(evaluation.assessment),
        **_validation(evaluation.assessment, evaluation.metrics),
    )


def _validation(assessment: Assessment, metrics: dict[str, float]) -> dict[str, Any]:
    """What templates/validation.html draws."""
    classes = assessment.by_class["class"]
    errors = [error_table(assessment)] if len(classes) > _CLASSES_AT_A_GLANCE else []
    return {
        "assessment": assessment,
        "labels": shorten_apart(classes, 20),
        "gains": run_charts.gains_chart(assessment) if assessment.lift else None,
        "scores": score_table(assessment, metrics),
        "charts": run_charts.assessment_charts(assessment),
        "details": [
            *errors,
            decile_table(assessment),
            class_table(assessment),
            subgroup_table(assessment),
        ],
    }


def _doubts(assessment: Assessment) -> list[str]:
    rows, kind = sum(assessment.by_class["rows"]), assessment.rows
    if rows >= 100 or kind not in UNSEEN_ROWS:
        return []
    return [f"{rows} {kind} rows are few, so the scores are rough: read their intervals."]
