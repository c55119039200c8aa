"""The rows that terms are chosen on, and the yes-or-no questions that they are asked."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...base.arrays import Ints
from ...model.terms.term import ByColumn
from ...tables.table import Table
from ..clustering import intraclass_correlation, mean_partners

type Singles = NDArray[np.float32]  # precise enough to choose by, and twice as fast
_MOST_ROWS = 40_000
_MOST_QUESTIONS = 8
_MOST_ANSWERS = 160_000  # rows x questions


@dataclass(frozen=True)
class Sample:
    rows: ByColumn
    outcomes: Singles  # questions x rows: the event, or each of some classes against the rest
    sees_all_classes: bool
    worth: float  # of a row, as a share of an independent one
    units: Ints  # a number for each row, or for its group, by which to deal out folds

    def __len__(self) -> int:
        return self.outcomes.shape[1]

    @cached_property
    def events(self) -> float:
        """The rarer answers to a question, on average, as independent rows."""
        yes = self.outcomes.sum(axis=1)
        return max(1.0, self.worth * float(np.minimum(yes, len(self) - yes).mean()))


def draw_sample(table: Table, rows: Ints) -> Sample:
    """Large classes are thinned first, which moves only the intercepts."""
    labels, count = table.labels[rows], len(table.classes)
    sizes = np.bincount(labels, minlength=count)
    asked = np.argsort(-sizes, kind="stable")[:_MOST_QUESTIONS] if count > 2 else np.array([1])
    if len(rows) > (most := min(_MOST_ROWS, _MOST_ANSWERS // len(asked))):
        caps = np.arange(1, most)
        totals = np.asarray(sum(np.minimum(size, caps) for size in sizes))
        cap = caps[np.searchsorted(totals, most) - 1]
        kept = np.random.default_rng(0).random(len(rows)) * sizes[labels] < cap
        rows, labels = rows[kept], labels[kept]
    outcomes = (labels == asked[:, None]).astype(np.float32)
    columns = {name: values[rows] for name, values in table.values.items()}
    worth, units = 1.0, labels.argsort(kind="stable").argsort()
    if table.observations.groups is not None:
        groups = np.unique(table.observations.groups[rows], return_inverse=True)[1]
        worth, units = _worth(columns, outcomes, groups), groups
    return Sample(columns, outcomes, count <= _MOST_QUESTIONS, worth, units)


def row_losses(logits: Singles, outcomes: Singles) -> Singles:
    softplus = logits.clip(0) + np.log1p(np.exp(-np.abs(logits).clip(max=60)))
    return softplus - outcomes * logits


def _worth(columns: ByColumn, outcomes: Singles, groups: Ints) -> float:
    """By Moulton's factor, a group's rows tell less where both columns and labels agree in it."""

    def alike(columns: Iterable[Any]) -> float:
        numbers = (np.asarray(getattr(values, "codes", values), float) for values in columns)
        return fmean(intraclass_correlation(values, groups) for values in numbers)

    return 1 / (1 + mean_partners(groups) * alike(columns.values()) * alike(outcomes))
