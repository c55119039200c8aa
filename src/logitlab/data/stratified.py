"""A stratified sample. Seed for seed it is scikit-learn's, which is slow on many rows."""

import numpy as np

from ..base.arrays import Ints


def stratified_sample(labels: Ints, count: int, seed: int) -> Ints:
    """Positions to hold out. Every class keeps at least one row."""
    sizes, rng = np.bincount(labels), np.random.RandomState(seed)
    splittable = np.flatnonzero(sizes > 1)
    total = int(sizes[splittable].sum())
    if min(count, total - count) < len(splittable):  # too few for each class to have its share
        held = np.flatnonzero(sizes[labels] > 1)[rng.permutation(total)[:count]]
    else:
        kept = _apportioned(sizes[splittable], total - count, rng)
        _apportioned(sizes[splittable] - kept, count, rng)  # which may draw lots too
        by_class = np.split(labels.argsort(kind="stable"), sizes.cumsum())
        orders = (rng.permutation(sizes[label]) for label in splittable)
        held = np.concatenate([by_class[k][o[n:]] for k, o, n in zip(splittable, orders, kept)])
    emptied = np.flatnonzero(
        (np.bincount(labels[held], minlength=len(sizes)) == sizes) & (sizes > 0)
    )
    return np.delete(held, [np.argmax(labels[held] == label) for label in emptied])


def _apportioned(sizes: Ints, total: int, rng: np.random.RandomState) -> Ints:
    """By the largest remainders, with lots drawn among equal ones."""
    exact = sizes / sizes.sum() * total
    shares, remainders = np.floor(exact).astype(int), exact % 1
    for remainder in np.unique(remainders)[::-1]:
        if not (lacking := total - shares.sum()):
            break
        tied = np.flatnonzero(remainders == remainder)
        shares[rng.choice(tied, min(lacking, len(tied)), replace=False)] += 1
    return shares
