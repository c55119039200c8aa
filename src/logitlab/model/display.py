"""How a model shows itself: in a line, and in a notebook. Users' text stays text."""

from collections.abc import Iterable, Sequence
from html import escape

import numpy as np

from ..base.wording import counted, listing
from .fitted import Model
from .odds import ratio_text, readable_step

_SHOWN_TERMS = 30


def model_sentence(model: Model) -> str:
    inputs = model.pruned.sources
    cut = (
        ""
        if model.threshold is None
        else f" {model.outcome()} is predicted above {model.threshold:.3g}."
    )
    return (
        f"A logistic regression for {model.target} ({listing(model.classes, 6)}), from "
        f"{counted(len(inputs), 'column')}: {listing(inputs, 8)}.{cut}"
    )


def model_html(model: Model) -> str:
    from .coefficients import coefficient_map  # it needs scipy, which `predict` does without

    coefficients, (reference, *others) = coefficient_map(model.encoder), model.classes
    values = coefficients.values(model.weights, 0)[:6]
    drawn = dict.fromkeys(term.name for term in model.encoder.terms if term.only_drawn)
    plain = (row.column not in drawn and not row.is_reference for row in coefficients.rows)
    shown = np.flatnonzero(list(plain))
    rows = []
    for at in shown[1 : _SHOWN_TERMS + 1]:
        step, comparison = readable_step(row := coefficients.rows[at], np.abs(values[:, at]).max())
        rows.append([row.name, comparison, *(ratio_text(step * value) for value in values[:, at])])
    header = ["odds ratio", "", *(f"{name} against {reference}" for name in others[: len(values)])]
    more = len(shown) - 1 - len(rows)
    rest = paragraph(f"And {counted(more, 'more term')}.") if more else ""
    rest += paragraph(f"The run's report draws {listing(drawn)}.") if drawn else ""
    return paragraph(model_sentence(model)) + html_table([header, *rows]) + rest


def paragraph(text: str) -> str:
    return f"<p>{_as_text(text)}</p>"


def html_table(cells: Sequence[Iterable[str]]) -> str:
    """The first row is the header."""

    def row(tag: str, texts: Iterable[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{_as_text(text)}</{tag}>" for text in texts) + "</tr>"

    body = "".join(row("td", texts) for texts in cells[1:])
    return f"<table><thead>{row('th', cells[0])}</thead><tbody>{body}</tbody></table>"


def _as_text(text: str) -> str:
    """A notebook would set what is between two dollar signs in one element as a formula."""
    return escape(text).replace("$", "<span>$</span>")
