"""Finding rows that must stay on one side of a split: one subject's, or copies of one another.

All columns are looked at, used or not, so that runs on the same rows get the same split.
"""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import Ints
from ..base.batching import thinned
from .cells import Cells, distinct_texts
from .dates import DATE
from .kinds import FEW_LEVELS, ID_NAME
from .labels import read_levels
from .numbers import read_numbers
from .spelling import spelling_of

_SUBJECT = re.compile(
    r"(?i)(.*[\s_.-](?=\w+[\s_.-]?id$))?(patient|pat|pt|subject|subj|participant|person|respondent"
    r"|individual|customer|client|user|member|student|employee|animal|mouse|rat|household|family)"
    r"[\s_.-]?(id|no|nr|nbr|num|number|code|name)?|id|mrn|usubjid"
)
_SAMPLE_ROWS, _SAMPLE_COLUMNS = 50_000, 60
_FEWEST_SUBJECTS = 10
_FEWEST_REPEATS = 0.02  # as a share of the rows; fewer move no score
_FEWEST_COPIES = 0.05
_COINCIDENCE = 1e-3  # a row's chance of having a twin, if the columns were independent
_MOST_ROWS_FOR_COPIES = 200_000  # a linear model cannot learn so many rows by heart


@dataclass(frozen=True)
class Repeats:
    groups: Ints
    column: str | None  # that names the subjects, and is not to be fitted
    note: str


def find_repeats(
    cells: Cells, target: str, labels: Ints, features: Container[str]
) -> Repeats | None:
    """`features` are the columns that the user has asked to fit, and so name no subject."""
    others = [name for name in cells.names if name != target]
    links, findings = [], []
    if column := find_subjects(cells, target, labels, features):
        links.append(groups := groups_of(cells, column))
        findings.append(f"each of the {groups.max() + 1:,} values of {column}")
    copies = _copies(cells, _some_of(others)) if len(labels) <= _MOST_ROWS_FOR_COPIES else None
    if copies is not None:
        links.append(copies)
        findings.append(f"rows that are copies ({len(copies) - copies.max() - 1:,} repeat another)")
    if not links:
        return None
    note = (
        f"Kept on one side of the split: {', and '.join(findings)}. split.group=null undoes that."
    )
    is_kept = column and may_be_a_measurement(cells, column)
    return Repeats(_connected(links), None if is_kept else column, note)


def may_be_a_measurement(cells: Cells, column: str) -> bool:
    """A number that was taken to name subjects only by how its rows agree."""
    is_named = _SUBJECT.fullmatch(column) or ID_NAME.search(column)
    return not is_named and not read_numbers(cells, column).strays.any()


def find_subjects(cells: Cells, target: str, labels: Ints, features: Container[str]) -> str | None:
    """A column that names subjects, some of whom have several rows."""
    others = [name for name in cells.names if name != target]
    rows = np.random.default_rng(0).choice(len(labels), min(len(labels), _SAMPLE_ROWS), False)
    rows.sort()
    named = [name for name in others if _SUBJECT.fullmatch(name)]
    named += [name for name in others if ID_NAME.search(name)]
    candidates = list(dict.fromkeys([*named, *_some_of(others)]))
    sample = replace(cells, table=cells.table.select(candidates)).take(rows)
    subjects = (
        name
        for name in candidates
        if name not in features and _names_subjects(sample, name, labels[rows], len(labels))
    )
    return next(subjects, None)


def _some_of(names: list[str]) -> list[str]:
    return names[thinned(len(names), _SAMPLE_COLUMNS)] if names else []


def groups_of(cells: Cells, name: str) -> Ints:
    """A row without a value is a group of its own, and so is each under a placeholder."""
    codes = read_levels(cells, name)[0].codes.astype(np.intp)
    alone = (codes < 0) | (2 * np.bincount(codes + 1)[codes + 1] > len(codes))
    return pd.factorize(np.where(alone, -1 - np.arange(len(codes)), codes))[0]


