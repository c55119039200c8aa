"""Giving every class an equal say in training."""

from dataclasses import replace

import numpy as np

from ..base import limits
from ..base.arrays import Ints
from ..config.schema import Balance
from .problem import Fold, Part


def balanced(fold: Fold, balance: Balance, seed: int) -> Fold:
    """The rows that the loss is taken over."""
    if balance == "none":
        return fold
    train, val = fold.train, fold.val
    if balance == "weights":
        train = _with_class_weights(train)
    else:
        picked = _resample(train.labels, balance, seed)
        limits.check_memory(train.design.dense[0].nbytes * len(picked), f"balance={balance}")
        train = train.take(picked)
    if val:  # so that the two loss curves measure the same thing
        val = _with_class_weights(val)
    return Fold(fold.encoder, train, val)


def _with_class_weights(part: Part) -> Part:
    """Its sample weights, scaled to an equal total in each class."""
    some = part.observations
    weights = 1 / some.total(part.labels)[part.labels]
    if some.sample_weights is not None:
        weights *= some.sample_weights
    return replace(part, observations=replace(some, sample_weights=weights))


def _resample(labels: Ints, balance: Balance, seed: int) -> Ints:
    """Positions that give each class one size. No row repeats until all have been used."""
    sizes = np.bincount(labels)
    size = {"oversample": sizes.max(), "undersample": sizes.min(), "both": sizes.mean()}[balance]
    rng = np.random.default_rng(seed)
    classes = (rng.permutation(np.flatnonzero(labels == label)) for label in range(len(sizes)))
    return np.sort(np.concatenate([np.resize(rows, round(float(size))) for rows in classes]))
