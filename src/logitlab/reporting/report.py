"""report.html, built from what a run has stored."""

import math
from dataclasses import dataclass
from typing import Any

from ..base.wording import shorten
from ..evaluation.coefficients import REPORTED_TERMS
from ..evaluation.frozen import FrozenEvaluation
from ..evaluation.results import UNSEEN_ROWS, Assessment, Results
from ..evaluation.terms import drawn_terms
from ..model.display import model_sentence
from ..model.fitted import Model
from . import run_charts
from .model_charts import data_charts
from .pages import render
from .paper import HEADER, paper_footnote, paper_tables
from .pictures import pictures_of
from .score_tables import records, score_cells, subgroup_cells
from .wording import column_lines, data_line, fit_sentence

_FOREST_ROWS = 25


@dataclass(frozen=True)
class Bar:
    """A row of the forest plot. The positions are percentages of its width."""

    name: str
    ratio: float
    at: float
    low: float | None
    high: float | None


def report_html(results: Results, model: Model, name: str, run_id: str) -> bytes:
    drawn = {term.name for term in model.encoder.terms if term.only_drawn}
    terms = [row for row in records(results.coefficients.table) if row["column"] not in drawn]
    training, listed = results.training, drawn_terms(results.terms) if results.terms else []
    unconverged = not training.converged or (
        training.gap is None and not training.has_own_objective
    )
    return render(
        "report.html",
        title=f"Predicting {model.target}",
        name=name,
        run_id=run_id,
        results=results,
        model=model,
        attention=[
            *results.warnings,
            *_doubts(results.assessment),
            *(results.verdict[1:2] if unconverged else ()),
        ],
        paper=paper_tables(results),
        paper_header=HEADER,
        paper_footnote=paper_footnote(results) if results.paper else "",
        fit_sentence=fit_sentence,
        data_lines=[
            data_line(results.facts),
            *column_lines(results.facts.columns, 20),
            *results.notes,
        ],
        curves=[*run_charts.lasso_charts(results.lasso), *run_charts.curve_charts(training)],
        **_validation(results.assessment, results.metrics),
        terms=terms,
        forest=_forest(terms, model),
        against=results.coefficients.table["against"][0],
        is_cut=len(results.coefficients.table["term"]) == REPORTED_TERMS,
        has_drawn=bool(drawn),
        ranked=[row for row in records(results.terms) if row["term"] in listed],
        term_count=len(results.terms.get("term", ())),
        pictures=pictures_of(model, results),
        data_charts=data_charts(model, results.points),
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
    return {
        "assessment": assessment,
        "scores": score_cells(assessment, metrics),
        "subgroups": subgroup_cells(assessment) if assessment.subgroups else [],
        "charts": run_charts.assessment_charts(assessment),
        "by_class": records(assessment.by_class),
        "lift": records(assessment.lift),
    }


def _doubts(assessment: Assessment) -> list[str]:
    doubts = []
    if (rows := sum(assessment.by_class["rows"])) < 100 and assessment.rows in UNSEEN_ROWS:
        doubts.append(
            f"{rows} {assessment.rows} rows are few, so the scores are rough: read their intervals."
        )
    if assessment.intervals.get("roc_auc", (1, 1))[0] <= 0.5:
        doubts.append("The model cannot be told from guessing: its AUC interval includes 0.5.")
    return doubts


def _forest(terms: list[dict[str, Any]], model: Model) -> tuple[list[Bar], list[tuple[float, str]]]:
    """The strongest effects on a log scale, and its ticks."""
    # A column that bends or interacts has no single odds ratio.
    curved = {part.column for term in model.encoder.terms if term.bends for part in term.inputs}
    many_classes, rows = len(model.classes) > 2, []
    for term in terms:
        plain = (
            term["column"]
            and term["column"] not in curved
            and (term["level"] or term["odds_ratio_per_sd"])
        )
        ratio = term["odds_ratio_per_sd"] or term["odds_ratio"]
        if plain and ratio and term["coefficient"] and term["note"] != "separation":
            scale = math.log(ratio) / term["coefficient"]
            bounds = [
                None if term[end] is None else scale * term[end] for end in ("ci_low", "ci_high")
            ]
            name = f"{shorten(term['class'], 20)}: {term['term']}" if many_classes else term["term"]
            rows.append((name, math.log(ratio), bounds))
    # By what is certain of each effect, or the noise of rare levels would fill the plot.
    rows = sorted(rows, key=lambda row: abs((row[2][0] or row[1]) - row[1]) - abs(row[1]))[
        :_FOREST_ROWS
    ]
    if not rows:
        return [], []
    widest = max(
        abs(value) for _, at, bounds in rows for value in (at, *bounds) if value is not None
    )
    reach = 1.05 * max(min(widest, 2 * max(abs(at) for _, at, _ in rows)), math.log(1.25))

    def place(value: float) -> float:
        return round(50 + 50 * min(1, max(-1, value / reach)), 2)

    bars = [
        Bar(name, math.exp(at), place(at), *(None if b is None else place(b) for b in bounds))
        for name, at, bounds in sorted(rows, key=lambda row: -row[1])
    ]
    round_ratios = [
        r
        for r in (1.1, 1.25, 1.5, 2, 4, 10, 100, 1e4, 1e8)
        if reach / 4 < math.log(r) < reach * 0.97
    ]
    ratios = [1, *round_ratios[::-2], *(1 / r for r in round_ratios[::-2])]
    return bars, [(place(math.log(ratio)), f"{ratio:.3g}") for ratio in ratios]
