"""Ranking trials: by validation scores on the same rows, with seeds averaged."""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from ..base.batching import grouped
from ..config.sameness import SEED_KEYS
from ..evaluation.results import LOWER_IS_BETTER, metric_name
from ..tracking.tags import DATA, DATA_HASH, ERROR, HELD_OUT, PARENT, SETTING

SHOWN_SCORES = ("test/roc_auc", "test/accuracy")


@dataclass(frozen=True)
class Entry:
    """One trial."""

    run_id: str
    tags: dict[str, str]
    keys: dict[str, str]  # the settings to show
    metrics: dict[str, float]

    @property
    def error(self) -> str | None:
        return self.tags.get(ERROR)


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


Ranking = list[Standing]  # the best first


def ranked_metric(metrics: Iterable[str], score: str) -> str:
    return f"cv/{score}" if "cv/log_loss" in metrics else metric_name("val", score)


def rank(entries: Sequence[Entry], score: str) -> list[Ranking]:
    """A ranking for each set of held-out rows on which any trial finished."""
    sign = 1 if score in LOWER_IS_BETTER else -1

    def merit(standing: Standing) -> tuple[float, float, str]:
        value = math.inf if standing.score is None else sign * standing.score
        log_loss = standing.means.get(ranked_metric(standing.means, "log_loss"), 0)
        return value, log_loss, str(standing.keys)

    rankings = []
    for title, peers in sorted(_comparable(entries).items()):
        settings = grouped(peers, lambda entry: entry.tags[SETTING])
        found = [_standing(title, s, score) for s in settings if not all(e.error for e in s)]
        rankings.append(
            [
                replace(standing, rank=None if standing.score is None else position)
                for position, standing in enumerate(sorted(found, key=merit), 1)
            ]
        )
    return [ranking for ranking in rankings if ranking]


def _comparable(entries: Sequence[Entry]) -> dict[str, list[Entry]]:
    """Entries by the title of their ranking, which has a hash where words would not tell."""
    by_title = {}
    for alike in grouped(entries, lambda entry: entry.tags[DATA]):
        held_out = _held_out_keys(alike)
        sets = grouped(alike, lambda entry: held_out[entry.run_id])  # noqa: B023
        for peers in sets:
            key = held_out[peers[0].run_id]
            suffix = f", rows {key[:6]}" if key and len(sets) > 1 else ""
            by_title[peers[0].tags[DATA] + suffix] = peers
    return by_title


def _held_out_keys(entries: Sequence[Entry]) -> dict[str, str]:
    """By run. One of format version 1 has none, and takes a newer run's of its data or sweep."""

    def links(entry: Entry) -> list[str]:
        return [entry.tags[tag] for tag in (DATA_HASH, PARENT) if tag in entry.tags]

    known = {link: e.tags[HELD_OUT] for e in entries if HELD_OUT in e.tags for link in links(e)}
    return {
        entry.run_id: entry.tags.get(HELD_OUT)
        or next((known[link] for link in links(entry) if link in known), "")
        for entry in entries
    }


def _standing(title: str, group: Sequence[Entry], score: str) -> Standing:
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
    return Standing(title, None, first.run_id, keys, len(finished), metric, value, spread, means)


def differing_keys(standings: Sequence[Standing]) -> list[str]:
    """Not those, such as momentum, that only come and go with the choice of a group."""
    keys = dict.fromkeys(key for standing in standings for key in standing.keys)
    values = {key: {standing.keys.get(key) for standing in standings} for key in keys}
    of_group = {key for key in keys if len(values.get(key.rpartition(".")[0], ())) > 1}
    return [key for key in keys if len(values[key] - ({None} if key in of_group else set())) > 1]


def as_rows(rankings: Sequence[Ranking]) -> list[dict[str, object]]:
    """The ranked table, for CSV and JSON."""
    standings = [standing for ranking in rankings for standing in ranking]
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
