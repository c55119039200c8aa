"""A first look at a table: what each column holds, and what could mislead a model."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..base.arrays import Ints
from ..base.wording import counted, listing
from .cells import Cells, as_text
from .columns import Column
from .leaks import likely_leaks
from .roles import Roles, type_columns
from .table import build_table

_CORRELATED = 0.99
_SAMPLE_CELLS = 5_000_000


@dataclass(frozen=True)
class Profile:
    features: pd.DataFrame
    labels: Ints
    classes: tuple[str, ...]  # one nameless class, without a target
    heading: list[str]
    columns: list[tuple[str, str, str, str]]  # name, type, blanks, contents
    findings: list[str]


def profile_of(cells: Cells, roles: Roles) -> Profile:
    rows = cells.table.num_rows
    heading = [f"{counted(rows, 'row')} and {counted(len(cells.names), 'column')}."]
    findings = []
    classes: tuple[str, ...]
    if roles.target is None:
        columns, values, _ = type_columns(cells, roles, None, {}, None)
        features = pd.DataFrame(values, index=range(rows), copy=False)
        labels, classes = np.zeros(rows, int), ("",)
        heading += cells.notes
    else:
        table = build_table(cells, roles)
        columns, features, labels, classes = (
            table.columns,
            table.features,
            table.labels,
            table.classes,
        )
        sizes = (
            f"{name} {size:,} ({size / len(labels):.1%})"
            for name, size in zip(classes, np.bincount(labels))
        )
        heading += [*table.notes, f"Classes of {table.target}: {listing(sizes, 30, 90)}."]
        if leaks := likely_leaks(features, labels, np.arange(len(labels))):
            findings.append(
                f"Likely leak: {listing(leaks)} alone predicts {table.target} almost perfectly."
            )
    if features.shape[1]:
        hashes = pd.util.hash_pandas_object(features, index=False).to_numpy() + labels.astype(
            np.uint64
        )
        if repeats := len(hashes) - len(pd.unique(hashes)):
            findings.append(f"Duplicate rows, in the columns that a model would use: {repeats:,}.")
        if twins := _near_duplicates(features):
            findings.append(f"Near-duplicate columns: {listing(twins, 12, 120)}.")
    described = [_describe(column, features, cells) for column in columns]
    return Profile(features, labels, classes, heading, described, findings)


def _describe(column: Column, features: pd.DataFrame, cells: Cells) -> tuple[str, str, str, str]:
    if column.name not in features:
        blanks = as_text(cells.table[column.name]).null_count
        contents = "" if column.kind == "target" else f"left out: {column.reason}"
    elif isinstance(values := features[column.name].array, pd.Categorical):
        blanks, *counts = np.bincount(values.codes + 1, minlength=len(values.categories) + 1)
        commonest = values.categories[np.argsort(-np.array(counts), kind="stable")]
        contents = f"{counted(len(commonest), 'level')}: {listing(commonest, 4, 20)}"
    else:
        numbers = features[column.name].to_numpy()
        present = numbers[~np.isnan(numbers)]
        blanks = len(numbers) - len(present)
        contents = f"{present.min():.6g} to {present.max():.6g}, median {np.median(present):.6g}"
    return column.name, column.kind, f"{blanks:,}" if blanks else "", contents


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
            pairs.append(
                f"{numbers.columns[start + a]} and {numbers.columns[b]} (r = "
                f"{correlations[a, b]:.3f})"
            )
    first_with: dict[bytes, str] = {}
    for name, column in sample.select_dtypes("category").items():
        if (
            twin := first_with.setdefault(pd.factorize(column.array.codes)[0].tobytes(), name)
        ) != name:
            pairs.append(f"{twin} and {name} (the same groups)")
    return pairs
