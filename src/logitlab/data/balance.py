"""Giving every class an equal say in training."""

import numpy as np

from ..config.schema import Balance
from ..scoring.encoder import Floats, Ints


def class_weights(labels: Ints) -> Floats:
    """A weight for each row, with mean 1 and an equal total in each class."""
    sizes = np.bincount(labels)
    return len(labels) / np.count_nonzero(sizes) / sizes[labels]


def resample(labels: Ints, balance: Balance, seed: int) -> Ints:
    """Positions that give each class one size. No row repeats until all have been used."""
    sizes = np.bincount(labels)
    size = {"oversample": sizes.max(), "undersample": sizes.min(), "both": sizes.mean()}[balance]
    rng = np.random.default_rng(seed)
    classes = (rng.permutation(np.flatnonzero(labels == label)) for label in range(len(sizes)))
    return np.sort(np.concatenate([np.resize(rows, round(size)) for rows in classes]))
