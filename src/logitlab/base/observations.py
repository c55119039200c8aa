"""Some rows of a table, and what each stands for. Every sum over rows goes through these."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import memory
from .arrays import Floats, Ints
from .batching import thinned


@dataclass(frozen=True)
class Observations:
    rows: Ints  # positions in the table
    counts: Ints | None = None  # how often each was observed
    sample_weights: Floats | None = None  # of each observation; only their ratios matter
    groups: Ints | None = None  # observations of one group are not independent

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, at: Any) -> Observations:
        parts: list[Any] = [None if part is None else part[at] for part in self._parts()]
        return Observations(*parts)

    def kept(self) -> Observations:
        """For as long as a table is: on disk, if need be."""
        parts: list[Any] = [None if part is None else memory.kept(part) for part in self._parts()]
        return Observations(*parts)

    @classmethod
    def joined(cls, some: Sequence[Observations]) -> Observations:
        by_field = zip(*(one._parts() for one in some))
        parts: list[Any] = [None if all_[0] is None else np.concatenate(all_) for all_ in by_field]
        return cls(*parts)

    def _parts(self) -> list[Any]:
        return [getattr(self, part.name) for part in fields(self)]

    @cached_property
    def size(self) -> int:
        """The rows of the table that has one for each observation."""
        return len(self) if self.counts is None else int(self.counts.sum())

    @cached_property
    def mass(self) -> Floats | None:
        """Each row's say in a sum, unless all are equal. It adds up to `size`."""
        if self.sample_weights is None:
            return None if self.counts is None else self.counts.astype(float)
        # Dividing by the largest makes equal weights exactly 1.
        mass = self.sample_weights / self.sample_weights.max(initial=0)
        mass = mass if self.counts is None else mass * self.counts
        return mass * (self.size / mass.sum()) if len(mass) else mass

    @property
    def is_simple(self) -> bool:
        """Whether they are a simple random sample, for which the likelihood gives the errors."""
        return self.sample_weights is None and self.groups is None

    @cached_property
    def group_numbers(self) -> Ints | None:
        """From 0, without gaps."""
        return None if self.groups is None else np.unique(self.groups, return_inverse=True)[1]

    @cached_property
    def units(self) -> int:
        """What is independent: the groups, or else the observations."""
        numbers = self.group_numbers
        return self.size if numbers is None else int(numbers.max(initial=-1)) + 1

    @cached_property
    def unit_mass(self) -> Floats | None:
        """Summed by group and then squared, values times this give the variance of their total."""
        if self.mass is None or self.counts is None or self.groups is not None:
            return self.mass
        return self.mass / np.sqrt(self.counts)  # a row's repeats are each a unit of their own

    @property
    def effective_size(self) -> float:
        """Of a sample of equal weights that tells as much, by Kish's rule."""
        if self.sample_weights is None or self.unit_mass is None:
            return self.size
        return self.size**2 / float(self.unit_mass @ self.unit_mass)

    def mean(self, values: Any) -> Any:
        """Along the last axis."""
        return values.mean(axis=-1) if self.mass is None else values @ self.mass / self.size

    def total(self, codes: Any, length: int = 0) -> Floats:
        """The mass at each code."""
        return np.bincount(codes, self.mass, length).astype(float, copy=False)

    def count(self, codes: Any, length: int = 0) -> Ints:
        """The observations at each code, whatever their sample weights."""
        return np.bincount(codes, self.counts, length).astype(np.int64, copy=False)

    def thinned(self, most: int) -> tuple[Ints | slice, Observations]:
        """At most so many rows, evenly spaced by mass; and those, weighted to stand for all."""
        if self.mass is None or len(self) <= most:
            return (at := thinned(len(self), most)), self.take(at)
        marks = (np.arange(most) + 0.5) * (self.size / most)
        picked, times = np.unique(self.mass.cumsum().searchsorted(marks), return_counts=True)
        return picked, Observations(self.rows[picked], times)

    @property
    def times(self) -> Ints:
        """How often each row was observed."""
        return np.ones(len(self), np.int64) if self.counts is None else self.counts

    def repeated(self, most: int) -> Ints:
        """Each row as often as it was observed. Beyond about `most` in all, in that proportion."""
        if self.counts is None:
            return self.rows
        return self.rows.repeat(np.ceil(self.counts * min(1, most / self.size)).astype(int))

    def sampled(self, most: int) -> Ints:
        """The repeated rows, or the same random `most` of them each time."""
        rows = self.repeated(most)
        if len(rows) <= most:
            return rows
        return np.random.default_rng(0).choice(rows, most, replace=False)


class Ranked:
    """Values in order, as if each were there as often as its row's mass says. NaN is left out."""

    def __init__(self, values: Floats, observations: Observations) -> None:
        known = ~np.isnan(values)
        self.counts: Ints | None = None
        self._ends: Floats | None = None
        if observations.mass is None:
            self.values = np.sort(values[known])
            self.size = len(self.values)
            return
        order = np.flatnonzero(known)[values[known].argsort()]
        ordered = observations.take(order)
        assert ordered.mass is not None
        self.values, self.size, self.counts = values[order], ordered.size, ordered.counts
        self._ends = ordered.mass.cumsum()

    def at(self, ranks: ArrayLike) -> Floats:
        """By whole numbers from 0 to below `size`."""
        ranks = np.asarray(ranks, np.int64)
        return self.values[ranks if self._ends is None else self._ends.searchsorted(ranks + 0.5)]

    def nearest(self, shares: ArrayLike) -> Floats:
        """Quantiles that are among the values."""
        return self.at(np.around(np.asarray(shares, float) * (self.size - 1)))

    def quantiles(self, shares: ArrayLike) -> Floats:
        """Interpolated, as R's and NumPy's are by default."""
        ranks = np.asarray(shares, float) * (self.size - 1)
        low, high = self.at(np.floor(ranks)), self.at(np.ceil(ranks))
        return low + (high - low) * (ranks % 1)
