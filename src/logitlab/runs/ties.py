"""Saying when the leaders of a ranking cannot be told apart."""

import itertools
import math
import statistics
from functools import partial

from ..base.types import CONVERGED_GAP
from ..config.schema import EFFORTS
from .ranking import Ranking, Standing, differing_keys

# Settings that change the way to the optimum, and not where it is.
_OF_THE_WAY = ("optimizer", "scheduler", "trainer", "callbacks", "logger")
_SAME_OPTIMUM = "they reach the same optimum. To compare their speed, rank by epochs."
_NEAR_OPTIMUM = 10 * CONVERGED_GAP  # a gap that moves a score far less than the choice of rows does


def compares_optimizers(ranking: Ranking) -> bool:
    return any(key.startswith(_OF_THE_WAY) for key in differing_keys(ranking))


def tie_sentence(ranking: Ranking) -> str | None:
    best, *others = ranking
    tied = [best, *itertools.takewhile(lambda other: _is_tied(best, other), others)]
    if len(tied) < 2:
        return _runners_up_sentence(ranking)
    opening = f"The first {len(tied):,} cannot be told apart:"
    if (
        all(_share_an_optimum(best, other) for other in tied[1:])
        and best.metric not in EFFORTS.values()
    ):
        return f"{opening} {_SAME_OPTIMUM}"
    if best.metric == "optimality_gap" and (tied[-1].score or 0) <= CONVERGED_GAP:
        return f"{opening} they have all converged. To compare their speed, rank by epochs."
    if best.seeds > 1:
        return f"{opening} their differences are within the noise between seeds."
    return f"{opening} their {best.metric} is the same."


def _runners_up_sentence(ranking: Ranking) -> str | None:
    """A trial that stopped short of the optimum may lead, by luck or as if it had more penalty."""
    if ranking[0].metric in EFFORTS.values() or len(ranking) < 3:
        return None
    alike = list(itertools.takewhile(partial(_share_an_optimum, ranking[1]), ranking[1:]))
    if len(alike) < 2:
        return None
    return f"Ranks 2 to {len(alike) + 1:,} cannot be told apart: {_SAME_OPTIMUM}"


def _is_tied(best: Standing, other: Standing) -> bool:
    if best.score is None or other.score is None:
        return False
    if best.metric == "optimality_gap" and other.score <= CONVERGED_GAP:
        return True
    is_score = best.metric not in EFFORTS.values()
    return (
        math.isclose(best.score, other.score)
        or (is_score and _share_an_optimum(best, other))
        or _is_within_noise(best, other)
    )


def _share_an_optimum(a: Standing, b: Standing) -> bool:
    gaps = (t.metrics.get("optimality_gap", math.inf) for t in (*a.trials, *b.trials))
    differing = differing_keys([a, b])
    return max(gaps) <= _NEAR_OPTIMUM and all(key.startswith(_OF_THE_WAY) for key in differing)


def _is_within_noise(a: Standing, b: Standing) -> bool:
    """A t-test at 5%, paired by seed."""
    if a.seeds < 2 or a.seeds != b.seeds:
        return False
    from scipy.special import stdtrit

    changes = [x.metrics[a.metric] - y.metrics[b.metric] for x, y in zip(a.trials, b.trials)]
    error = statistics.stdev(changes) / math.sqrt(len(changes))
    return abs(statistics.fmean(changes)) <= stdtrit(len(changes) - 1, 0.975) * error
