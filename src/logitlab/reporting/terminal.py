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
_SHOWN_TERMS = 40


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


def command(*arguments: str) -> str:
    """A logitlab command that works as printed, also where the environment is not activated."""
    program = "logitlab"
    if not shutil.which(program) and (
        own := shutil.which(program, path=Path(sys.executable).parent)
    ):
        program = os.path.relpath(own) if Path(own).is_relative_to(Path.cwd()) else own
    return shlex.join([program, *arguments])


def assessment_lines(assessment: "Assessment", metrics: dict[str, float]) -> list[str]:
    from ..evaluation.results import SCORE_NAMES, cross_validated, interval_text, metric_name

    def held_out(name: str) -> str:
        if f"cv/{name}" in metrics:
            return cross_validated(metrics, name)
        value = metrics.get(metric_name("val", name)) if assessment.rows == "test" else None
        return "" if value is None else f"{value:.3f}"

    names = list(assessment.scores)
    columns = {
        "": [SCORE_NAMES[name] for name in names],
        assessment.rows: [f"{assessment.scores[name]:.3f}" for name in names],
        "95% interval": [interval_text(assessment, name) for name in names],
        "baseline": [f"{assessment.baseline[name]:.3f}" for name in names],
        "cross-validated" if "cv/log_loss" in metrics else "validation ": list(
            map(held_out, names)
        ),
    }
    columns = {title: cells for title, cells in columns.items() if any(cells)}
    lines = table([title.strip() for title in columns], zip(*columns.values()))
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
    lines += [*assessment_lines(results.assessment, results.metrics), "", *_tested_terms(results)]
    return [*lines, *results.verdict, *(f"Warning: {warning}" for warning in results.warnings)]


def _tested_terms(results: "Results") -> list[str]:
    """The table that a researcher came for, where the fit justifies one."""
    from .pages import number

    terms, fit = results.coefficients.table, results.coefficients.statistics
    if not fit or len(terms["term"]) > _SHOWN_TERMS:
        return []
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
    summary = (
        f"  Deviance {fit['deviance']:.2f}, AIC {fit['aic']:.2f}, pseudo R² {fit['pseudo_r2']:.4f}."
    )
    return [*table(header, zip(names, *columns, terms["note"]), (0, 7)), summary, ""]
