"""What `features=auto` gets from a table beyond its numbers and categories."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..base.batching import thinned
from .cells import Cells
from .columns import CHOICES, NESTED, ORDERS_ROWS, Column
from .dates import read_dates
from .derived import Derived, derive
from .kinds import SENTENCE
from .text import read_texts

_FEWEST_SENTENCES = 50
_RARE_ROWS, _MOST_RARE = 5, 0.2


@dataclass(frozen=True)
class Enriched:
    columns: tuple[Column, ...]
    values: dict[str, Any]
    derived: dict[str, Derived]
    texts: frozenset[str]


def enrich(cells: Cells, columns: Sequence[Column], values: dict[str, Any]) -> Enriched:
    """Dates and multi-select answers give way to what is derived from them, and texts join."""
    dated = (c.name for c in columns if c.kind == "date" and c.reason != ORDERS_ROWS)
    dates = read_dates(cells, dict.fromkeys(dated))
    dates = {name: read for name, read in dates.items() if not np.isnan(read[0]).all()}
    found = {c.name: values[c.name] for c in columns if c.kind == "category"}
    found |= {c.name: read_texts(cells, c.name) for c in columns if _is_free_text(c)}
    open_to_us = [c for c in columns if c.name in found and c.reason != "as configured"]

    answers = {c.name: (found[c.name], c.reason == CHOICES) for c in open_to_us}
    answers = {name: answer for name, answer in answers.items() if _may_list(answer[0])}
    derived = {made.name: made for made in derive(dates, answers, cells.names)}
    sources = {name: seconds for name, (seconds, _) in dates.items()} | found
    replaced = {source for made in derived.values() for source in made.sources}
    texts = {
        c.name: found[c.name]
        for c in open_to_us
        if c.name not in replaced and (c.kind == "text" or _are_sentences(found[c.name]))
    }

    def described(column: Column) -> Column:
        if column.name in dates:
            return replace(column, reason="", fitted=True)
        if column.name in replaced:
            return Column(column.name, "category", CHOICES)
        return Column(column.name, "text", fitted=True) if column.name in texts else column

    kept = {name: column for name, column in values.items() if name not in replaced}
    made = {name: one.values(sources) for name, one in derived.items()}
    return Enriched(tuple(map(described, columns)), kept | made | texts, derived, frozenset(texts))


def _is_free_text(column: Column) -> bool:
    return column.kind == "text" and column.reason != NESTED


def _may_list(answers: pd.Categorical) -> bool:
    """A quick look at some of the answers, which spares splitting long texts."""
    some = answers.categories[thinned(len(answers.categories) or 1, 1_000)]
    parts = some.str.split(r"[,;|]\s*", regex=True)
    return len({part for answer in parts for part in answer}) < max(100, len(some))


def _are_sentences(levels: pd.Categorical) -> bool:
    """Comments repeat, and yet too many are rare for each to be a level."""
    if len(levels.categories) < _FEWEST_SENTENCES:
        return False
    sizes = np.bincount(levels.codes + 1)[1:]
    rare = sizes[sizes < _RARE_ROWS].sum() / sizes.sum()
    return bool(rare > _MOST_RARE and levels.categories.str.contains(SENTENCE).mean() > 0.5)
