"""Fetching enough of a store's runs to rank its top. Each run takes a millisecond to fetch."""

import itertools
from collections import Counter

from ..config.sameness import SEED_KEYS
from ..evaluation.results import LOWER_IS_BETTER, metric_name
from ..tracking.reading import StoredRun, search
from ..tracking.store import Store
from ..tracking.tags import DATA_KEY, ERROR, SETTING
from .ranking import Entry, rank

FETCHED = 300


def leading_runs(
    store: Store, experiment_id: str, where: str, score: str, top: int
) -> list[StoredRun]:
    """The best runs of each data set, by the store's own sorting, with all their other seeds."""
    direction, most = "ASC" if score in LOWER_IS_BETTER else "DESC", max(FETCHED, 2 * top)
    runs: dict[str, StoredRun] = {}
    cut = False
    for metric, only in (
        (metric_name("val", score), ""),
        (f"cv/{score}", " and metrics.`cv/log_loss` >= 0"),
    ):
        while True:
            found = search(
                store, experiment_id, where + only, f"metrics.`{metric}` {direction}", most
            )
            runs |= {run.id: run for run in found}
            if len(found) < most:
                break
            # One data set has filled the page, and may be hiding another.
            ((fullest, _),) = Counter(run.tags[DATA_KEY] for run in found).most_common(1)
            only, cut = f"{only} and tags.`{DATA_KEY}` != '{fullest}'", True

    if cut and any(len({run.params.get(key) for run in runs.values()}) > 1 for key in SEED_KEYS):
        entries = [Entry(run.id, run.tags, run.params, run.metrics) for run in _ended(runs)]
        standings = itertools.chain(*rank(entries, score))
        leaders = [runs[s.run_id].tags[SETTING] for s in standings if (s.rank or 1) <= 2 * top]
        wheres = (f"{where} and tags.`{SETTING}` = '{setting}'" for setting in leaders)
        runs = {run.id: run for same in wheres for run in search(store, experiment_id, same)}
    return _ended(runs)


def _ended(runs: dict[str, StoredRun]) -> list[StoredRun]:
    """A failed trial counts against its setting; a run that was stopped or not stored does not."""
    return [
        run
        for run in runs.values()
        if run.status == "FINISHED" or (run.status == "FAILED" and ERROR in run.tags)
    ]
