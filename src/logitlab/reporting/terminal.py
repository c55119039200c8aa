"""What the commands print. Users' text is never read as markup or as escape codes."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from rich.cells import cell_len

from ..base.wording import shorten

if TYPE_CHECKING:
    from ..evaluation.results import Assessment, Results

_SHOWN_CLASSES = 12
_SHOWN_TERMS = 60


def _plain(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def say(*lines: str) -> None:
    print("\n".join(map(_plain, lines)), flush=True)


def tell(*lines: str) -> None:
    """To standard error, so that it does not mix with data."""
    for line in lines:
        with suppress(OSError):  # the terminal may have been closed
            print(_plain(line), file=sys.stderr, flush=True)


def tell_traceback(text: str) -> None:
    tell(*text.splitlines())


def table(
    header: Sequence[str], rows: Iterable[Sequence[str]], left: Iterable[int] = (0,)
) -> list[str]:
    grid = [[_plain(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*grid)]
    flush_left = set(left)

    def padded(position: int, cell: str) -> str:
        gap = " " * (widths[position] - cell_len(cell))
        return cell + gap if position in flush_left else gap + cell

    return ["  " + "  ".join(padded(*cell) for cell in enumerate(row)).rstrip() for row in grid]


def _table_of(cells: Sequence[Sequence[str]], left: Iterable[int] = (0,)) -> list[str]:
    return table(cells[0], cells[1:], left)


def command(*arguments: str) -> str:
    """A logitlab command that works as printed, also where the environment is not activated."""
    program = "logitlab"
    if not shutil.which(program) and (
        own := shutil.which(program, path=Path(sys.executable).parent)
    ):
        program = os.path.relpath(own) if Path(own).is_relative_to(Path.cwd()) else own
    return shlex.join([program, *arguments])


def assessment_lines(assessment: "Assessment", metrics: dict[str, float]) -> list[str]:
    from .score_tables import score_cells, subgroup_cells

    lines = _table_of(score_cells(assessment, metrics))
    if assessment.subgroups:
        lines += ["", *_table_of(subgroup_cells(assessment))]
    classes = [shorten(name, 24) for name in assessment.by_class["class"]]
    if len(classes) > _SHOWN_CLASSES:
        return [
            *lines,
            "",
            f"  The confusion matrix of {len(classes)} classes is in confusion_matrix.csv.",
        ]
    counts = ([name, *(f"{n:,}" for n in row)] for name, row in zip(classes, assessment.confusion))
    return [*lines, "", *table(["actual \\ predicted", *classes], counts)]


def results_lines(results: "Results") -> list[str]:
    from .wording import column_lines, data_line

    lines = [data_line(results.facts), *column_lines(results.facts.columns), *results.notes, ""]
    lines += [*assessment_lines(results.assessment, results.metrics), ""]
    if results.coefficients.statistics:  # the tables that a researcher came for
        lines += [*_coefficient_lines(results), "", *_test_lines(results), _fit_line(results), ""]
    return [*lines, *results.verdict, *(f"Warning: {warning}" for warning in results.warnings)]


def _coefficient_lines(results: "Results") -> list[str]:
    from .pages import number

    terms = results.coefficients.table
    names = terms["term"]
    if len(results.facts.classes) > 2:
        names = [f"{label}: {name}" for label, name in zip(terms["class"], names)]
    digits = {
        "coefficient": 6,
        "std_error": 6,
        "p_value": 4,
        "odds_ratio": 3,
        "odds_ratio_low": 3,
        "odds_ratio_high": 3,
    }
    columns = [[number(value, count) for value in terms[key]] for key, count in digits.items()]
    header = ["term", "coefficient", "std error", "p", "odds ratio", "2.5%", "97.5%", ""]
    rows = list(zip(names, *columns, terms["note"]))
    rest = ["  The others are in coefficients.csv."] if len(rows) > _SHOWN_TERMS else []
    return [*table(header, rows[:_SHOWN_TERMS], (0, 7)), *rest]


def _test_lines(results: "Results") -> list[str]:
    from .pages import number
    from .score_tables import without_empty_columns

    terms = {key: values[:_SHOWN_TERMS] for key, values in results.terms.items()}
    if not results.coefficients.is_tested:
        return []
    columns = {
        "whole term": terms["term"],
        "df": [f"{df:g}" for df in terms["df"]],
        "p": [number(p, 4) for p in terms["p_value"]],
        "p of its curve": [number(p, 4) for p in terms["p_nonlinear"]],
        "marginal effect": [number(effect, 4) for effect in terms["marginal_effect"]],
        "": terms["change"],
    }
    cells = without_empty_columns(columns)
    return [*_table_of(cells, (0, *(at for at, title in enumerate(cells[0]) if not title))), ""]


def _fit_line(results: "Results") -> str:
    from .wording import fit_sentence

    note = f" {results.coefficients.note}" if results.coefficients.is_tested else ""
    return f"{fit_sentence(results.coefficients.statistics)}{note}"
