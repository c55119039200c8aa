"""Dividing things into groups and parts."""

import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Sequence


def grouped[T](items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    """The items with equal keys, in order of first appearance."""
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def evenly[T](items: Sequence[T], most: int) -> list[Sequence[T]]:
    """The fewest parts of at most `most` items, as equal in size as they can be."""
    count = math.ceil(len(items) / most)
    edges = [len(items) * part // count for part in range(count + 1)]
    return [items[start:end] for start, end in itertools.pairwise(edges)]


def thinned(count: int, most: int) -> slice:
    """At most `most` of `count` positions, evenly spaced."""
    return slice(None, None, math.ceil(count / most))
