"""model.sql: one query that scores the typed rows of `input_rows` as `predict` would."""

from collections.abc import Callable, Iterable, Mapping

import numpy as np

from ..base.wording import listing
from .fitted import Model
from .sql_derived import derived_sql, seconds_sql
from .sql_text import Inexpressible, clipped, identifier, number, text, total

MODEL_SQL = "model.sql"
_MOST_COLUMNS = 1_500  # PostgreSQL selects at most 1,664, and SQLite 2,000
_HEADING = """\
-- Scores each row of the table or view input_rows, and gives it back with its prediction and its
-- probabilities. Numbers are numbers, a missing value is NULL, and times are in UTC.
"""


def model_sql(model: Model) -> str:
    """Raises Inexpressible with the names of the terms that stand in the way."""
    model = model.pruned
    inputs = model.encoder.inputs
    if len(inputs) + len(model.sources) > _MOST_COLUMNS:
        raise Inexpressible(f"a model of over {_MOST_COLUMNS // 2} columns")
    cells = {name: f"cell_{at}" for at, name in enumerate(model.sources, 1)}
    values = {name: f"value_{at}" for at, name in enumerate(inputs, 1)}
    dates = {source for made in model.made.values() if made.is_dated for source in made.sources}

    def cell(name: str) -> str:
        # With its table's name, or SQLite would take a column that is not there for a text.
        column = f"numbered.{identifier(name)}"
        return seconds_sql(column, model.blanks) if name in dates else column

    def value(name: str) -> str:
        if name in model.made:
            return inputs[name].sql_value(derived_sql(model.made[name], cells), ())
        return inputs[name].sql_value(cells[name], model.blanks)

    steps = {
        "cells": {alias: cell(name) for name, alias in cells.items()},
        "term_values": dict(zip(values.values(), _each(value, inputs))),
        "logits": _logits(model, values),
        **_softmax(len(model.classes)),
    }
    row, taken = "logitlab_row", {column.name.lower() for column in model.columns}
    while row in taken:
        row += "_"
    numbering = f"SELECT ROW_NUMBER() OVER () AS {row}, * FROM input_rows"
    queries = [f"numbered AS MATERIALIZED (\n  {numbering}\n)"]
    # Unless each step is materialized, a database repeats its work wherever a later one uses it.
    for source, (step, columns) in zip(["numbered", *steps], steps.items()):
        selected = "".join(f",\n    {sql} AS {alias}" for alias, sql in columns.items())
        queries.append(f"{step} AS MATERIALIZED (\n  SELECT {row}{selected}\n  FROM {source}\n)")
    return (
        f"{_HEADING}WITH {', '.join(queries)}\nSELECT numbered.*{_outputs(model)}\n"
        f"FROM numbered JOIN odds ON odds.{row} = numbered.{row}\nORDER BY numbered.{row}\n"
    )


def _each(value: Callable[[str], str], names: Iterable[str]) -> list[str]:
    """All the terms that fail are named, and not only the first."""
    found, failed = [], []
    for name in names:
        try:
            found.append(value(name))
        except Inexpressible:
            failed.append(name)
    if failed:
        raise Inexpressible(listing(failed))
    return found


def _logits(model: Model, values: Mapping[str, str]) -> dict[str, str]:
    logits = ["0"] if model.family == "binary" else []
    for output, intercept in enumerate(model.intercepts):
        parts = [t.term.sql(values, np.array(t.weights[output])) for t in model.terms]
        logits.append(total([number(intercept), *parts], "\n      "))
    return {f"logit_{k}": f"CAST({logit} AS DOUBLE PRECISION)" for k, logit in enumerate(logits)}


def _softmax(classes: int) -> dict[str, dict[str, str]]:
    """From the largest logit, and clipped: PostgreSQL fails where EXP overflows or underflows."""
    logits = {f"logit_{k}": f"logit_{k}" for k in range(classes)}
    odds = {f"odds_{k}": f"EXP({clipped(f'logit_{k} - top', -600, 0)})" for k in range(classes)}
    return {
        "tops": logits | {"top": _of_largest(list(logits), list(logits))},
        "odds": logits | odds,
    }


def _of_largest(sizes: list[str], answers: list[str]) -> str:
    """The answer that goes with the first of the largest sizes."""
    cases = (
        f"WHEN {' AND '.join(f'{size} >= {later}' for later in sizes[at + 1 :])} THEN {answers[at]}"
        for at, size in enumerate(sizes[:-1])
    )
    return f"CASE {' '.join(cases)} ELSE {answers[-1]} END"


def _outputs(model: Model) -> str:
    classes = list(map(text, model.classes))
    odds = [f"odds.odds_{k}" for k in range(len(classes))]
    probabilities = [f"{own} / {total(odds)}" for own in odds]
    if model.threshold is None:
        shifted = [f"odds.logit_{k} + {number(by)}" for k, by in enumerate(model.offsets)]
        prediction = _of_largest(shifted, classes)
    else:
        is_event = f"{probabilities[1]} > {number(model.threshold)}"
        prediction = f"CASE WHEN {is_event} THEN {classes[1]} ELSE {classes[0]} END"
    names = ["prediction", *(f"probability_{name}" for name in model.classes)]
    outputs = zip(names, [prediction, *probabilities])
    return "".join(f",\n  {sql} AS {identifier(name)}" for name, sql in outputs)
