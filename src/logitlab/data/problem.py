"""A table split and encoded: all that training and evaluation need, in one picklable value."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from ..base import limits, memory
from ..base.arrays import Floats, Ints
from ..base.batching import thinned
from ..base.errors import LogitlabError
from ..base.observations import Observations
from ..base.types import Columns
from ..base.wording import listing
from ..config.schema import Config
from ..model.design import Design
from ..model.encoder import Encoder
from ..model.fitted import TrainingRows
from ..model.outputs import with_carried
from ..model.terms.term import ByColumn
from ..tables.derived import Derived
from ..tables.table import Table
from .distributions import training_rows
from .draws import bootstrap_draw
from .facts import Facts
from .findings import facts_of, filled_share
from .splits import absent_classes, folds_of, split_rows
from .terms import check_curves, fit_terms

_DRAWN_POINTS = 400
_PROBED_CELLS, _FOR_A_STUDY, _FEWEST_PROBES = 200_000, 25, 200


@dataclass(frozen=True)
class Part:
    """Some rows of a table, encoded."""

    design: Design
    labels: Ints
    observations: Observations

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def rows(self) -> Ints:
        return self.observations.rows

    def take(self, rows: Ints | slice) -> Part:
        return Part(self.design.take(rows), self.labels[rows], self.observations.take(rows))


@dataclass(frozen=True)
class Fold:
    """One fit's rows, encoded by terms that saw only its training rows."""

    encoder: Encoder
    train: Part
    val: Part | None
    times: Floats | None = None  # of the training rows, under `split.time`

    def inner_folds(self, count: int, seed: int) -> Iterator[Fold]:
        """Within its training rows and with its terms: so many, or as many as the rows allow."""
        train = self.train
        whole = replace(train.observations, rows=np.arange(len(train)))
        tries = (folds_of(whole, train.labels, self.times, n, seed) for n in range(count, 1, -1))
        for halves in next(filter(None, tries), ()):
            first, second = (replace(train.take(half.rows), observations=half) for half in halves)
            yield Fold(self.encoder, first, second)


@dataclass(frozen=True)
class Probes:
    """Training rows as they were read, to ask what a change in a column would do."""

    columns: ByColumn
    at: Ints | slice  # among the training rows
    observations: Observations


@dataclass(frozen=True)
class Problem:
    facts: Facts
    final: Fold
    test: Part | None
    fold_makers: tuple[Callable[[], Fold], ...]
    redraw: Callable[[int], Fold] | None  # a draw of the bootstrap, validated on all training rows
    reference_class: int
    filled_share: float  # of the training rows, in a fit without a penalty
    identifiers: pa.Table | None  # of all rows, if predictions are to be written
    training: TrainingRows
    derived: tuple[Derived, ...]
    source_rows: Ints  # each row's position in the source
    points: Columns  # some training rows, where one or two numeric columns can be drawn
    probes: Probes
    subgroups: dict[str, pd.Categorical]  # of all rows

    def folds(self) -> Iterator[Fold]:
        """Those of cross-validation. Each is as large as the table, so one is made at a time."""
        return (make() for make in self.fold_makers)


def prepare(table: Table, config: Config) -> Problem:
    """Split the rows, fit the terms on the training rows, and encode."""
    partition = split_rows(table, config.split)
    final = _fold(table, config, partition.train, partition.val)
    limits.check_memory(80 * final.encoder.width * len(table.classes), "The model")
    if config.model.firth and final.encoder.width > limits.FIRTH_WEIGHTS:
        raise LogitlabError(
            f"model.firth=true takes up to {limits.FIRTH_WEIGHTS:,} encoded columns, and there are "
            f"{final.encoder.width:,}. Drop some, or set model.l2=auto instead."
        )
    reference = table.references.get(table.target, table.classes[0])
    if len(table.classes) == 2 and reference != table.classes[0]:
        raise LogitlabError(f"{reference!r} is the event. Set dataset.positive to the other class.")
    identifiers = {name: table.identifiers[name] for name in table.identifiers.column_names}
    return Problem(
        facts=facts_of(table, partition, final.encoder),
        final=final,
        test=_part(table, final.encoder, partition.test) if len(partition.test) else None,
        fold_makers=tuple(partial(_fold, table, config, *rows) for rows in partition.folds),
        redraw=partial(_redrawn, table, config, partition.train)
        if config.split.bootstrap
        else None,
        reference_class=table.classes.index(reference),
        filled_share=0
        if config.model.penalised
        else filled_share(table, final.encoder, partition.train),
        identifiers=with_carried(identifiers, {"row": table.positions})
        if config.predictions
        else None,
        training=training_rows(
            table, final.encoder, partition.train, config.dataset.missing == "drop"
        ),
        derived=tuple(made for name, made in table.derived.items() if name in final.encoder.inputs),
        source_rows=table.source_rows,
        points=_points(table, final.encoder, partition.train.repeated(_DRAWN_POINTS)),
        probes=_probes(table, final.encoder, partition.train, config),
        subgroups=table.subgroups,
    )


def check_model(config: Config, table: Table) -> None:
    """Refuse a model that does not suit its table or its optimizer. A sweep skips such trials."""
    if config.optimizer.exact and config.has_own_objective:
        raise LogitlabError(
            "optimizer=newton solves only the logistic loss. For another loss or a module of your "
            "own, choose optimizer=adam or optimizer=lbfgs."
        )
    check_curves(table, config)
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
    if count > 2 and config.model.firth:
        raise LogitlabError(
            f"model.firth=true needs two classes, and {table.target} has {count}. Against "
            "separation, set model.l2=auto."
        )


def _part(table: Table, encoder: Encoder, some: Observations) -> Part:
    return Part(
        encoder.encode(table.values, some.rows, memory.empty), table.labels[some.rows], some
    )


def _fold(table: Table, config: Config, train: Observations, val: Observations) -> Fold:
    encoder = fit_terms(table, train, config)
    held_out = _part(table, encoder, val) if len(val) else None
    times = None if table.times is None else table.times[train.rows]
    return Fold(encoder, _part(table, encoder, train), held_out, times)


def _redrawn(table: Table, config: Config, train: Observations, number: int) -> Fold:
    drawn = bootstrap_draw(train, config.split.seed, number)
    if absent := absent_classes(table, drawn.rows):
        raise LogitlabError(f"No row has the class {listing(absent)}.")
    return _fold(table, config, drawn, train)


def _probes(table: Table, encoder: Encoder, train: Observations, config: Config) -> Probes:
    cells = _PROBED_CELLS * (1 if config.model.penalised else _FOR_A_STUDY)
    at, some = train.thinned(max(_FEWEST_PROBES, cells // len(encoder.inputs)))
    return Probes({name: table.values[name][some.rows] for name in encoder.inputs}, at, some)


def _points(table: Table, encoder: Encoder, rows: Ints) -> Columns:
    if len(encoder.inputs) > 2 or table.derived.keys() & encoder.inputs:
        return {}
    rows = rows[thinned(len(rows), _DRAWN_POINTS)]
    points = {"label": table.labels[rows].tolist()}
    for axis, term in zip("xy", encoder.inputs.values()):
        if (positions := term.positions({term.column: table.values[term.column][rows]})) is None:
            return {}
        points[axis] = positions.tolist()
    return points
