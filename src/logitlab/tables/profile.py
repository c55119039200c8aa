"""A first look at a table: what each column holds, and what could mislead a model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..base.arrays import Ints
from ..base.observations import Observations
from ..base.threads import by_column
from ..base.wording import counted, listing
from .association import cramers_v
from .cells import Cells, as_text
from .columns import Column
from .leaks import leak_sentence, likely_leaks
from .roles import Roles, type_columns
from .table import Table, build_table

_CORRELATED = 0.99
_SAMPLE_CELLS = 5_000_000


@dataclass(frozen=True)
class Described:
    name: str
    kind: str
    missing: int
    contents: str


@dataclass(frozen=True)
class Profile:
    features: pd.DataFrame
    labels: Ints
    classes: tuple[str, ...]  # one nameless class, without a target
    observations: Observations
    target: str | None
    heading: list[str]
    strengths: dict[str, float]  # of the features, by Cramér's V; the strongest first
    columns: list[Described]  # in that order, and then the others
    findings: list[str]


def profile_of(cells: Cells, roles: Roles) -> Profile:
    rows = cells.table.num_rows
    heading = [f"{counted(rows, 'row')} and {counted(len(cells.names), 'column')}."]
    findings, strengths = [], {}
    classes: tuple[str, ...]
    if roles.target is None:
        columns, values, _ = type_columns(cells, roles, None, {}, None)
        features = pd.DataFrame(values, index=range(rows), copy=False)
        labels, classes, target = np.zeros(rows, int), ("",), None
        some = Observations(np.arange(rows))
        heading += cells.notes
    else:
        table = build_table(cells, roles)
        columns, features, some = table.columns, table.features, table.observations
        labels, classes, target = table.labels, table.classes, table.target
        sizes = (
            f"{name} ({counted(size, 'row')}, {size / some.size:.1%})"
            for name, size in zip(classes, some.count(labels))
        )
        heading += [*table.notes, f"Classes of {target}: {listing(sizes, 10, 90)}."]
        if leaks := likely_leaks(features, labels, np.arange(len(labels))):
            findings.append(leak_sentence(leaks, target))
        strengths = _strengths(table)
    if features.shape[1]:
        of_features = pd.util.hash_pandas_object(features, index=False).to_numpy()
        hashes = of_features + labels.astype(np.uint64)
        if repeats := len(hashes) - len(pd.unique(hashes)):
            findings.append(f"Duplicate rows, in the columns that a model would use: {repeats:,}.")
        if twins := _near_duplicates(features):
            findings.append(f"Near-duplicate columns: {listing(twins, 12, 120)}.")
    in_order = sorted(columns, key=lambda column: -strengths.get(column.name, -1))
    described = [_describe(column, features, cells) for column in in_order]
    return Profile(features, labels, classes, some, target, heading, strengths, described, findings)


def _strengths(table: Table) -> dict[str, float]:
    def strength(values: Any) -> float:
        return cramers_v(values, table.labels, table.observations)

    found = by_column(strength, table.values.values(), len(table.labels), row_bytes=40)
    return dict(sorted(zip(table.values, found), key=lambda pair: -pair[1]))


def _describe(column: Column, features: pd.DataFrame, cells: Cells) -> Described:
    if column.name not in features:
        blanks = as_text(cells.table[column.name]).null_count
        contents = f"left out: {column.reason}" if column.reason else ""
    elif isinstance(values := features[column.name].array, pd.Categorical):
        blanks, *counts = np.bincount(values.codes + 1, minlength=len(values.categories) + 1)
        commonest = values.categories[np.argsort(-np.array(counts), kind="stable")]
        contents = f"{counted(len(commonest), 'level')}: {listing(commonest, 4, 24)}"
    else:
        numbers = features[column.name].to_numpy()
        present = numbers[~np.isnan(numbers)]
        blanks = len(numbers) - len(present)
        contents = "no value"  # in the rows that are kept
        if len(present):
            low, median, high = (
                f"{value:,.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:.6g}"
                for value in np.quantile(present, [0, 0.5, 1])
            )
            contents = f"{low} to {high}, median {median}"
    return Described(column.name, column.kind, int(blanks), contents)


def _near_duplicates(features: pd.DataFrame) -> list[str]:
    sample = features.iloc[:: 1 + features.size // _SAMPLE_CELLS]
    numbers = sample.select_dtypes("number")
    values = numbers.to_numpy()
    centred = np.nan_to_num(
        values - np.nansum(values, axis=0) / np.isfinite(values).sum(axis=0).clip(1)
    )
    unit = (centred / np.linalg.norm(centred, axis=0).clip(1e-300)).astype(np.float32)
    pairs = []
    for start in range(0, unit.shape[1], 1_000):
        correlations = unit[:, start : start + 1_000].T @ unit
        for a, b in np.argwhere(np.triu(np.abs(correlations) >= _CORRELATED, start + 1))[:1_000]:
            first, second = numbers.columns[[start + a, b]]
            pairs.append(f"{first} and {second} (r = {correlations[a, b]:.3f})")
    first_with: dict[bytes, str] = {}
    for name, column in sample.select_dtypes("category").items():
        groups = pd.factorize(column.array.codes)[0].tobytes()
        if (twin := first_with.setdefault(groups, name)) != name:
            pairs.append(f"{twin} and {name} (the same groups)")
    return pairs
