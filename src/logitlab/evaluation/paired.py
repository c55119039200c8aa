"""A run's test scores row by row, and the paired comparison of two runs."""

import io
from dataclasses import dataclass

import numpy as np

from ..base.arrays import Ints
from ..base.batching import thinned
from .results import LOWER_IS_BETTER
from .scores import ENOUGH_EVIDENCE, Scored, margin

TEST_SCORES = "test_scores.npz"
STORED_LOGITS = 2_000_000


@dataclass(frozen=True)
class Difference:
    first: float
    second: float
    interval: tuple[float, float] | None  # 95%, of second - first; None on too little evidence
    winner: str | None  # "A" or "B", if the difference is more than noise


def pack(scored: Scored, groups: Ints | None) -> bytes:
    """Logits and labels, and no cell of the user's. A large test set is thinned evenly."""
    rows = thinned(scored.logits.size, STORED_LOGITS)
    file = io.BytesIO()
    np.savez(
        file,
        labels=scored.labels[rows].astype(np.int16),
        logits=(scored.logits[1:, rows] - scored.logits[0, rows]).astype(np.float32),
        called=scored.predicted[rows].astype(np.int16),  # the name in stored files
        groups=np.empty(0, int) if groups is None else groups[rows],
    )
    return file.getvalue()


def unpack(data: bytes) -> tuple[Scored, Ints | None]:
    with np.load(io.BytesIO(data), allow_pickle=False) as stored:
        logits = np.pad(stored["logits"].astype(float), ((1, 0), (0, 0)))
        groups = stored["groups"]
        return Scored(stored["labels"], logits, stored["called"]), groups if len(groups) else None


def differences(a: Scored, b: Scored, groups: Ints | None) -> dict[str, Difference]:
    found = {}
    for name, first in a.estimates.items():
        second = b.estimates[name]
        change = second.value - first.value
        error, quantile, _ = margin(second.influence - first.influence, groups)
        # A share moves a row at a time, so a few lucky rows must not look certain.
        half = quantile * error + (
            1 / len(a.labels) if first.fewest and name != "roc_auc" else 1e-7
        )
        winner = "B" if (change < 0) == (name in LOWER_IS_BETTER) else "A"
        enough = max(first.evidence, second.evidence) >= ENOUGH_EVIDENCE
        bounds = (change - half, change + half) if enough else None
        clear = enough and abs(change) > half
        found[name] = Difference(first.value, second.value, bounds, winner if clear else None)
    return found
