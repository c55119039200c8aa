"""Which rows train, validate and test. scikit-learn is slow to import, so it loads on first use."""

import warnings
from dataclasses import dataclass

import numpy as np

from ..base.arrays import Ints, Mask
from ..base.errors import LogitlabError
from ..base.wording import listing
from ..config.schema import Split
from ..tables.table import Table

_SLACK = 0.25  # by which whole groups may miss the number of rows to hold out


@dataclass(frozen=True)
class Partition:
    train: Ints
    val: Ints
    test: Ints
    folds: tuple[tuple[Ints, Ints], ...]  # training and held-out rows, both within `train`


def split_rows(table: Table, split: Split) -> Partition:
    total = len(table.labels)
    test_seed = split.seed if split.test_seed is None else split.test_seed
    rest, test = _hold_out(table, np.arange(total), split.test * total, test_seed)
    train, val = _hold_out(table, rest, split.val * total, split.seed)
    folds = _folds(table, train, split) if split.folds else ()
    for rows in (train, *(rows for rows, _ in folds)):
        if absent := absent_classes(table, rows):
            raise LogitlabError(
                f"The split leaves no training row of the class {listing(map(repr, absent))}. "
                "Hold out fewer rows, use fewer folds, or try another split.seed."
            )
    return Partition(train, val, test, folds)


def absent_classes(table: Table, rows: Ints) -> list[str]:
    counts = np.bincount(table.labels[rows], minlength=len(table.classes))
    return [name for name, count in zip(table.classes, counts) if not count]


def _hold_out(table: Table, rows: Ints, wanted: float, seed: int) -> tuple[Ints, Ints]:
    if not wanted:
        return rows, rows[:0]
    count = max(1, round(wanted))
    if count > len(rows) - len(table.classes):
        raise LogitlabError(
            f"{len(table.labels)} rows are too few for this split. Lower split.val or split.test."
        )
    held = np.zeros(len(rows), bool)
    if table.times is not None:
        times = table.times[rows]
        first = np.partition(times, -count)[-count]
        held = times >= first if first > times.min() else times > first  # ties stay together
        if not held.any():
            raise LogitlabError("split.time has too few different times to hold out the latest.")
    elif table.groups is not None:
        groups = np.unique(table.groups[rows], return_inverse=True)[1]
        if not groups.any():
            raise LogitlabError("split.group has too few different groups for this split.")
        held, sizes = _drawn_groups(groups, count, seed), np.bincount(groups)
        is_lopsided = (
            sizes.max() > 3 * np.median(sizes) and abs(held.sum() - count) > _SLACK * count
        )
        if is_lopsided or table.groups_found:  # found groups must not cost the stratification
            held = _groups_by_rows(groups, table.labels[rows], count / len(rows), seed)
    else:
        held[_stratified_sample(table.labels[rows], count, seed)] = True
    return rows[~held], rows[held]


def _drawn_groups(groups: Ints, count: int, seed: int) -> Mask:
    """A plain draw of a share of the groups, which will do if they are of similar size."""
    from sklearn.model_selection import GroupShuffleSplit

    total = int(groups.max()) + 1
    size = min(total - 1, max(1, round(total * count / len(groups))))
    held = next(
        GroupShuffleSplit(1, test_size=size, random_state=seed).split(groups, groups=groups)
    )
    return np.isin(groups, groups[held[1]])


def _groups_by_rows(groups: Ints, labels: Ints, share: float, seed: int) -> Mask:
    """Whole groups that hold this share of the rows, stratified by each group's rarest class."""
    sizes, rarity = np.bincount(groups), np.bincount(labels).argsort().argsort()
    strata = np.full(len(sizes), rarity.max())
    np.minimum.at(strata, groups, rarity[labels])
    order, held = np.random.default_rng(seed).permutation(len(sizes)), np.zeros(len(sizes), bool)
    for stratum in np.unique(strata):
        members = order[strata[order] == stratum]
        lacking = share * sizes[members].sum()
        for group, size in zip(members.tolist(), sizes[members].tolist()):
            if size <= (1 + _SLACK) * lacking + 0.5:
                held[group], lacking = True, lacking - size
        smallest = members[sizes[members].argmin()]
        held[smallest] |= (
            not held[members].any() and len(members) > 2 and sizes[smallest] < 2 * lacking
        )
    if not held.any():
        held[sizes.argmin()] = True
    return held[groups]


def _stratified_sample(labels: Ints, count: int, seed: int) -> Ints:
    """Positions to hold out. Every class keeps at least one row."""
    from sklearn import model_selection

    sizes = np.bincount(labels)
    free = np.flatnonzero(sizes[labels] > 1)
    splitter = (
        model_selection.StratifiedShuffleSplit
        if min(count, len(free) - count) >= (sizes > 1).sum()
        else model_selection.ShuffleSplit
    )
    held = free[next(splitter(1, test_size=count, random_state=seed).split(free, labels[free]))[1]]
    emptied = np.flatnonzero(
        (np.bincount(labels[held], minlength=len(sizes)) == sizes) & (sizes > 0)
    )
    return np.delete(held, [np.argmax(labels[held] == label) for label in emptied])


def _folds(table: Table, rows: Ints, split: Split) -> tuple[tuple[Ints, Ints], ...]:
    from sklearn import model_selection

    labels, count = table.labels[rows], split.folds
    try:
        with warnings.catch_warnings(action="ignore"):  # small classes are named in the verdict
            if table.times is not None:
                moments, moment = np.unique(table.times[rows], return_inverse=True)
                return tuple(
                    (rows[moment <= early[-1]], rows[(moment > early[-1]) & (moment <= late[-1])])
                    for early, late in model_selection.TimeSeriesSplit(count).split(moments)
                )
            if table.groups is not None:
                groups = table.groups[rows]
                # Stratifying takes a Python step for each group, and many groups do not need it.
                few = len(np.unique(groups)) <= 2_000
                kind = model_selection.StratifiedGroupKFold if few else model_selection.GroupKFold
                pairs = kind(count, shuffle=True, random_state=split.seed).split(
                    rows, labels, groups
                )
                folds = tuple((rows[train], rows[held]) for train, held in pairs)
                if not all(len(held) for _, held in folds):
                    raise ValueError("a fold is empty")
                return folds
            free = rows[np.bincount(labels)[labels] > 1]
            splitter = model_selection.StratifiedKFold(count, shuffle=True, random_state=split.seed)
            helds = [free[held] for _, held in splitter.split(free, table.labels[free])]
            return tuple((np.setdiff1d(rows, held, assume_unique=True), held) for held in helds)
    except ValueError:
        raise LogitlabError(
            f"There are too few rows, groups or times for split.folds={count}. Use fewer folds."
        ) from None
