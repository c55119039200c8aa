"""The columns that say what a row stands for: counts, sample weights, groups and subgroups."""

import re
from collections.abc import Container, Sequence

import numpy as np
import pandas as pd

from ..base import limits
from ..base.arrays import Floats, Ints, Mask
from ..base.errors import LogitlabError
from ..base.memory import kept
from ..base.observations import Observations
from .cells import Cells, distinct_texts, find_columns
from .kinds import FEW_LEVELS
from .labels import read_levels
from .numbers import read_numbers
from .words import BLANK_LEVEL

_COUNT_NAME = re.compile(r"(?i)n|.*(freq|frequency|frequencies|(?<![a-z])counts?)")
MOST_CROSSED_ROWS, _MOST_FACTORS = 100_000, 16  # of a table that is taken for a cross-table


def read_observations(
    cells: Cells, counts: str | None, weights: str | None
) -> tuple[Observations, Mask]:
    """All rows, given the names of those two columns; and the rows where neither is 0."""
    if not cells.table.num_rows:  # which is refused for want of labels
        counts = weights = None
    some = Observations(
        kept(np.arange(cells.table.num_rows)),
        kept(_read_counts(cells, counts)) if counts else None,
        kept(_read_amounts(cells, weights, "weight")) if weights else None,
    )
    has_say = np.ones(len(some), bool)
    for name, values in ((counts, some.counts), (weights, some.sample_weights)):
        if name and values is not None and not (has_say := has_say & (values > 0)).any():
            raise LogitlabError(
                f"{cells.place(0, name)} is 0, and so are all the others. Some must be above 0."
            )
    return some, has_say


def rough_counts(cells: Cells, name: str) -> Ints:
    """Where they only describe the rows, a count that is not valid is 0."""
    values = np.nan_to_num(read_numbers(cells, name).values)
    return values.clip(0, limits.OBSERVATIONS).astype(np.int64)


def _read_counts(cells: Cells, name: str) -> Ints:
    values = _read_amounts(cells, name, "count")
    _refuse(cells, name, values % 1 > 0, "is not a whole number", "count")
    if values.sum() > limits.OBSERVATIONS:
        raise LogitlabError(f"The counts in {name!r} add up to over 10¹⁵, which is the limit.")
    return values.astype(np.int64)


def _read_amounts(cells: Cells, name: str, what: str) -> Floats:
    numbers = read_numbers(cells, name)
    _refuse(cells, name, numbers.strays, "is not a number", what)
    values = numbers.values
    _refuse(cells, name, np.isnan(values), "is missing", what)
    _refuse(cells, name, values < 0, "is negative", what)
    return values


def _refuse(cells: Cells, name: str, is_bad: Mask, fault: str, what: str) -> None:
    if is_bad.any():
        others = f" (as are {is_bad.sum() - 1:,} more)" if is_bad.sum() > 1 else ""
        needed = "a whole number" if what == "count" else "a number"
        raise LogitlabError(
            f"{cells.place(int(is_bad.argmax()), name)}: the {what} {fault}{others}. Every "
            f"labelled row needs {needed} from 0 up."
        )


def read_groups(cells: Cells, name: str) -> Ints:
    groups = read_levels(cells, name)[0].codes
    if (groups < 0).any():
        place = cells.place(int(groups.argmin()), name)
        raise LogitlabError(f"{place} is blank, and split.group needs a value in every row.")
    return groups


def read_subgroups(cells: Cells, names: Sequence[str]) -> dict[str, pd.Categorical]:
    """Rows without a value are a subgroup too."""
    subgroups = {}
    for name in find_columns(names, cells.names, "subgroups"):
        levels = read_levels(cells, name)[0]
        if len(levels.categories) > limits.SUBGROUPS:
            raise LogitlabError(
                f"subgroups: {name!r} has {len(levels.categories):,} values, and the limit is "
                f"{limits.SUBGROUPS}. Cut the column into ranges first."
            )
        if BLANK_LEVEL not in levels.categories:
            levels = levels.add_categories(BLANK_LEVEL)
        subgroups[name] = levels.fillna(BLANK_LEVEL)
    return subgroups


def cross_table_counts(cells: Cells, target: str, labels: Ints, fitted: Container[str]) -> str:
    """The column of counts, if the others list each combination once with each class.

    Under a name such as Freq, half of the combinations will do: some tools leave out empty cells.
    `fitted` are columns that the user has said are measurements.
    """
    sizes, others = np.bincount(labels), [name for name in cells.names if name != target]
    is_even = 2 * sizes.min() >= sizes.max()
    if not (is_even and len(labels) <= MOST_CROSSED_ROWS and len(others) <= _MOST_FACTORS):
        return ""
    codes = {name: distinct_texts(cells.table[name])[1] for name in others}
    distinct = {name: int(values.max()) + 1 for name, values in codes.items()}
    for name in (name for name in others if name not in fitted and distinct[name] > 1):
        is_telling = bool(_COUNT_NAME.fullmatch(name))
        factors = [n for n in others if n != name and 1 < distinct[n] < len(labels)]  # no IDs
        if is_telling:  # nor the shares that were worked out from the counts
            most = min(distinct[name], len(labels) // 2)
            factors = [n for n in factors if distinct[n] < most or not _has_fractions(cells, n)]
        # Matched pairs also have each value of one column once with each class.
        is_matched = len(factors) == 1 and distinct[factors[0]] > FEW_LEVELS
        if not factors or (is_matched and not is_telling):
            continue
        share = _complete_share([codes[factor] for factor in factors], labels)
        if share >= (0.5 if is_telling else 1) and _could_count(cells, name):
            return name
    return ""


def _complete_share(factors: Sequence[Ints], labels: Ints) -> float:
    """The rows whose combination comes with every class; 0 if one comes with a class twice."""
    classes, combinations = int(labels.max()) + 1, np.zeros(len(labels), np.int64)
    for codes in factors:
        combinations = pd.factorize(combinations * (codes.max() + 1) + codes)[0]
        if combinations.max() > len(labels) * 2 // 3:
            return 0
    if len(pd.unique(combinations * classes + labels)) < len(labels):
        return 0
    return float((np.bincount(combinations)[combinations] == classes).mean())


def _could_count(cells: Cells, name: str) -> bool:
    values = read_numbers(cells, name).values
    numbers_the_rows = (np.diff(values) == 1).all()
    return bool(((values >= 0) & (values % 1 == 0)).all() and values.max() > 1) and (
        not numbers_the_rows
    )


def _has_fractions(cells: Cells, name: str) -> bool:
    return bool((read_numbers(cells, name).values % 1 > 0).any())
