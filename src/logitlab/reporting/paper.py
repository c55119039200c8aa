"""The table of odds ratios as a paper prints it, for the report and as Markdown."""

import math
import re

from ..base.types import Tree, records
from ..base.wording import counted
from ..evaluation.paper import CURVED, INTERACTING, REFERENCE
from ..evaluation.results import REDUNDANT, Results
from ..model.odds import ratio_text
from .text_table import TextTable

PAPER_MD = "table.md"
_HEADER = [
    "Term", "Rows", "Events", "Crude odds ratio (95% CI)", "Adjusted odds ratio (95% CI)", "p",
]  # fmt: skip
_INDENT = "\N{EM SPACE}"  # of a level below its term


def paper_tables(results: Results) -> list[TextTable]:
    """One for each class but the reference."""
    rows, against = records(results.paper), results.coefficients.table["against"][0]
    return [
        TextTable(
            f"Odds of {results.facts.target} = {label}, against {against}",
            [_HEADER, *(_line(row) for row in rows if row["class"] == label)],
            fold=None,
        )
        for label in dict.fromkeys(row["class"] for row in rows)
    ]


def paper_footnote(results: Results) -> str:
    fit, notes = results.coefficients.statistics, results.paper.get("note", ())
    many = len(results.facts.classes) > 2
    sentences = [
        f"{counted(results.facts.split_rows['training'], 'row')} and "
        f"{counted(int(fit['parameters']), 'parameter')}: {fit['events_per_parameter']:,.1f} "
        "events for each parameter, counting the rarest class.",
        "Adjusted odds ratios allow for all other terms.",
        f"The p-value beside a term tests it as a whole{', over all classes' if many else ''}.",
    ]
    if REDUNDANT in results.coefficients.table["note"]:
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
        rows = [table.header, [":--", *["--:"] * (len(table.header) - 1)]]
        for name, *figures in table.rows:
            indent = "&emsp;" if name.startswith(_INDENT) else ""
            rows.append([indent + _as_text(name), *map(_as_text, figures)])
        parts += [
            f"## {_as_text(table.title)}",
            "\n".join(f"| {' | '.join(row)} |" for row in rows),
        ]
    parts += [_as_text(paper_footnote(results)), "## Methods", _as_text(results.methods)]
    return ("\n\n".join(parts) + "\n").encode()


def _line(row: Tree) -> list[str]:
    name = row["term"] + (f" ({row['note']})" if row["note"] else "")
    name = name if row["level"] is None else _INDENT + row["level"]
    counts = ["", ""]
    if row["rows"] is not None:
        share = f" ({row['events'] / row['rows']:.1%})" if row["rows"] else ""
        counts = [f"{row['rows']:,}", f"{row['events']:,}{share}"]
    ratios = [_ratio_text(row, title) for title in ("crude", "adjusted")]
    return [name, *counts, *ratios, _p_text(row["p_value"])]


def _p_text(p_value: float | None) -> str:
    return "" if p_value is None else "<0.001" if p_value < 0.001 else f"{p_value:.3f}"


def _ratio_text(row: Tree, title: str) -> str:
    if row["note"] == REFERENCE:
        return "1 (reference)"
    if row[title] is None:
        is_due = row["rows"] is not None or (row["level"] and title == "adjusted")
        return "not estimable" if is_due and not row["note"] else ""
    value, *limits = (math.log(row[title + end] or 1e-300) for end in ("", "_low", "_high"))
    return ratio_text(value, limits)


def _as_text(text: str) -> str:
    """With backslashes, which keep the file readable as it is."""
    special = r"[\\`*\[\]&|~$#@]|<(?![ \d])|:(?=//)|(?<=www)\.|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(special, lambda found: f"\\{found[0]}", " ".join(text.split()))
