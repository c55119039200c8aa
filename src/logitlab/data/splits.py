"""Which rows train, validate and test. scikit-learn is slow to import, so it loads on first use."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..base.arrays import Floats, Ints, Mask
from ..base.errors import LogitlabError
from ..base.observations import Observations, Ranked
from ..base.wording import listing
from ..config.schema import Split
from ..tables.table import Table
from .draws import Halves, counted_folds, hold_out_counted
from .stratified import stratified_sample

_SLACK = 0.25  # by which whole groups may miss the number of rows to hold out


@dataclass(frozen=True)
class Partition:
    train: Observations
    val: Observations
    test: Observations
    folds: tuple[Halves, ...]  # within `train`


def split_rows(table: Table, split: Split) -> Partition:
    total = table.observations.size
    test_seed = split.seed if split.test_seed is None else split.test_seed
    rest, test = _hold_out(table, table.observations, split.test * total, test_seed)
    train, val = _hold_out(table, rest, split.val * total, split.seed)
    folds = _stated_folds(table, train, split) if split.folds else ()
    for some in (train, *(some for some, _ in folds)):
        if absent := absent_classes(table, some.rows):
            raise LogitlabError(
                f"The split leaves no training row of the class {listing(map(repr, absent))}. "
                "Hold out fewer rows, use fewer folds, or try another split.seed."
            )
    return Partition(train, val, test, folds)


def absent_classes(table: Table, rows: Ints) -> list[str]:
    counts = np.bincount(table.labels[rows], minlength=len(table.classes))
    return [name for name, count in zip(table.classes, counts) if not count]


def _hold_out(table: Table, some: Observations, wanted: float, seed: int) -> Halves:
    if not wanted:
        return some, some.take(slice(0))
    count, labels = max(1, round(wanted)), table.labels[some.rows]
    if count > some.size - len(table.classes):
        raise LogitlabError(
            f"{table.observations.size} rows are too few for this split. Lower split.val or "
            "split.test."
        )
    if table.times is not None:
        held = _latest(table.times[some.rows], some, count)
    elif some.groups is not None:
        held = _whole_groups(some, labels, count, seed, table.groups_found)
    elif some.counts is not None:
        return hold_out_counted(some, labels, count, seed)
    else:
        held = np.zeros(len(some), bool)
        held[stratified_sample(labels, count, seed)] = True
    return some.take(~held).kept(), some.take(held).kept()


def _latest(times: Floats, some: Observations, count: int) -> Mask:
    first = Ranked(times, replace(some, sample_weights=None)).at(some.size - count)
    held = times >= first if first > times.min() else times > first  # ties stay together
    if not held.any():
        raise LogitlabError("split.time has too few different times to hold out the latest.")
    return held


def _whole_groups(some: Observations, labels: Ints, count: int, seed: int, found: bool) -> Mask:
    groups, share = some.group_numbers, count / some.size
    if groups is None or not groups.any():
        raise LogitlabError("split.group has too few different groups for this split.")
    held, sizes = _drawn_groups(groups, share, seed), some.count(groups)
    missed = abs(some.take(held).size - count)
    is_lopsided = sizes.max() > 3 * np.median(sizes) and missed > _SLACK * count
    if is_lopsided or found:  # found groups must not cost the stratification
        return _groups_by_rows(some, groups, labels, share, seed)
    return held


def _drawn_groups(groups: Ints, share: float, seed: int) -> Mask:
    """A plain draw of a share of the groups, which will do if they are of similar size."""
    from sklearn.model_selection import GroupShuffleSplit

    total = int(groups.max()) + 1
    size = min(total - 1, max(1, round(total * share)))
    held = next(
        GroupShuffleSplit(1, test_size=size, random_state=seed).split(groups, groups=groups)
    )
    return np.isin(groups, groups[held[1]])


def _groups_by_rows(
    some: Observations, groups: Ints, labels: Ints, share: float, seed: int
) -> Mask:
    """Whole groups that hold this share of the rows, stratified by each group's rarest class."""
    sizes, rarity = some.count(groups), some.count(labels).argsort().argsort()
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


def _stated_folds(table: Table, some: Observations, split: Split) -> tuple[Halves, ...]:
    times = None if table.times is None else table.times[some.rows]
    if folds := folds_of(some, table.labels[some.rows], times, split.folds, split.seed):
        return folds
    raise LogitlabError(
        f"There are too few rows, groups or times for split.folds={split.folds}. Use fewer folds."
    )


def folds_of(
    some: Observations, labels: Ints, times: Floats | None, count: int, seed: int
) -> tuple[Halves, ...]:
    """None at all, if there are too few rows, groups or times for so many."""
    try:
        if some.counts is not None and some.groups is None and times is None:
            folds = tuple(counted_folds(some, labels, count, seed))
        else:
            with warnings.catch_warnings(action="ignore"):  # small classes are named in the verdict
                pairs = _fold_positions(some, labels, times, count, seed)
                folds = tuple(
                    (some.take(train).kept(), some.take(held).kept()) for train, held in pairs
                )
    except ValueError:
        return ()
    return folds if all(len(held) for _, held in folds) else ()


def _fold_positions(
    some: Observations, labels: Ints, times: Floats | None, count: int, seed: int
) -> Iterator[tuple[Ints | Mask, Ints | Mask]]:
    from sklearn import model_selection

    if times is not None:
        moments, moment = np.unique(times, return_inverse=True)
        for early, late in model_selection.TimeSeriesSplit(count).split(moments):
            yield moment <= early[-1], (moment > early[-1]) & (moment <= late[-1])
    elif some.groups is not None:
        # Stratifying takes a Python step for each group, and many groups do not need it.
        few = some.units <= 2_000
        kind = model_selection.StratifiedGroupKFold if few else model_selection.GroupKFold
        yield from kind(count, shuffle=True, random_state=seed).split(labels, labels, some.groups)
    else:
        free = np.flatnonzero(np.bincount(labels)[labels] > 1)
        splitter = model_selection.StratifiedKFold(count, shuffle=True, random_state=seed)
        for _, held in splitter.split(free, labels[free]):
            yield np.delete(np.arange(len(labels)), free[held]), free[held]
