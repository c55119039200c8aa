"""Ranking trials: on validation rows, within a data set, and with seeds averaged."""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from ..config.plan import SEED_KEYS
from ..evaluation.results import LOWER_IS_BETTER, metric_name
from ..tracking.reading import StoredRun
from .records import DATA, ERROR, SETTING

SHOWN_SCORES = ("test/roc_auc", "test/accuracy")


@dataclass(frozen=True)
class Entry:
    """One trial."""

    run_id: str
    data: str
    setting: str  # equal for trials that differ only in a seed
    keys: dict[str, str]
    metrics: dict[str, float]
    error: str | None = None


@dataclass(frozen=True)
class Standing:
    """One setting. Its run is that of its first seed, since the best seed is only luck."""

    data: str
    rank: int | None
    run_id: str
    keys: dict[str, str]
    seeds: int
    metric: str
    score: float | None
    spread: float | None
    means: dict[str, float]


def entry_of(run: StoredRun, keys: dict[str, str]) -> Entry:
    return Entry(run.id, run.tags[DATA], run.tags[SETTING], keys, run.metrics, run.tags.get(ERROR))


def ranked_metric(metrics: Iterable[str], score: str) -> str:
    return f"cv/{score}" if "cv/log_loss" in metrics else metric_name("val", score)


def rank(entries: Iterable[Entry], score: str) -> list[Standing]:
    by_data: dict[str, dict[str, list[Entry]]] = {}
    for entry in entries:
        by_data.setdefault(entry.data, {}).setdefault(entry.setting, []).append(entry)
    sign = 1 if score in LOWER_IS_BETTER else -1
    standings = []
    for _, settings in sorted(by_data.items()):
        found = [
            _standing(group, score)
            for group in settings.values()
            if not all(e.error for e in group)
        ]
        found.sort(
            key=lambda s: (
                math.inf if s.score is None else sign * s.score,
                s.means.get(ranked_metric(s.means, "log_loss"), 0),
                str(s.keys),
            )
        )
        standings += [
            replace(standing, rank=None if standing.score is None else position)
            for position, standing in enumerate(found, 1)
        ]
    return standings


def _standing(group: Sequence[Entry], score: str) -> Standing:
    def seeds(entry: Entry) -> tuple[int, ...]:
        return tuple(int(entry.keys.get(key, 0)) for key in SEED_KEYS)

    finished = sorted({seeds(e): e for e in group if not e.error}.values(), key=seeds)
    first = finished[0]
    names = [name for name in first.metrics if all(name in entry.metrics for entry in finished)]
    means = {name: statistics.fmean(entry.metrics[name] for entry in finished) for name in names}
    metric = ranked_metric(means, score)
    # A mean over only the seeds that survived would flatter a setting that sometimes fails.
    value = None if any(entry.error for entry in group) else means.get(metric)
    several = value is not None and len(finished) > 1
    spread = statistics.stdev(entry.metrics[metric] for entry in finished) if several else None
    keys = {key: text for key, text in first.keys.items() if key not in SEED_KEYS}
    return Standing(
        first.data, None, first.run_id, keys, len(finished), metric, value, spread, means
    )


def best_of(standings: Iterable[Standing]) -> list[Standing]:
    """The first of each data set."""
    best: dict[str, Standing] = {}
    for standing in standings:
        best.setdefault(standing.data, standing)
    return list(best.values())


def differing_keys(standings: Sequence[Standing]) -> list[str]:
    """Not those, such as momentum, that only come and go with the choice of a group."""
    keys = dict.fromkeys(key for standing in standings for key in standing.keys)
    values = {key: {standing.keys.get(key) for standing in standings} for key in keys}
    of_group = {key for key in keys if len(values.get(key.rpartition(".")[0], ())) > 1}
    return [key for key in keys if len(values[key] - ({None} if key in of_group else set())) > 1]


def as_rows(standings: Sequence[Standing]) -> list[dict[str, object]]:
    """The ranked table, for CSV and JSON."""
    keys = dict.fromkeys(key for standing in standings for key in standing.keys)
    return [
        {
            "data": s.data,
            "rank": s.rank,
            **{key: s.keys.get(key) for key in keys},
            "ranked_by": s.metric,
            "score": s.score,
            "spread": s.spread,
            "seeds": s.seeds,
            **{name: s.means.get(name) for name in (*SHOWN_SCORES, "optimality_gap")},
            "run_id": s.run_id,
        }
        for s in standings
    ]
