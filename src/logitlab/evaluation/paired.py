"""A run's held-out scores row by row, and the paired comparison of two runs."""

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


@dataclass(frozen=True)
class HeldOut:
    """Rows that a run scored without having trained on them."""

    scored: Scored
    groups: Ints | None
    rows: Ints | None  # their positions in the source; format version 1 has none

    def take(self, at: Ints | slice) -> "HeldOut":
        scored = Scored(
            self.scored.labels[at], self.scored.logits[:, at], self.scored.predicted[at]
        )
        return HeldOut(scored, *(None if v is None else v[at] for v in (self.groups, self.rows)))


def pack(held_out: HeldOut) -> bytes:
    """Logits and labels, and no cell of the user's. Very many rows are thinned evenly."""
    assert held_out.rows is not None
    kept = held_out.take(
        held_out.rows.argsort()[thinned(held_out.scored.logits.size, STORED_LOGITS)]
    )
    scored, file = kept.scored, io.BytesIO()
    np.savez(
        file,
        labels=scored.labels.astype(np.int16),
        logits=(scored.logits[1:] - scored.logits[0]).astype(np.float32),
        called=scored.predicted.astype(np.int16),  # the name in stored files
        groups=np.empty(0, int) if kept.groups is None else kept.groups,
        rows=np.asarray(kept.rows, np.int32),
    )
    return file.getvalue()


def unpack(data: bytes) -> HeldOut:
    with np.load(io.BytesIO(data), allow_pickle=False) as stored:
        logits = np.pad(stored["logits"].astype(float), ((1, 0), (0, 0)))
        groups = stored["groups"] if len(stored["groups"]) else None
        return HeldOut(
            Scored(stored["labels"], logits, stored["called"]), groups, stored.get("rows")
        )


def in_common(a: HeldOut, b: HeldOut) -> tuple[HeldOut, HeldOut] | None:
    """The rows of one source that both have, unless there are none or their labels differ."""
    if a.rows is None or b.rows is None:
        return None
    _, in_a, in_b = np.intersect1d(a.rows, b.rows, assume_unique=True, return_indices=True)
    a, b = a.take(in_a), b.take(in_b)
    return (a, b) if len(in_a) and np.array_equal(a.scored.labels, b.scored.labels) else None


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
