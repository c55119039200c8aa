"""A labelled table with typed columns, ready to split."""

import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..base import memory
from ..base.arrays import Floats, Ints, Mask
from ..base.errors import LogitlabError
from ..base.observations import Observations
from ..base.threads import in_threads
from ..base.wording import counted, listing
from .cells import Cells, find_columns, match_names
from .classes import order_classes
from .columns import GROUPS_ROWS, READ_ANEW, Column
from .dates import read_times
from .derived import Derived
from .enriching import Enriched, enrich
from .hashes import hash_of, hashes_of_columns, in_sorted_order
from .labels import find_level, read_levels
from .numbers import Habits
from .repeats import Repeats, find_repeats, find_subjects, may_be_a_measurement
from .roles import Roles, find_target, kept_levels, type_columns
from .sampling import read_groups, read_observations, read_subgroups, rough_counts


@dataclass(frozen=True)
class Table:
    features: pd.DataFrame  # float64 and categorical columns
    habits: dict[str, Habits]  # of the numeric ones
    derived: dict[str, Derived]  # those made from other columns
    texts: frozenset[str]  # those whose levels are free text
    labels: Ints
    classes: tuple[str, ...]
    target: str
    columns: tuple[Column, ...]  # the decision about every column of the source
    identifiers: pa.Table
    source_rows: Ints  # each row's position among the source's rows
    positions: Ints  # the same from 1, counting empty rows too
    observations: Observations  # all of its rows
    left_out: dict[str, int]  # the source's other observations, by the reason
    subgroups: dict[str, pd.Categorical]
    groups_found: bool  # and not named by the user
    times: Floats | None
    references: dict[str, str]
    zero_is_missing: frozenset[str]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    hash: str  # of the values that are used, so equal for every spelling of a file
    rows_hash: str  # equal for tables of the same rows, whichever columns they use
    column_hashes: tuple[str, ...]
    read_anew: bool  # format version 1 may have read the same file otherwise

    @cached_property
    def values(self) -> dict[str, Any]:
        """The features as arrays and Categoricals."""
        return {name: column.values for name, column in self.features.items()}


def build_table(cells: Cells, roles: Roles, use_up: bool = False) -> Table:
    """The labelled rows of `cells`, with each column typed once for all of them.

    With `use_up`, nothing else needs the cells, and they are freed along the way.
    """
    target, column_hashes = find_target(roles.target, cells.names), hashes_of_columns(cells)
    labels, remark = read_levels(cells, target, is_target=True)
    _refuse_repeated_header(cells, target, labels)
    source_rows = memory.kept(np.flatnonzero(labels.codes >= 0))
    notes = [*cells.notes, *([f"In the target, {remark}."] if remark else [])]
    aside = _describing_columns(cells, roles, target)
    names, left_out = {column.kind: name for name, column in aside.items()}, {}
    if len(source_rows) < len(labels):
        cases = rough_counts(cells, names["counts"]) if "counts" in names else 1
        left_out["without a label"] = int((cases * (labels.codes < 0)).sum())
        whole, cells = cells, cells.take(source_rows)
        if use_up:
            whole.table = whole.table.schema.empty_table()
    observations, has_say = read_observations(cells, names.get("counts"), names.get("weights"))
    labels = order_classes(labels[source_rows], target, roles.positive, observations)

    repeats, warnings = _repeats(cells, roles, target, labels.codes, aside)
    if repeats and repeats.column:
        aside[repeats.column] = Column(repeats.column, "identifier", GROUPS_ROWS)
    time = roles.time and find_columns([roles.time], cells.names, "split.time")[0]
    zeros = frozenset(find_columns(roles.zero_is_blank, cells.names, "dataset.zero_is_blank"))
    memory.release_unused()
    read_later = {time, *match_names(roles.subgroups, cells.names).values()}
    spare = set(cells.names) - read_later if use_up else set()
    typed, habits = _features(cells, roles, target, aside, time, zeros, spare)
    features = pd.DataFrame(typed.values, copy=False)

    observations = replace(observations, groups=repeats.groups if repeats else None)
    left_out["with a weight of 0"] = observations.take(~has_say).size
    kept, gaps = _complete(features, has_say) if roles.missing == "drop" else (has_say, [])
    left_out["with a missing value"] = observations.take(has_say & ~kept).size
    if not kept.all():
        features, cells = _features_in(features, kept), cells.take(np.flatnonzero(kept))
        source_rows, numbers = memory.kept(source_rows[kept]), observations.rows[: kept.sum()]
        observations = replace(observations.take(kept), rows=numbers)
        labels = order_classes(labels[kept], target, roles.positive, observations)
    if roles.group not in (None, "auto"):
        observations = replace(observations, groups=read_groups(cells, names["identifier"]))
    groups, times = observations.groups, read_times(cells, time) if time else None
    if times is not None and groups is not None:  # a group goes to the side of its first row
        times = pd.Series(times).groupby(groups).transform("min").to_numpy()

    left_out = {why: count for why, count in left_out.items() if count}
    notes += [f"Dropped {counted(count, 'row')} {why}." for why, count in left_out.items()]
    notes += [f"Values were missing in {listing(gaps, 6)}."] if gaps else []
    of_rows = [groups, times, observations.counts, observations.sample_weights]
    in_any_order = (in_sorted_order(features[name].array) for name in features)
    hashed = (
        ([labels, *in_any_order, *of_rows], b""),
        ([source_rows, labels.codes, *of_rows], "".join(column_hashes).encode()),
    )
    values_hash, rows_hash = in_threads(lambda parts: hash_of(*parts), hashed, len(labels))
    return Table(
        features=features,
        habits=habits,
        derived=typed.derived,
        texts=typed.texts,
        labels=labels.codes.astype(np.int16),
        classes=tuple(labels.categories),
        target=target,
        columns=typed.columns,
        identifiers=cells.table.select([c.name for c in typed.columns if c.kind == "identifier"]),
        source_rows=source_rows,
        positions=cells.positions,
        observations=observations,
        left_out=left_out,
        subgroups=read_subgroups(cells, roles.subgroups),
        groups_found=repeats is not None,
        times=times,
        references=_references(roles, cells.names, typed.values | {target: labels}),
        zero_is_missing=zeros,
        notes=(*notes, *([repeats.note] if repeats else [])),
        warnings=warnings,
        hash=values_hash,
        rows_hash=rows_hash,
        column_hashes=column_hashes,
        read_anew=bool(cells.notes or remark) or any(c.reason in READ_ANEW for c in typed.columns),
    )


