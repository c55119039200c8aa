"""A labelled table with typed columns, ready to split."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..base.arrays import Floats, Ints
from ..base.batching import thinned
from ..base.errors import LogitlabError
from ..base.wording import counted, listing
from .cells import Cells, as_text, find_columns, match_names
from .classes import order_classes
from .columns import ORDERS_ROWS, READ_ANEW, Column, Kind
from .dates import read_times
from .derived import Derived
from .enriching import Enriched, enrich
from .kinds import Values, read_column
from .labels import find_level, level_key, natural_order, read_levels
from .numbers import Habits, Numbers
from .repeats import find_repeats

_HASHED_ROWS = 200


@dataclass(frozen=True)
class Roles:
    """The user's word on what the columns are for, under the names of the settings."""

    target: str | None
    positive: str | None
    columns: tuple[str, ...]
    drop: tuple[str, ...]
    categorical: tuple[str, ...]
    numeric: tuple[str, ...]
    identifiers: tuple[str, ...]
    reference: dict[str, str]
    missing: str
    zero_is_blank: tuple[str, ...]
    group: str | None  # or auto
    time: str | None
    enriched: bool  # dates, texts and multi-select answers are fitted too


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
    groups: Ints | None
    groups_found: bool  # and not named by the user
    times: Floats | None
    references: dict[str, str]
    zero_is_missing: frozenset[str]
    notes: tuple[str, ...]
    hash: str  # of the values that are used, so equal for every spelling of a file
    rows_hash: str  # equal for tables of the same rows, whichever columns they use
    column_hashes: tuple[str, ...]
    read_anew: bool  # format version 1 may have read the same file otherwise

    @cached_property
    def values(self) -> dict[str, Any]:
        """The features as arrays and Categoricals."""
        return {name: column.values for name, column in self.features.items()}


def find_target(typed: str | None, names: Sequence[str], setting: str = "dataset.target") -> str:
    if typed is None:
        raise LogitlabError(
            f"Name the column to predict with {setting}=, one of: {listing(names, 30)}."
        )
    if typed in ("first", "last") and typed not in names and names:
        return names[0 if typed == "first" else -1]
    return find_columns([typed], names, setting)[0]


