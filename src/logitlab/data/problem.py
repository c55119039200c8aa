"""A table split and encoded: all that training and evaluation need, in one picklable value."""

import hashlib
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from .. import limits
from ..config.schema import Config
from ..errors import LogitlabError, counted, listing
from ..evaluation.results import Facts
from ..predictor import with_carried
from ..scoring.encoder import Design, Encoder, Floats, Ints
from ..scoring.model import Column
from ..tables.leaks import likely_leaks
from ..tables.table import Table
from .balance import class_weights, resample
from .encoding import fit_encoder


@dataclass(frozen=True)
class Part:
    design: Design
    labels: Ints
    rows: Ints  # positions in the table
    weights: Floats | None = None

    def __len__(self) -> int:
        return len(self.labels)


@dataclass(frozen=True)
class Fold:
    """One fit's rows, encoded by rules that saw only its training rows."""

    classes: tuple[str, ...]
    encoder: Encoder
    train: Part
    fitted: Part  # the training rows after balancing
    val: Part | None
    # What one trial works out for all the others in its process.
    tensors: dict[Any, Any] = field(default_factory=dict)
    shared: dict[Any, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Problem:
    facts: Facts
    final: Fold
    folds: tuple[Fold, ...]
    test: Part | None
    test_groups: Ints | None
    reference_class: int
    identifiers: pa.Table | None  # of all rows, if predictions are to be written


def prepare(table: Table, config: Config) -> Problem:
    from .splits import absent_classes, split_rows  # scikit-learn is slow to import

    partition = split_rows(table, config.split)
    final = _fold(table, config, partition.train, partition.val)
    limits.check_memory(80 * final.encoder.width * len(table.classes), "The model")
    folds = tuple(_fold(table, config, train, held) for train, held in partition.folds)
    held_out = {"validation": partition.val, "test": partition.test}

    warnings = []
    if leaks := likely_leaks(table.features, table.labels, partition.train):
        warnings.append(
            f"Likely leak: {listing(leaks)} alone predicts {table.target} almost perfectly. "
            "If it is not known at prediction time, put it in dataset.drop."
        )
    for name, rows in held_out.items():
        if len(rows) and (absent := absent_classes(table, rows)):
            warnings.append(
                f"No {name} row has the class {listing(absent)}, so its recall and AUC are "
                "undefined there; averages are over the other classes."
            )
    notes = list(table.notes)
    if pooled := [f"{c.name} ({len(c.pooled)})" for c in final.encoder.categories if c.pooled]:
        notes.append(f"Pooled the rare levels of {listing(pooled)}.")
    if blanks := table.features.columns[table.features.isna().any()].tolist():
        notes.append(f"Filled blanks in {counted(len(blanks), 'column')}: {listing(blanks, 6)}.")

    facts = Facts(
        target=table.target,
        classes=table.classes,
        class_rows=tuple(np.bincount(table.labels).tolist()),
        split_rows={"training": len(partition.train)} | {k: len(v) for k, v in held_out.items()},
        columns=tuple(
            Column(column.name, "constant", "one value in the training rows, after pooling")
            if column.name in table.features and column.name not in final.encoder.inputs
            else column
            for column in table.columns
        ),
        notes=tuple(notes),
        warnings=tuple(warnings),
        data_hash=table.hash,
        test_hash=hashlib.sha256(
            np.concatenate([table.labels, table.source_rows[partition.test]]).astype("<i4").data
        ).hexdigest(),
    )
    reference = table.references.get(table.target, table.classes[0])
    if len(table.classes) == 2 and reference != table.classes[0]:
        raise LogitlabError(f"{reference!r} is the event. Set dataset.positive to the other class.")
    groups = None if table.groups is None else table.groups[partition.test]
    test = _part(table, final.encoder, partition.test) if len(partition.test) else None
    identifiers = None
    if config.predictions:
        carried = {name: table.identifiers[name] for name in table.identifiers.column_names}
        identifiers = with_carried(carried, {"row": table.source_rows + 1})
    return Problem(facts, final, folds, test, groups, table.classes.index(reference), identifiers)


def check_model(config: Config, table: Table) -> None:
    """Refuse what only works with two classes."""
    count = len(table.classes)
    if count > 2 and config.model.kind == "binary":
        raise LogitlabError(
            f"model=binary needs two classes, and {table.target} has {count}. "
            "Choose model=multinomial or model=auto."
        )
    if count > 2 and config.threshold is not None:
        raise LogitlabError(
            f"threshold needs two classes, and {table.target} has {count}. "
            "To favour rare classes, set balance=weights."
        )


def _part(table: Table, encoder: Encoder, rows: Ints) -> Part:
    return Part(encoder.encode(table.features.take(rows)), table.labels[rows], rows)


def _fold(table: Table, config: Config, train_rows: Ints, val_rows: Ints) -> Fold:
    encoder = fit_encoder(table, train_rows, config)
    fitted = train = _part(table, encoder, train_rows)
    val = _part(table, encoder, val_rows) if len(val_rows) else None
    if config.balance == "weights":
        fitted = replace(train, weights=class_weights(train.labels))
    elif config.balance != "none":
        picked = resample(train.labels, config.balance, config.seed)
        limits.check_memory(train.design.dense[0].nbytes * len(picked), f"balance={config.balance}")
        fitted = Part(train.design.take(picked), train.labels[picked], train.rows[picked])
    if val and config.balance != "none":  # so that the two loss curves measure the same thing
        val = replace(val, weights=class_weights(val.labels))
    return Fold(table.classes, encoder, train, fitted, val)
