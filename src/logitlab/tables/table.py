"""A labelled table with typed columns, ready to split."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..base.arrays import Floats, Ints
from ..base.batching import thinned
from ..base.errors import LogitlabError
from ..base.wording import counted, listing
from .cells import Cells, as_text, find_columns
from .columns import Column, Kind
from .dates import read_times
from .kinds import Values, read_column
from .labels import find_level, level_key, order_classes, read_levels, read_levels_and_merges

_HASHED_CELLS = 50_000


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
    day_first: bool | None
    group: str | None
    time: str | None


@dataclass(frozen=True)
class Table:
    features: pd.DataFrame  # float64 and categorical columns
    labels: Ints
    classes: tuple[str, ...]
    target: str
    columns: tuple[Column, ...]  # the decision about every column of the source
    identifiers: pa.Table
    source_rows: Ints  # each row's position among the source's rows
    groups: Ints | None
    times: Floats | None
    references: dict[str, str]
    zero_is_missing: frozenset[str]
    notes: tuple[str, ...]
    hash: str  # of the values that are used, so equal for every spelling of a file
    rows_hash: str  # equal for tables of the same rows, whichever columns they use

    @property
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
    target = find_target(roles.target, cells.names)
    group = roles.group and find_columns([roles.group], cells.names, "split.group")[0]
    time = roles.time and find_columns([roles.time], cells.names, "split.time")[0]
    source_hash = _sample_hash(cells)
    labels, merged = read_levels_and_merges(cells, target)
    source_rows = np.flatnonzero(labels.codes >= 0)
    notes = list(cells.notes)
    if merged:
        notes.append(f"In the target, merged {listing(merged, 4)}.")
    if unlabelled := len(labels) - len(source_rows):
        notes.append(f"Dropped {counted(unlabelled, 'row')} without a label.")
        cells = cells.keep(labels.codes >= 0)
    labels = order_classes(labels[source_rows], target, roles.positive)

    columns, values = type_columns(cells, roles, target, group, time)
    zeros = frozenset(find_columns(roles.zero_is_blank, cells.names, "dataset.zero_is_blank"))
    for name in zeros.intersection(values):
        if isinstance(numbers := values[name], np.ndarray):
            values[name] = np.where(numbers == 0, np.nan, numbers)
    if not values:
        left_out = listing(f"{c.name} ({c.kind})" for c in columns if c.kind != "target")
        raise LogitlabError(f"No column is left to predict from. Left out: {left_out or 'none'}.")
    features = pd.DataFrame(values, copy=False)

    if roles.missing == "drop" and not (complete := features.notna().all(axis=1).to_numpy()).all():
        if not complete.any():
            raise LogitlabError(
                "Every row has a missing value, so dataset.missing=drop leaves none."
            )
        notes.append(f"Dropped {counted(int((~complete).sum()), 'row')} with a missing value.")
        features, cells = features[complete].reset_index(drop=True), cells.keep(complete)
        labels, source_rows = (
            order_classes(labels[complete], target, roles.positive),
            source_rows[complete],
        )

    groups = _read_groups(cells, group) if group else None
    times = read_times(cells, time, roles.day_first) if time else None
    referenced = find_columns(list(roles.reference), cells.names, "dataset.reference")
    references = dict(zip(referenced, roles.reference.values()))
    for name, level in references.items():
        levels = labels if name == target else values.get(name)
        if not isinstance(levels, pd.Categorical):
            raise LogitlabError(f"dataset.reference: add {name!r} to dataset.categorical first.")
        references[name] = levels.categories[
            find_level(level, list(levels.categories), f"dataset.reference.{name}")
        ]
    return Table(
        features=features,
        labels=labels.codes.astype(np.int16),
        classes=tuple(labels.categories),
        target=target,
        columns=columns,
        identifiers=cells.table.select([c.name for c in columns if c.kind == "identifier"]),
        source_rows=source_rows,
        groups=groups,
        times=times,
        references=references,
        zero_is_missing=zeros,
        notes=tuple(notes),
        hash=_hash([labels, *(features[name].array for name in features), groups, times]),
        rows_hash=_hash([source_rows, labels.codes, groups, times], source_hash),
    )


def type_columns(
    cells: Cells, roles: Roles, target: str | None, group: str | None, time: str | None
) -> tuple[tuple[Column, ...], dict[str, Values]]:
    """The decision about each column, and the values of those that enter the fit."""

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
            return Column(name, "date", "orders the rows"), None
        if forced.get(name) != "identifier" and (
            name in dropped or (chosen and name not in chosen)
        ):
            return Column(name, "unused", "as configured"), None
        column, values = read_column(cells, name, forced.get(name))
        if name in chosen and column.kind in ("identifier", "text", "date") and name not in forced:
            raise LogitlabError(
                f"dataset.columns names {name!r}, which would be left out ({column.reason}). "
                "Add it to dataset.numeric or dataset.categorical to use it."
            )
        return column, values

    with ThreadPoolExecutor(pa.cpu_count() if cells.table.num_rows > 50_000 else 1) as pool:
        typed = list(pool.map(read, cells.names))
    values = {column.name: values for column, values in typed if values is not None}
    return tuple(column for column, _ in typed), values


def _read_groups(cells: Cells, name: str) -> Ints:
    groups = read_levels(cells, name).codes
    if (groups < 0).any():
        place = cells.place(int(groups.argmin()), name)
        raise LogitlabError(f"{place} is blank, and split.group needs a value in every row.")
    return groups


def _sample_hash(cells: Cells) -> bytes:
    """Of every column, so only a sample of the rows: it tells sources apart."""
    count = cells.table.num_rows
    rows = np.arange(count)[thinned(count, max(20, _HASHED_CELLS // len(cells.names)))]
    texts = [
        as_text(
            column.cast(pa.int64()) if pa.types.is_timestamp(column.type) else column
        ).to_pylist()
        for column in cells.table.take(rows).columns
    ]
    return hashlib.sha256(repr(texts).encode()).digest()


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
