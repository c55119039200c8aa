"""Runs and sweeps in a notebook. These bring no styles, which would leak into its page."""

import base64
from collections.abc import Sequence

from ..evaluation.results import Results
from ..model.display import html_table, paragraph
from .paper import paper_tables
from .score_tables import score_table
from .text_table import TextTable


def run_html(title: str, results: Results, picture: bytes | None) -> str:
    tables = [*paper_tables(results), score_table(results.assessment, results.metrics)]
    html = titled_html(title, results.summary, tables)
    if picture is None:
        return html
    source = f"data:image/png;base64,{base64.b64encode(picture).decode()}"
    return f'{html}<img src="{source}" width="840" alt="Curves, the confusion matrix and ROC">'


def titled_html(title: str, lines: Sequence[str], tables: Sequence[TextTable]) -> str:
    parts = (
        paragraph(f"{table.title}. {table.note}") + html_table(table.cells) for table in tables
    )
    return f"<b>{paragraph(title)}</b>{''.join(map(paragraph, lines))}{''.join(parts)}"
