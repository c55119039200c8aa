"""A run's held-out scores row by row, and the paired comparison of two runs."""

import io
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..base.batching import thinned
from ..base.observations import Observations
from ..config.schema import SCORES
from .intervals import ENOUGH_EVIDENCE, margin
from .results import LOWER_IS_BETTER
from .scores import Scored

TEST_SCORES = "test_scores.npz"
STORED_LOGITS = 2_000_000


@dataclass(frozen=True)
class Difference:
    first: float
    second: float
    interval: tuple[float, float] | None  # 95%, of second - first; None on too little evidence
    winner: str | None  # "A" or "B", if the difference is more than noise


def pack(scored: Scored) -> bytes:
    """Logits and labels, and no cell of the user's. Very many rows are thinned evenly.

    Its rows are positions in the source.
    """
    order = scored.observations.rows.argsort(kind="stable")
    kept, file = scored.take(order[thinned(scored.logits.size, STORED_LOGITS)]), io.BytesIO()
    some = kept.observations
    amounts: dict[str, Any] = {"counts": some.counts, "sample_weights": some.sample_weights}
    np.savez(
        file,
        labels=kept.labels.astype(np.int16),
        logits=(kept.logits[1:] - kept.logits[0]).astype(np.float32),
        called=kept.predicted.astype(np.int16),  # the name in stored files
        groups=np.empty(0, int) if some.groups is None else some.groups,
        rows=np.asarray(some.rows, np.int32),
        **{name: values for name, values in amounts.items() if values is not None},
    )
    return file.getvalue()


def unpack(data: bytes) -> Scored:
    """Format version 1 has no positions, and its rows are numbered as they come."""
    with np.load(io.BytesIO(data), allow_pickle=False) as stored:
        logits = np.pad(stored["logits"].astype(float), ((1, 0), (0, 0)))
        some = Observations(
            stored.get("rows", np.arange(logits.shape[1])),
            stored.get("counts"),
            stored.get("sample_weights"),
            stored["groups"] if len(stored["groups"]) else None,
        )
        return Scored(stored["labels"], logits, stored["called"], some)


def in_common(a: Scored, b: Scored) -> tuple[Scored, Scored] | None:
    """The rows of one source that both have, unless there are none or their cases differ."""
    rows = a.observations.rows, b.observations.rows
    if a.observations.counts is None:  # a counted row is in several folds, and is paired whole
        _, in_a, in_b = np.intersect1d(*rows, return_indices=True)
        a, b = a.take(in_a), b.take(in_b)
    first, second = ((s.labels, s.observations.rows, s.observations.mass) for s in (a, b))
    is_paired = all(np.array_equal(x, y) for x, y in zip(first, second))  # type: ignore[arg-type]
    return (a, b) if len(a.labels) and is_paired else None


def differences(a: Scored, b: Scored) -> dict[str, Difference]:
    some = (b if a.observations.groups is None else a).observations
    found = {}
    firsts, seconds = a.estimates, b.estimates
    for name in (name for name in firsts if name in SCORES):
        first, second = firsts[name], seconds[name]
        change = second.value - first.value
        error, quantile = margin(second.influence() - first.influence(), some)
        # A share moves a row at a time, so a few lucky rows must not look certain.
        half = quantile * error + (1 / some.size if first.fewest and name != "roc_auc" else 1e-7)
        winner = "B" if (change < 0) == (name in LOWER_IS_BETTER) else "A"
        enough = max(first.evidence, second.evidence) >= ENOUGH_EVIDENCE
        bounds = (change - half, change + half) if enough else None
        clear = enough and abs(change) > half
        found[name] = Difference(first.value, second.value, bounds, winner if clear else None)
    return found
