"""What preparing a table has found, for the user to read."""

import hashlib
import itertools
from collections.abc import Iterator

import numpy as np

from ..base.batching import grouped
from ..base.observations import Observations
from ..base.threads import in_threads
from ..base.wording import listing
from ..model.encoder import Encoder
from ..tables.columns import Column
from ..tables.derived import sources_of
from ..tables.leaks import leak_sentence, likely_leaks
from ..tables.table import Table
from .facts import Facts
from .splits import Partition, absent_classes

_MOST_REPEATED = 20_000


def facts_of(table: Table, partition: Partition, encoder: Encoder) -> Facts:
    held_out = {"validation": partition.val, "test": partition.test}
    test, treatments = partition.test, tuple(_treatments(table, encoder))
    tested = np.concatenate([table.labels, table.source_rows[test.rows]]).astype("<i4")
    amounts = [a.tobytes() for a in (test.counts, test.sample_weights) if a is not None]
    return Facts(
        target=table.target,
        classes=table.classes,
        class_rows=tuple(table.observations.count(table.labels).tolist()),
        split_rows={"training": partition.train.size} | {k: v.size for k, v in held_out.items()},
        columns=tuple(_columns(table, encoder)),
        notes=(*table.notes, *treatments),
        warnings=(*table.warnings, *_warnings(table, partition.train, held_out)),
        left_out=table.left_out,
        treatments=treatments,
        data_hash=table.hash,
        column_hashes=table.column_hashes,
        test_hash=hashlib.sha256(b"".join([tested.tobytes(), *amounts])).hexdigest(),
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


def _treatments(table: Table, encoder: Encoder) -> Iterator[str]:
    columns = table.values
    rows, inputs = len(table.labels), encoder.inputs
    by_term = in_threads(lambda term: term.remarks(columns), encoder.terms, rows)
    remarks = [remark for own in by_term for remark in own]
    has_gaps = in_threads(lambda term: term.is_missing(columns).any(), inputs.values(), rows)
    filled = itertools.compress(inputs.values(), has_gaps)
    for alike in grouped(filled, lambda term: term.filling):
        names = listing((term.column for term in alike), 6)
        yield f"Filled missing values with {alike[0].filling} in {names}."
    for same in grouped(remarks, lambda remark: remark[0]):
        yield same[0][0].format(listing((detail for _, detail in same), 6, 90))


def filled_share(table: Table, encoder: Encoder, some: Observations) -> float:
    """Of these rows, those with a value that had to be made up."""
    return float(some.mean(~encoder.is_complete(table.values)[some.rows]))


def _warnings(
    table: Table, train: Observations, held_out: dict[str, Observations]
) -> Iterator[str]:
    if leaks := likely_leaks(table.features, table.labels, train.repeated(_MOST_REPEATED)):
        yield (
            f"{leak_sentence(leaks, table.target)} "
            "If it is not known at prediction time, put it in dataset.drop."
        )
    for name, some in held_out.items():
        if len(some) and (absent := absent_classes(table, some.rows)):
            yield (
                f"No {name} row has the class {listing(absent)}, so its recall and AUC are "
                "undefined there; averages are over the other classes."
            )
