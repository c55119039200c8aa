"""A fitted model: an intercept plus a sum of terms, for each output."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import ConfigDict, with_config

from ..base import limits
from ..base.arrays import Floats, Ints
from ..base.batching import grouped
from ..tables.columns import Column
from ..tables.derived import Derived, sources_of
from .design import Design, softmax
from .distribution import Distribution
from .encoder import Encoder
from .terms.term import AnyTerm, ByColumn, Grid, Input


@dataclass(frozen=True)
class FittedTerm:
    term: AnyTerm
    weights: tuple[tuple[float, ...], ...]  # outputs x the term's width


@dataclass(frozen=True)
class TrainingRows:
    """What new rows are compared with."""

    distributions: dict[str, Distribution] = field(default_factory=dict)
    mean_probabilities: tuple[float, ...] = ()
    only_complete: bool = False  # rows with a missing value were dropped
    log_loss: float | None = None  # by which `evaluate` knows these very rows again


@with_config(ConfigDict(allow_inf_nan=False))
@dataclass(frozen=True, kw_only=True)
class Model:
    family: Literal["binary", "multinomial"]  # one output, or one for each class
    target: str
    classes: tuple[str, ...]  # of two, the second is the event
    threshold: float | None  # with two classes, the event is predicted above this probability
    offsets: tuple[float, ...]  # with more, added to the logits before the largest is predicted
    columns: tuple[Column, ...]
    blanks: tuple[str, ...]  # the user's own words for a missing value
    intercepts: tuple[float, ...]
    terms: tuple[FittedTerm, ...]
    derived: tuple[Derived, ...] = ()  # columns that are made from the table's
    training: TrainingRows = TrainingRows()
    subgroups: tuple[str, ...] = ()  # the columns by which its run was scored

    def __post_init__(self) -> None:
        count = len(self.classes)
        outputs = count - 1 if self.family == "binary" else count
        if not (
            2 <= len(set(self.classes)) == count == len(self.offsets) <= limits.CLASSES
            and (count == 2 or (self.family == "multinomial" and self.threshold is None))
            and (self.threshold is None or 0 <= self.threshold <= 1)
            and len(self.intercepts) == outputs
            and len(self.training.mean_probabilities) in (0, count)
            and all(list(map(len, t.weights)) == [t.term.width] * outputs for t in self.terms)
            and all(np.abs(t.weights).max() < limits.LARGEST_NUMBER for t in self.terms)
            and 0 < len(self.terms) == len({(t.term.kind, t.term.name) for t in self.terms})
            # Two terms may read one column only in the same way.
            and all(
                part == self.encoder.inputs[part.column]
                for term in self.encoder.terms
                for part in term.inputs
            )
        ):
            raise ValueError("its classes, terms and weights do not agree")

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(tuple(fitted.term for fitted in self.terms))

    @cached_property
    def weights(self) -> Floats:
        return _laid_out(self.encoder, self.intercepts, self.terms)

    @cached_property
    def pruned(self) -> Model:
        """Without the terms that an L1 penalty or redundancy has left at zero."""
        terms = tuple(fitted for fitted in self.terms if np.any(fitted.weights)) or self.terms[:1]
        return self if len(terms) == len(self.terms) else replace(self, terms=terms)

    @property
    def terms_left(self) -> list[str]:
        """The names of those that have a weight other than zero."""
        return list(dict.fromkeys(t.term.name for t in self.terms if any(map(any, t.weights))))

    @cached_property
    def made(self) -> dict[str, Derived]:
        """The derived columns that its terms read."""
        return {made.name: made for made in self.derived if made.name in self.encoder.inputs}

    @cached_property
    def sources(self) -> list[str]:
        """The table's columns that its terms need."""
        return sources_of(self.encoder.inputs, self.made)

    def outcome(self, label: int = 1) -> str:
        """A class in words, the event by default. Alone, a label such as 1 says nothing."""
        return f"{self.target} = {self.classes[label]}"

    def logits(self, design: Design) -> Floats:
        """classes x rows"""
        return design.logits(self.weights)

    def decide(self, logits: Floats) -> Ints:
        """The position of each row's predicted class."""
        if self.threshold is None:
            return (logits + np.array(self.offsets)[:, None]).argmax(axis=0)
        return (softmax(logits)[1] > self.threshold).astype(np.intp)

    @cached_property
    def effects(self) -> dict[str, Effect]:
        """The terms by name, such as a number's line together with its curve."""
        groups = grouped(self.terms, lambda fitted: fitted.term.name)
        return {group[0].term.name: Effect.of(group) for group in groups}


@dataclass(frozen=True)
class Effect:
    """Some terms of a model, with intercepts that leave an average training row at zero."""

    encoder: Encoder
    weights: Floats

    @classmethod
    def of(cls, terms: Sequence[FittedTerm]) -> Effect:
        encoder = Encoder(tuple(fitted.term for fitted in terms))
        average = np.sum([np.array(t.weights) @ t.term.means for t in terms], axis=0)
        return cls(encoder, _laid_out(encoder, -average, terms))

    @property
    def axes(self) -> tuple[Input, ...]:
        """What it is drawn against."""
        return self.encoder.terms[0].axes

    def grid(self, distributions: Mapping[str, Distribution]) -> Grid:
        """Along its first axis. Numbers run through its knots, over the bulk of the rows."""
        axis = self.axes[0]
        grid = axis.grid(distribution := distributions.get(axis.column))
        if grid.labels:
            return grid
        knots = [knot for term in self.encoder.terms for knot in term.knots]
        values = np.union1d(grid.values, [*knots, *(distribution.edges if distribution else ())])
        if knots:
            values = values.clip(min(knots), max(knots))
        if distribution:  # a long tail would squeeze all else into a corner
            values = values.clip(distribution.edges[0], distribution.edges[-1])
        return Grid(np.unique(values))

    def logits(self, rows: ByColumn) -> Floats:
        return self.encoder.encode(rows).logits(self.weights)

    def logits_along(self, grid: Grid) -> Floats:
        if grid.amounts is None:
            return self.logits({self.axes[0].column: grid.values})
        each = np.arange(len(grid.amounts))
        others = np.zeros((len(each), self.encoder.dense_width))
        design = Design(others, each[None], len(each), grid.amounts[None])
        return design.logits(self.weights * (np.arange(self.encoder.width) > 0))

    def contributions(self, rows: ByColumn) -> Floats:
        return against_the_rest(self.logits(rows))


def against_the_rest(logits: Floats) -> Floats:
    """classes x rows: the change in each class's logit, less the mean of the others' change."""
    return (logits - logits.mean(axis=0)) * len(logits) / (len(logits) - 1)


def fitted_terms(encoder: Encoder, weights: Floats) -> tuple[FittedTerm, ...]:
    """Each term with its own part of outputs x width."""
    return tuple(
        FittedTerm(term, tuple(map(tuple, weights[:, block].tolist())))
        for term, block in zip(encoder.terms, encoder.blocks)
    )


def _laid_out(encoder: Encoder, intercepts: ArrayLike, terms: Sequence[FittedTerm]) -> Floats:
    """The other way: outputs x the encoder's width."""
    weights = np.empty((len(terms[0].weights), encoder.width))
    weights[:, 0] = intercepts
    for fitted, block in zip(terms, encoder.blocks):
        weights[:, block] = fitted.weights
    return weights
