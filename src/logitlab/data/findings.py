"""What preparing a table has found, for the user to read."""

import hashlib
from collections.abc import Iterator

import numpy as np

from ..base.arrays import Ints
from ..base.batching import grouped
from ..base.wording import counted, listing
from ..model.encoder import Encoder
from ..tables.columns import Column
from ..tables.derived import sources_of
from ..tables.leaks import likely_leaks
from ..tables.table import Table
from .facts import Facts
from .splits import Partition, absent_classes


def facts_of(table: Table, partition: Partition, encoder: Encoder) -> Facts:
    held_out = {"validation": partition.val, "test": partition.test}
    tested = np.concatenate([table.labels, table.source_rows[partition.test]])
    return Facts(
        target=table.target,
        classes=table.classes,
        class_rows=tuple(np.bincount(table.labels).tolist()),
        split_rows={"training": len(partition.train)} | {k: len(v) for k, v in held_out.items()},
        columns=tuple(_columns(table, encoder)),
        notes=(*table.notes, *_notes(table, encoder)),
        warnings=tuple(_warnings(table, partition.train, held_out)),
        data_hash=table.hash,
        column_hashes=table.column_hashes,
        test_hash=hashlib.sha256(tested.astype("<i4").data).hexdigest(),
    )


def _columns(table: Table, encoder: Encoder) -> Iterator[Column]:
    """A column that the table offered and that no term reads is left out after all."""
    read = sources_of(encoder.inputs, table.derived)
    unread = set(sources_of(table.values, table.derived)).difference(read)
    for column in table.columns:
        if column.name not in unread:
            yield column
        elif column.kind == "date":
            yield Column(column.name, "date", "no effect was found")
        elif column.kind == "text":
            yield Column(column.name, "text", "its words are all rare")
        else:
            yield Column(column.name, "constant", "one value in the training rows, after pooling")


def _notes(table: Table, encoder: Encoder) -> Iterator[str]:
    columns = table.values
    remarks = [remark for term in encoder.terms for remark in term.remarks(columns)]
    if filled := [name for name, term in encoder.inputs.items() if term.is_missing(columns).any()]:
        yield f"Filled missing values in {counted(len(filled), 'column')}: {listing(filled, 6)}."
    for same in grouped(remarks, lambda remark: remark[0]):
        yield same[0][0].format(listing((detail for _, detail in same), 6, 90))


def filled_share(table: Table, encoder: Encoder, rows: Ints) -> float:
    """Of these rows, those with a value that had to be made up."""
    columns, filled = table.values, np.zeros(len(table.labels), bool)
    for term in encoder.inputs.values():
        filled |= term.is_missing(columns)
    return float(filled[rows].mean())


def _warnings(table: Table, train: Ints, held_out: dict[str, Ints]) -> Iterator[str]:
    if leaks := likely_leaks(table.features, table.labels, train):
        yield (
            f"Likely leak: {listing(leaks)} alone predicts {table.target} almost perfectly. "
            "If it is not known at prediction time, put it in dataset.drop."
        )
    for name, rows in held_out.items():
        if len(rows) and (absent := absent_classes(table, rows)):
            yield (
                f"No {name} row has the class {listing(absent)}, so its recall and AUC are "
                "undefined there; averages are over the other classes."
            )
