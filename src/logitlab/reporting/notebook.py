"""Runs and sweeps in a notebook. These bring no styles, which would leak into its page."""

import base64
from collections.abc import Sequence

from ..evaluation.results import SCORE_NAMES, Results, interval_text
from ..model.display import html_table, paragraph


def run_html(title: str, results: Results, picture: bytes | None) -> str:
    assessment = results.assessment
    header = [f"{assessment.rows} rows", "model", "95% interval", "baseline"]
    scores = [
        [
            SCORE_NAMES[name],
            f"{value:.3f}",
            interval_text(assessment, name),
            f"{assessment.baseline[name]:.3f}",
        ]
        for name, value in assessment.scores.items()
    ]
    lines = [*(f"Warning: {warning}" for warning in results.warnings), *results.verdict]
    html = (
        f"<b>{paragraph(title)}</b>{''.join(map(paragraph, lines))}{html_table([header, *scores])}"
    )
    if picture is None:
        return html
    source = f"data:image/png;base64,{base64.b64encode(picture).decode()}"
    return f'{html}<img src="{source}" width="840" alt="Curves, the confusion matrix and ROC">'


def sweep_html(title: str, tables: Sequence[tuple[str, str | None, list[list[str]]]]) -> str:
    parts = (
        paragraph(f"{heading}. {tie or ''}") + html_table(cells) for heading, tie, cells in tables
    )
    return f"<b>{paragraph(title)}</b>{''.join(parts)}"
