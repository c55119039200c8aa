"""Runs and sweeps in a notebook. These bring no styles, which would leak into its page."""

import base64
from collections.abc import Sequence

from ..evaluation.results import Results
from ..model.display import html_table, paragraph
from .paper import HEADER, paper_tables
from .score_tables import score_cells


def run_html(title: str, results: Results, picture: bytes | None) -> str:
    lines = [*(f"Warning: {warning}" for warning in results.warnings), *results.verdict]
    html = f"<b>{paragraph(title)}</b>{''.join(map(paragraph, lines))}"
    for table in paper_tables(results):
        html += paragraph(table.title) + html_table([HEADER, *(line.cells for line in table.lines)])
    html += html_table(score_cells(results.assessment, results.metrics))
    if picture is None:
        return html
    source = f"data:image/png;base64,{base64.b64encode(picture).decode()}"
    return f'{html}<img src="{source}" width="840" alt="Curves, the confusion matrix and ROC">'


def sweep_html(title: str, tables: Sequence[tuple[str, str | None, list[list[str]]]]) -> str:
    parts = (
        paragraph(f"{heading}. {tie or ''}") + html_table(cells) for heading, tie, cells in tables
    )
    return f"<b>{paragraph(title)}</b>{''.join(parts)}"
