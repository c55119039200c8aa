"""Encoded rows, and the arithmetic that takes them to probabilities."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..base.arrays import Floats, Ints


@dataclass(frozen=True)
class Design:
    """Weights run: the intercept, one for each dense column, then one for each level."""

    dense: Floats  # rows x columns
    # slots x rows. A code stands for a one-hot row, and is a position among all the levels.
    codes: Ints = field(default_factory=lambda: np.empty((0, 0), np.int32))
    levels: int = 0
    values: Floats | None = None  # what stands at each code, if not 1

    def __len__(self) -> int:
        return self.dense.shape[0]

    def take(self, rows: Ints | slice) -> Design:
        def of_rows(by_slot: Any) -> Any:
            return by_slot[:, rows] if isinstance(rows, slice) else by_slot.take(rows, axis=1)

        values = None if self.values is None else of_rows(self.values)
        return Design(self.dense[rows], of_rows(self.codes), self.levels, values)

    def sparse_levels(self) -> Any:
        """The columns that the codes stand for, as levels x rows."""
        import scipy.sparse  # which `predict` does without

        values = np.ones(self.codes.shape) if self.values is None else self.values
        slots, rows = np.nonzero(values)
        entries = values[slots, rows], (self.codes[slots, rows], rows)
        return scipy.sparse.csr_array(entries, (self.levels, len(self)))

    def logits(self, weights: Floats) -> Floats:
        """outputs x width -> classes x rows. Of a binary model's classes, the first has 0."""
        if len(weights) == 1:
            weights = np.vstack([np.zeros_like(weights), weights])
        first_level = 1 + self.dense.shape[1]
        logits = weights[:, :1] + weights[:, 1:first_level] @ self.dense.T
        for slot, codes in enumerate(self.codes):
            found = weights[:, first_level:].take(codes, axis=1)
            logits += found if self.values is None else found * self.values[slot]
        return logits


def log_softmax(logits: Floats) -> Floats:
    shifted = logits - logits.max(axis=0)
    return shifted - np.log(np.exp(shifted).sum(axis=0))


def softmax(logits: Floats) -> Floats:
    return np.exp(log_softmax(logits))


def row_losses(log_probabilities: Floats, labels: Ints) -> Floats:
    return 0 - log_probabilities[labels, np.arange(len(labels))]
