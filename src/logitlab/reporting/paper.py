"""The table of odds ratios as a paper prints it, for the report and as Markdown."""

import math
import re
from dataclasses import dataclass
from typing import Any

from ..base.wording import counted
from ..evaluation.paper import CURVED, INTERACTING, REFERENCE
from ..evaluation.results import Results
from .score_tables import records

PAPER_MD = "table.md"
HEADER = (
    "Term", "Rows", "Events", "Crude odds ratio (95% CI)", "Adjusted odds ratio (95% CI)", "p",
)  # fmt: skip


@dataclass(frozen=True)
class Line:
    cells: list[str]
    is_level: bool


@dataclass(frozen=True)
class PaperTable:
    title: str
    lines: list[Line]


def paper_tables(results: Results) -> list[PaperTable]:
    """One for each class but the reference."""
    rows, against = records(results.paper), results.coefficients.table["against"][0]
    return [
        PaperTable(
            f"Odds of {results.facts.target} = {label}, against {against}",
            [_line(row) for row in rows if row["class"] == label],
        )
        for label in dict.fromkeys(row["class"] for row in rows)
    ]


def paper_footnote(results: Results) -> str:
    fit, notes = results.coefficients.statistics, results.paper.get("note", ())
    sentences = [
        f"{counted(results.facts.split_rows['training'], 'row')} and "
        f"{counted(int(fit['parameters']), 'parameter')}: {fit['events_per_parameter']:,.1f} "
        "events for each parameter, counting the rarest class.",
        "Adjusted odds ratios allow for all other terms.",
        "The p-value beside a term tests it as a whole.",
    ]
    if "redundant" in results.coefficients.table["note"]:
        sentences.append(
            "A term that repeats others is not estimable, and their odds ratios include its effect."
        )
    if any(column.kind == "weights" for column in results.facts.columns):
        sentences.append("Rows and events are not weighted; the odds ratios are.")
    if CURVED in notes:
        sentences.append(
            "A curve's odds ratio is between its quartiles, or further out if they tie."
        )
    if INTERACTING in notes:
        sentences.append(
            "The adjusted odds ratio of a column in an interaction holds where the other column "
            "is 0 or at its reference level."
        )
    return " ".join(sentences)


def paper_markdown(results: Results) -> bytes:
    parts = []
    for table in paper_tables(results):
        rows = [list(HEADER), [":--", *["--:"] * (len(HEADER) - 1)]]
        for line in table.lines:
            name, *figures = map(_as_text, line.cells)
            rows.append([f"&emsp;{name}" if line.is_level else name, *figures])
        parts += [
            f"## {_as_text(table.title)}",
            "\n".join(f"| {' | '.join(row)} |" for row in rows),
        ]
    parts += [_as_text(paper_footnote(results)), "## Methods", _as_text(results.methods)]
    return ("\n\n".join(parts) + "\n").encode()


def p_text(p_value: float | None) -> str:
    return "" if p_value is None else "< 0.001" if p_value < 0.001 else f"{p_value:.3f}"


def _line(row: dict[str, Any]) -> Line:
    name = row["level"] or row["term"] + (f" ({row['note']})" if row["note"] else "")
    counts = ["", ""]
    if row["rows"] is not None:
        share = f" ({row['events'] / row['rows']:.1%})" if row["rows"] else ""
        counts = [f"{row['rows']:,}", f"{row['events']:,}{share}"]
    ratios = [_ratio_text(row, title) for title in ("crude", "adjusted")]
    return Line([name, *counts, *ratios, p_text(row["p_value"])], row["level"] is not None)


def _ratio_text(row: dict[str, Any], title: str) -> str:
    if row["note"] == REFERENCE:
        return "1 (reference)"
    if row[title] is None:
        is_due = row["rows"] is not None or (row["level"] and title == "adjusted")
        return "not estimable" if is_due and not row["note"] else ""
    ratios = [row[key] for key in (title, f"{title}_low", f"{title}_high")]
    width = ratios[2] - ratios[1] or 1  # the decimals must keep the limits apart
    digits = max(2, min(6, 1 - math.floor(math.log10(width))))
    return "{} ({} to {})".format(*(_figure(ratio, digits) for ratio in ratios))


def _figure(ratio: float, decimals: int) -> str:
    if not 0.1 ** (decimals - 1) <= ratio < 1e6:
        return f"{ratio:.2g}"
    return f"{ratio:,.{decimals if ratio < 100 else 0}f}"


def _as_text(text: str) -> str:
    special = r"[\\`*\[\]&|~$#]|<(?! )|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(special, lambda found: f"\\{found[0]}", " ".join(text.split()))
