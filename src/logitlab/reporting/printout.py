"""A run's results as lines for the terminal, the answer first."""

from ..base.wording import shorten_apart
from ..evaluation.odds_ratios import odds_ratios
from ..evaluation.results import Assessment, Results
from ..model.fitted import Model
from .score_tables import score_table, subgroup_table
from .term_tables import coefficient_table, term_table
from .terminal import table
from .text_table import TextTable
from .wording import column_lines, data_line, fit_sentence

_SHOWN_CLASSES = 12
_SHOWN_ROWS = 60


def results_lines(results: Results, model: Model) -> list[str]:
    sections = [
        [data_line(results.facts), *column_lines(results.facts.columns), *results.notes],
        [*results.leaks, *results.verdict],
        *([_study_lines(results, model)] if results.coefficients.statistics else []),
        assessment_lines(results.assessment, results.metrics),
        [results.convergence, *(f"Warning: {warning}" for warning in results.cautions)],
    ]
    return [line for section in sections for line in (*section, "")]


def assessment_lines(assessment: Assessment, metrics: dict[str, float]) -> list[str]:
    lines = [*_lines_of(score_table(assessment, metrics)), ""]
    if assessment.subgroups:
        lines += [*_lines_of(subgroup_table(assessment), "subgroups.csv"), ""]
    classes = shorten_apart(assessment.by_class["class"], 24)
    if len(classes) > _SHOWN_CLASSES:
        return [
            *lines,
            f"  The confusion matrix of {len(classes)} classes is in confusion_matrix.csv.",
        ]
    counts = ([name, *(f"{n:,}" for n in row)] for name, row in zip(classes, assessment.confusion))
    return [*lines, *table(["actual \\ predicted", *classes], counts)]


def _study_lines(results: Results, model: Model) -> list[str]:
    """The tables that a researcher came for."""
    found = results.coefficients
    coefficients = coefficient_table(results, model, odds_ratios(model, found))
    lines = [*_lines_of(coefficients, "coefficients.csv"), coefficients.note, ""]
    if found.is_tested:
        terms = term_table(results, model)
        lines += [*_lines_of(terms, "terms.csv"), terms.note, "", found.note]
    return [*lines, fit_sentence(found.statistics)]


def _lines_of(shown: TextTable, file: str = "") -> list[str]:
    rest = [f"  The others are in {file}."] if shown.rows[_SHOWN_ROWS:] else []
    return [*table(shown.header, shown.rows[:_SHOWN_ROWS], shown.texts), *rest]