def _describing_columns(cells: Cells, roles: Roles, target: str) -> dict[str, Column]:
    """Those that the user has named as saying what a row stands for."""
    wanted = {
        "dataset.counts": (roles.counts, Column("", "counts")),
        "dataset.weights": (roles.weights, Column("", "weights")),
        "split.group": (
            roles.group != "auto" and roles.group,
            Column("", "identifier", GROUPS_ROWS),
        ),
    }
    aside, owners = {}, {target: "dataset.target"}
    for setting, (typed, column) in wanted.items():
        for name in find_columns([typed] if typed else [], cells.names, setting):
            if owners.setdefault(name, setting) != setting:
                raise LogitlabError(f"{setting} and {owners[name]} both name {name!r}.")
            aside[name] = replace(column, name=name)
    return aside


def _repeats(
    cells: Cells, roles: Roles, target: str, labels: Ints, aside: dict[str, Column]
) -> tuple[Repeats | None, tuple[str, ...]]:
    """The groups that `split.group=auto` finds. Without groups, a warning if there might be."""
    asked = match_names([*roles.columns, *roles.categorical, *roles.numeric], cells.names)
    features = {*asked.values(), *aside}
    if roles.group == "auto":
        return find_repeats(cells, target, labels, features), ()
    if roles.group or not roles.needs_independence:
        return None, ()
    column = find_subjects(cells, target, labels, features)
    if column is None or may_be_a_measurement(cells, column):
        return None, ()
    warning = (
        f"Values of {column} repeat, and the rows are taken as independent. If it names a "
        f"subject, set {shlex.quote(f'split.group={column}')} for cluster-robust errors."
    )
    return None, (warning,)


def _features(
    cells: Cells,
    roles: Roles,
    target: str,
    aside: dict[str, Column],
    time: str | None,
    zeros: frozenset[str],
    spare: set[str],
) -> tuple[Enriched, dict[str, Habits]]:
    columns, values, habits = type_columns(cells, roles, target, aside, time, spare)
    for name in zeros.intersection(habits):
        values[name] = np.where(values[name] == 0, np.nan, values[name])
    typed = Enriched(columns, values, {}, frozenset())
    if roles.enriched:
        typed = enrich(cells, columns, values)
    if not typed.values:
        left_out = listing(f"{c.name} ({c.kind})" for c in typed.columns if c.kind != "target")
        could = not roles.enriched and any(c.kind in ("date", "text") for c in typed.columns)
        raise LogitlabError(
            f"No column is left to predict from. Left out: {left_out or 'none'}."
            + (" experiment=auto fits dates and text." if could else "")
        )
    made = (name for name in typed.derived if isinstance(typed.values[name], np.ndarray))
    return typed, habits | dict.fromkeys(made, Habits())


def _complete(features: pd.DataFrame, among: Mask) -> tuple[Mask, list[str]]:
    """The rows without a missing value, and the columns that cost the most rows."""
    complete, gaps = among.copy(), Counter[str]()
    for name, column in features.items():
        complete &= ~(missing := column.isna().to_numpy())
        gaps[name] = int((missing & among).sum())
    if not complete.any():
        raise LogitlabError("Every row has a missing value, so dataset.missing=drop leaves none.")
    return complete, [name for name, rows in gaps.most_common() if rows]


def _features_in(features: pd.DataFrame, rows: Mask) -> pd.DataFrame:
    def part(values: Any) -> Any:
        return kept_levels(values) if isinstance(values, pd.Categorical) else memory.kept(values)

    return pd.DataFrame(
        {n: part(column.values[rows]) for n, column in features.items()}, copy=False
    )


def _refuse_repeated_header(cells: Cells, target: str, labels: pd.Categorical) -> None:
    for row in np.flatnonzero(labels == target)[:1].tolist():
        if [column[row].as_py() for column in cells.table.columns] == cells.names:
            raise LogitlabError(f"{cells.place(row, target)} repeats the header. Delete that line.")


def _references(roles: Roles, names: Sequence[str], values: dict[str, Any]) -> dict[str, str]:
    """Each column's reference level, as the table spells it."""
    references = {}
    referenced = find_columns(list(roles.reference), names, "dataset.reference")
    for name, level in zip(referenced, roles.reference.values()):
        if not isinstance(values.get(name), pd.Categorical):
            raise LogitlabError(f"dataset.reference: add {name!r} to dataset.categorical first.")
        levels = list(values[name].categories)
        references[name] = levels[find_level(level, levels, f"dataset.reference.{name}")]
    return references
