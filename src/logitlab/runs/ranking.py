"""Ranking trials: by validation scores on the same rows, with seeds averaged."""

import json
import math
import statistics
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ..base.batching import grouped
from ..base.wording import listing, shorten
from ..config.sameness import SEED_KEYS
from ..config.schema import EFFORTS
from ..evaluation.results import LOWER_IS_BETTER, TERMS_LEFT, metric_name
from ..tracking.metrics import Place
from ..tracking.tags import DATA, DATA_HASH, ERROR, HELD_OUT, MINIMISED, PARENT, SETTING, SWEPT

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
    trials: Sequence[Entry]  # that finished, by seed
    ascending: bool


type Ranking = list[Standing]  # the best first


def ranked_metric(metrics: Iterable[str], score: str) -> str:
    if score in EFFORTS:
        return EFFORTS[score]
    return f"cv/{score}" if "cv/log_loss" in metrics else metric_name("val", score)


def is_minimised(score: str, tags: Mapping[str, str]) -> bool:
    """Of a user's own metric, the run knows."""
    return score in (*LOWER_IS_BETTER, *EFFORTS, *tags.get(MINIMISED, "").split())


def rank(entries: Sequence[Entry], score: str) -> list[Ranking]:
    """A ranking for each set of held-out rows on which any trial finished."""

    def merit(standing: Standing) -> tuple[float, float, str]:
        sign = 1 if standing.ascending else -1
        value = math.inf if standing.score is None else sign * standing.score
        second = ranked_metric(standing.means, "optimality_gap" if score in EFFORTS else "log_loss")
        return value, standing.means.get(second, math.inf), str(standing.keys)

    rankings = []
    for title, settings in sorted(_comparable(entries), key=lambda pair: pair[0]):
        found = [_standing(title, s, score) for s in settings if not all(e.error for e in s)]
        rankings.append(
            [
                replace(standing, rank=None if standing.score is None else position)
                for position, standing in enumerate(sorted(found, key=merit), 1)
            ]
        )
    return [ranking for ranking in rankings if ranking]


def _comparable(entries: Sequence[Entry]) -> Iterator[tuple[str, list[list[Entry]]]]:
    """The title of each ranking, and its settings, which hold out equal rows, seed for seed."""
    for alike in grouped(entries, lambda entry: entry.tags[DATA]):
        keys = dict(zip((entry.run_id for entry in alike), _held_out_and_setting(alike)))
        sets: dict[tuple[str, str], list[list[Entry]]] = {}
        for setting in grouped(alike, lambda entry: keys[entry.run_id]):  # noqa: B023
            seeds = sorted({int(entry.keys.get("split.seed", 0)) for entry in setting})
            key = keys[setting[0].run_id][0], listing(seeds, len(seeds))
            sets.setdefault(key, []).append(setting)
        for (rows, seeds_used), settings in sets.items():
            title = [alike[0].tags[DATA]]
            if rows and any(other != rows for other, _ in sets):
                title.append(f"rows {rows[:6]}")
            if any(other != seeds_used for _, other in sets):
                title.append(f"split.seed {shorten(seeds_used, 40)}")
            yield ", ".join(title), settings


def _held_out_and_setting(entries: Sequence[Entry]) -> Iterator[tuple[str, str]]:
    """The two keys of each entry.

    A run of format version 1 has no key for its rows, and takes that of a newer run of its sweep
    or its data. Its hash of the data may differ, so its sweep's newer seeds lend their setting too.
    """

    def point(entry: Entry) -> object:
        swept = json.loads(entry.tags.get(SWEPT, "{}"))
        return entry.tags.get(PARENT), *(item for item in swept.items() if item[0] not in SEED_KEYS)

    def links(entry: Entry) -> list[str]:
        return [entry.tags[tag] for tag in (PARENT, DATA_HASH) if tag in entry.tags]

    newer = [entry for entry in entries if HELD_OUT in entry.tags]
    rows = {link: entry.tags[HELD_OUT] for entry in newer for link in links(entry)}
    settings = {point(entry): entry.tags[SETTING] for entry in newer if PARENT in entry.tags}
    for entry in entries:
        if HELD_OUT in entry.tags:
            yield entry.tags[HELD_OUT], entry.tags[SETTING]
        else:
            found = next((rows[link] for link in links(entry) if link in rows), "")
            yield found, settings.get(point(entry), entry.tags[SETTING])


def _standing(title: str, group: Sequence[Entry], score: str) -> Standing:
    def seeds(entry: Entry) -> tuple[int, ...]:
        return tuple(int(entry.keys.get(key, 0)) for key in SEED_KEYS)

    finished = sorted({seeds(e): e for e in group if not e.error}.values(), key=seeds)
    first = finished[0]
    names = [name for name in first.metrics if all(name in entry.metrics for entry in finished)]
    means = {name: statistics.fmean(entry.metrics[name] for entry in finished) for name in names}
    metric, ascending = ranked_metric(means, score), is_minimised(score, first.tags)
    # A mean over only the seeds that survived would flatter a setting that sometimes fails.
    value = means.get(metric) if len(finished) == len(set(map(seeds, group))) else None
    several = value is not None and len(finished) > 1
    spread = statistics.stdev(entry.metrics[metric] for entry in finished) if several else None
    keys = {key: text for key, text in first.keys.items() if key not in SEED_KEYS}
    return Standing(
        title,
        None,
        first.run_id,
        keys,
        len(finished),
        metric,
        value,
        spread,
        means,
        finished,
        ascending,
    )


def differing_keys(standings: Sequence[Standing]) -> list[str]:
    """Not those, such as momentum, that only come and go with the choice of a group."""
    keys = dict.fromkeys(key for standing in standings for key in standing.keys)
    values = {key: {standing.keys.get(key) for standing in standings} for key in keys}
    of_group = {key for key in keys if len(values.get(key.rpartition(".")[0], ())) > 1}
    return [key for key in keys if len(values[key] - ({None} if key in of_group else set())) > 1]


def shows_terms_left(standings: Sequence[Standing]) -> bool:
    return "model.l1" in differing_keys(standings) and any(TERMS_LEFT in s.means for s in standings)


def places_by_run(rankings: Sequence[Ranking]) -> dict[str, Place]:
    """A setting's further seeds follow its first, as 1.1, 1.2 and so on."""
    places = {}
    for ranking in rankings:
        for position, standing in enumerate(ranking, 1):
            digits = len(str(standing.seeds - 1))
            means = standing.means if standing.seeds > 1 else {}
            for seed, trial in enumerate(standing.trials):
                place = round(position + seed / 10**digits, digits)
                places[trial.run_id] = Place(place, standing.score, means)
    return places


def as_rows(rankings: Sequence[Ranking]) -> list[dict[str, object]]:
    """The ranked table, for CSV and JSON."""
    standings = [standing for ranking in rankings for standing in ranking]
    keys = dict.fromkeys(key for standing in standings for key in standing.keys)
    also = [TERMS_LEFT] if shows_terms_left(standings) else []
    return [
        {
            "data": s.data,
            "rank": s.rank,
            **{key: s.keys.get(key) for key in keys},
            "ranked_by": s.metric,
            "score": s.score,
            "spread": s.spread,
            "seeds": s.seeds,
            **{name: s.means.get(name) for name in (*SHOWN_SCORES, *EFFORTS.values(), *also)},
            "run_id": s.run_id,
        }
        for s in standings
    ]