def _names_subjects(sample: Cells, name: str, labels: Ints, total: int) -> bool:
    column = sample.table[name]
    if pa.types.is_nested(column.type) or pa.types.is_temporal(column.type):
        return False
    first = distinct_texts(column[:100])[0]
    first = first.filter(~spelling_of(first).blank).drop_null()
    is_whole, has_digits, has_letters, is_date = (
        bool(pc.all(pc.match_substring_regex(first, pattern)).as_py())
        for pattern in (r"^\s*\d+\s*$", r"\d", r"\pL", DATE)
    )
    by_word, by_name = bool(_SUBJECT.fullmatch(name)), bool(ID_NAME.search(name))
    if not (by_word or by_name or is_whole or (has_letters and not is_date)):
        return False
    texts, codes = distinct_texts(column)
    if len(texts) < _FEWEST_SUBJECTS:
        return False
    filled = np.flatnonzero(~spelling_of(texts).blank[codes])
    order = filled[np.argsort(codes[filled], kind="stable")]
    same = codes[order[1:]] == codes[order[:-1]]
    a, b = order[1:][same], order[:-1][same]  # pairs of rows with one value
    # A sample holds both rows of a pair only as often as it holds a row.
    if len(a) < max(2, _FEWEST_REPEATS * len(labels) ** 2 / total):
        return False
    # A column called subject may hold school subjects, which are few and have no numbers.
    are_many = len(texts) > 4 * FEW_LEVELS
    if (by_word and (has_digits or by_name or are_many)) or (by_name and are_many):
        return True
    # Without a telling name, rows of one value must agree in their label, and either stand
    # together, as an ID's do, or agree in most columns too.
    if len(texts) < 2 * _FEWEST_SUBJECTS or _agreement(labels, a, b) < 0.8:
        return False
    if is_whole and (a == b + 1).mean() > 0.9:
        return True
    others = [_likeness(sample, other, a, b) for other in sample.names if other != name]
    # A whole number may be a measurement, and rows that share one are somewhat alike too.
    return bool(others and np.median(others) > (0.8 if is_whole else 0.5))


def _agreement(codes: Ints, a: Ints, b: Ints) -> float:
    """Cohen's kappa: 0 by chance, and 1 where the pairs always agree."""
    by_chance = np.square(np.bincount(codes) / len(codes)).sum()
    return float(((codes[a] == codes[b]).mean() - by_chance) / max(1 - by_chance, 1e-9))


def _likeness(sample: Cells, name: str, a: Ints, b: Ints) -> float:
    texts, codes = distinct_texts(sample.table[name])
    spelling = spelling_of(texts)
    if spelling.number.mean() < 0.9 or len(texts) <= FEW_LEVELS:
        return _agreement(codes, a, b)
    ranks = pd.Series(spelling.values(spelling.mark or "point")[codes]).rank().fillna(0).to_numpy()
    return float(1 - np.square(ranks[a] - ranks[b]).mean() / max(2 * ranks.var(), 1e-9))


def _copies(cells: Cells, names: Sequence[str]) -> Ints | None:
    """Groups of equal rows, but only of those that chance would hardly make equal."""
    count = cells.table.num_rows
    keys, log_chance = np.zeros(count, np.uint64), np.full(count, np.log(count))
    for name in names:
        texts, codes = distinct_texts(cells.table[name])
        # A copy may have a row number or a date of its own, but not a measurement.
        is_measured = pc.any(pc.match_substring_regex(texts[:20], r"^-?\d*[.,]\d+$")).as_py()
        if is_measured or len(texts) <= (1 - _FEWEST_COPIES) * count:
            keys = pd.util.hash_array(keys + codes.astype(np.uint64))
            log_chance += np.log(np.bincount(codes) / count)[codes]
    alone = log_chance > np.log(_COINCIDENCE)
    groups = pd.factorize(np.where(alone, np.arange(count, dtype=np.uint64), keys))[0]
    return groups if count - groups.max() - 1 >= _FEWEST_COPIES * count else None


def _connected(links: Sequence[Ints]) -> Ints:
    """Groups that split no group of either kind."""
    if len(links) == 1:
        return links[0]
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    first, second = links[0], links[1] + len(links[0])
    graph = coo_array((np.ones(len(first)), (first, second)), (2 * len(first),) * 2)
    return connected_components(graph, directed=False)[1][first]