def build_table(cells: Cells, roles: Roles) -> Table:
    """The labelled rows of `cells`, with each column typed once for all of them."""
    target, column_hashes = find_target(roles.target, cells.names), _column_hashes(cells)
    labels, remark = read_levels(cells, target, is_target=True)
    _refuse_repeated_header(cells, target, labels)
    source_rows = np.flatnonzero(labels.codes >= 0)
    notes = [*cells.notes, *([f"In the target, {remark}."] if remark else [])]
    if unlabelled := len(labels) - len(source_rows):
        notes.append(f"Dropped {counted(unlabelled, 'row')} without a label.")
        cells = cells.keep(labels.codes >= 0)
    labels = order_classes(labels[source_rows], target, roles.positive)

    group, repeats = None, None
    if roles.group == "auto":
        asked = match_names([*roles.columns, *roles.categorical, *roles.numeric], cells.names)
        if repeats := find_repeats(cells, target, labels.codes, set(asked.values())):
            group, notes = repeats.column, [*notes, repeats.note]
    elif roles.group:
        (group,) = find_columns([roles.group], cells.names, "split.group")
    time = roles.time and find_columns([roles.time], cells.names, "split.time")[0]
    columns, values, habits = type_columns(cells, roles, target, group, time)
    zeros = frozenset(find_columns(roles.zero_is_blank, cells.names, "dataset.zero_is_blank"))
    for name in zeros.intersection(habits):
        values[name] = np.where(values[name] == 0, np.nan, values[name])
    extra = Enriched(columns, values, {}, frozenset())
    if roles.enriched:
        extra = enrich(cells, columns, values)
    columns, values = extra.columns, extra.values
    habits |= {name: Habits() for name in extra.derived if isinstance(values[name], np.ndarray)}
    if not values:
        left_out = listing(f"{c.name} ({c.kind})" for c in columns if c.kind != "target")
        could = not roles.enriched and any(c.kind in ("date", "text") for c in columns)
        raise LogitlabError(
            f"No column is left to predict from. Left out: {left_out or 'none'}."
            + (" experiment=auto fits dates and text." if could else "")
        )
    features = pd.DataFrame(values, copy=False)

    groups = repeats.groups if repeats else None
    if roles.missing == "drop" and not (complete := features.notna().all(axis=1).to_numpy()).all():
        if not complete.any():
            raise LogitlabError(
                "Every row has a missing value, so dataset.missing=drop leaves none."
            )
        notes.append(f"Dropped {counted(int((~complete).sum()), 'row')} with a missing value.")
        features, cells = features[complete].reset_index(drop=True), cells.keep(complete)
        labels = order_classes(labels[complete], target, roles.positive)
        source_rows, groups = source_rows[complete], None if groups is None else groups[complete]
    if group and not repeats:
        groups = _read_groups(cells, group)
    times = read_times(cells, time) if time else None
    if times is not None and groups is not None:  # a group goes to the side of its first row
        times = pd.Series(times).groupby(groups).transform("min").to_numpy()

    in_any_order = (_sorted(features[name].array) for name in features)
    return Table(
        features=features,
        habits=habits,
        derived=extra.derived,
        texts=extra.texts,
        labels=labels.codes.astype(np.int16),
        classes=tuple(labels.categories),
        target=target,
        columns=columns,
        identifiers=cells.table.select([c.name for c in columns if c.kind == "identifier"]),
        source_rows=source_rows,
        positions=cells.positions,
        groups=groups,
        groups_found=repeats is not None,
        times=times,
        references=_references(roles, cells.names, values | {target: labels}),
        zero_is_missing=zeros,
        notes=tuple(notes),
        hash=_hash([labels, *in_any_order, groups, times]),
        rows_hash=_hash(
            [source_rows, labels.codes, groups, times], "".join(column_hashes).encode()
        ),
        column_hashes=column_hashes,
        read_anew=bool(cells.notes or remark) or any(c.reason in READ_ANEW for c in columns),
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


def type_columns(
    cells: Cells, roles: Roles, target: str | None, group: str | None, time: str | None
) -> tuple[tuple[Column, ...], dict[str, Any], dict[str, Habits]]:
    """The decision about each column, and the values and habits of those in the fit."""

    def named(key: str) -> list[str]:
        names = find_columns(getattr(roles, key), cells.names, f"dataset.{key}")
        if target in names and key in ("columns", "drop", "numeric", "identifiers"):
            raise LogitlabError(f"dataset.{key} holds the target, {target!r}. Take it out.")
        return names

    forced: dict[str, Kind] = dict.fromkeys(named("numeric"), "number")
    forced |= dict.fromkeys(named("categorical"), "category")
    forced |= dict.fromkeys(named("identifiers"), "identifier")
    chosen, dropped = set(named("columns")), set(named("drop"))

    def read(name: str) -> tuple[Column, Values]:
        if name == target:
            return Column(name, "target"), None
        if name == group:
            return Column(name, "identifier", "groups the rows"), None
        if name == time and name not in chosen:
            is_wanted = roles.enriched and not chosen and name not in dropped
            if is_wanted and read_column(cells, name, None)[0].kind == "date":
                return Column(name, "date"), None
            return Column(name, "date", ORDERS_ROWS), None
        if forced.get(name) != "identifier" and (
            name in dropped or (chosen and name not in chosen)
        ):
            return Column(name, "unused", "as configured"), None
        column, values = read_column(cells, name, forced.get(name))
        unfitted = ("identifier",) if roles.enriched else ("identifier", "text", "date")
        if name in chosen and column.kind in unfitted and name not in forced:
            raise LogitlabError(
                f"dataset.columns names {name!r}, which would be left out ({column.reason}). "
                "Add it to dataset.numeric or dataset.categorical to use it"
                + ("." if column.kind == "identifier" else ", or choose features=auto.")
            )
        return column, values

    with ThreadPoolExecutor(pa.cpu_count() if cells.table.num_rows > 50_000 else 1) as pool:
        typed = list(pool.map(read, cells.names))
    used = {column.name: read for column, read in typed if read is not None}
    habits = {name: read.habits for name, read in used.items() if isinstance(read, Numbers)}
    values = {
        name: read.values if isinstance(read, Numbers) else read for name, read in used.items()
    }
    return tuple(column for column, _ in typed), values, habits


def _read_groups(cells: Cells, name: str) -> Ints:
    groups = read_levels(cells, name)[0].codes
    if (groups < 0).any():
        place = cells.place(int(groups.argmin()), name)
        raise LogitlabError(f"{place} is blank, and split.group needs a value in every row.")
    return groups


def _column_hashes(cells: Cells) -> tuple[str, ...]:
    """Of every column, so only of a sample of the rows: these tell sources apart."""
    count = cells.table.num_rows
    sample = cells.table.take(np.arange(count)[thinned(count, _HASHED_ROWS)])
    columns = (c.cast(pa.int64()) if pa.types.is_timestamp(c.type) else c for c in sample.columns)
    texts = (repr(as_text(column).to_pylist()).encode() for column in columns)
    return tuple(hashlib.sha256(text).hexdigest()[:8] for text in texts)


def _sorted(column: Any) -> Any:
    """A file's own order of its levels is no part of its values."""
    if not isinstance(column, pd.Categorical) or not column.ordered:
        return column
    return column.reorder_categories(
        sorted(column.categories, key=lambda t: natural_order(level_key(t)))
    )


def _hash(columns: Sequence[object], start: bytes = b"") -> str:
    digest = hashlib.sha256(start)
    for column in columns:
        if isinstance(column, pd.Categorical):
            digest.update(repr([level_key(level) for level in column.categories]).encode())
            digest.update(column.codes.astype("<i4"))
        elif column is not None:
            numbers = np.asarray(column, "<f8")
            digest.update(np.where(np.isnan(numbers), np.inf, numbers + 0.0).data)
    return digest.hexdigest()
