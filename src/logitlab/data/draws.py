"""Drawing observations from counted rows, at a cost that does not grow with the counts."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..base.arrays import Ints
from ..base.observations import Observations

type Halves = tuple[Observations, Observations]  # to train on, and held out
_LARGEST_URN = 10**9  # of NumPy's hypergeometric distribution


def hold_out_counted(some: Observations, labels: Ints, count: int, seed: int) -> Halves:
    """Stratified by class, of which each keeps an observation to train on."""
    assert some.counts is not None
    sizes = some.count(labels)
    wanted = np.diff(np.round(sizes.cumsum() * (count / some.size)).astype(int), prepend=0)
    held = _drawn(some.counts, labels, wanted.clip(0, (sizes - 1).clip(0)), _generator(seed, some))
    return _recounted(some, some.counts - held), _recounted(some, held)


def counted_folds(some: Observations, labels: Ints, folds: int, seed: int) -> Iterator[Halves]:
    assert some.counts is not None
    rng, left, sizes = _generator(seed, some), some.counts, some.count(labels)
    ends = np.append(0, np.where(sizes > 1, sizes, 0).cumsum())  # a class of one always trains
    for fold in range(folds):
        held = _drawn(left, labels, dealt(ends, fold, folds), rng)
        left = left - held
        yield _recounted(some, some.counts - held), _recounted(some, held)


def dealt(ends: Ints, hand: int, hands: int) -> Ints:
    """How many positions between each two ends this hand gets, if they are dealt in turn."""
    return np.diff((ends + (hands - 1 - hand)) // hands)


def dealt_in_turn(some: Observations, labels: Ints, hands: int) -> Iterator[Ints]:
    """The observations of each row that each hand gets: stratified, or else whole groups."""
    counts = some.times
    if some.group_numbers is not None:
        return (counts * (some.group_numbers % hands == hand) for hand in range(hands))
    order = labels.argsort(kind="stable")
    bounds, back = np.append(0, counts[order].cumsum()), order.argsort()
    return (dealt(bounds, hand, hands)[back] for hand in range(hands))


def bootstrap_draw(some: Observations, seed: int, number: int) -> Observations:
    """As many observations, or else groups, drawn with replacement."""
    rng = np.random.default_rng([seed, number])
    counts = some.times
    if some.group_numbers is None:
        return _recounted(some, rng.multinomial(some.size, counts / some.size))
    times = np.bincount(rng.integers(some.units, size=some.units), minlength=some.units)
    return _recounted(some, counts * times[some.group_numbers])


def _generator(seed: int, some: Observations) -> np.random.Generator:
    """One seed draws the test rows and then the validation rows, which must not echo them."""
    return np.random.default_rng([seed, some.size])


def _drawn(counts: Ints, labels: Ints, wanted: Ints, rng: np.random.Generator) -> Ints:
    """So many observations of each class, without replacement."""
    drawn = np.zeros_like(counts)
    for label in np.flatnonzero(wanted):
        own = counts[labels == label]
        if own.sum() < _LARGEST_URN:
            drawn[labels == label] = rng.multivariate_hypergeometric(own, wanted[label])
        else:  # the same, but that the total may be off by a few in 100,000
            drawn[labels == label] = rng.binomial(own, min(1, wanted[label] / own.sum()))
    return drawn


def _recounted(some: Observations, counts: Ints) -> Observations:
    return replace(some, counts=counts).take(counts > 0)
