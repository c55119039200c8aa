"""logitlab runs"""

import json
from collections.abc import Sequence
from dataclasses import replace

from ..config.plan import SEED_KEYS
from ..errors import LogitlabError, suggest
from ..evaluation.results import LOWER_IS_BETTER, SCORE_NAMES, metric_name
from ..reporting.terminal import say
from ..sweep.ranking import Entry, as_rows, best_of, differing_keys, entry_of, rank
from ..sweep.records import DATA, SETTING
from ..sweep.summary import ranking_lines
from ..tracking import reading
from ..tracking.store import Store, locate
from .options import parser_for, positive

_FETCHED = 300  # fetching a run takes a millisecond, and a store may hold 100,000


def run(arguments: Sequence[str]) -> None:
    parser = parser_for("runs")
    parser.add_argument(
        "sweep", nargs="?", help="a sweep's id, or latest (default: a whole experiment)"
    )
    parser.add_argument("--experiment", help="default: that of the latest run")
    parser.add_argument(
        "--sort", choices=list(SCORE_NAMES), help="a validation score (default: log_loss)"
    )
    parser.add_argument(
        "--top", type=positive, default=20, metavar="N", help="rows for each data set (default: 20)"
    )
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args(arguments)

    store, score = locate(options.uri), options.sort or "log_loss"
    if options.sweep:
        parent = reading.find_sweep(store, options.sweep)
        score = options.sort or parent.params["rank"]
        ended = (
            run for run in reading.children(store, parent) if run.status in ("FINISHED", "FAILED")
        )
        entries = [entry_of(run, run.swept) for run in ended]
    else:
        entries = _leading_entries(
            store, _experiment_id(store, options.experiment), score, options.top
        )
    ranked = rank(entries, score)
    shown = [
        s
        for best in best_of(ranked)
        for s in [s for s in ranked if s.data == best.data][: options.top]
    ]
    if options.json:
        keys = differing_keys(shown)
        brief = (
            shown
            if options.sweep
            else [replace(s, keys={k: s.keys[k] for k in keys if k in s.keys}) for s in shown]
        )
        print(json.dumps(as_rows(brief), indent=1))
    else:
        say(
            *(
                ranking_lines(ranked if options.sweep else shown, options.top)[:-1]
                or ["There are no finished runs."]
            )
        )


def _experiment_id(store: Store, name: str | None) -> str:
    if name is None:
        return reading.find_run(store, "latest").experiment_id
    experiments = reading.experiments(store)
    if name not in experiments:
        raise LogitlabError(f"There is no experiment {name!r}. {suggest(name, experiments)}")
    return experiments[name]


def _leading_entries(store: Store, experiment_id: str, score: str, top: int) -> list[Entry]:
    """The best runs by the store's own sorting, each with all its other seeds."""
    finished = f"attributes.status = 'FINISHED' and tags.`{DATA}` != ''"
    direction, most = "ASC" if score in LOWER_IS_BETTER else "DESC", max(_FETCHED, 2 * top)
    runs: dict[str, reading.StoredRun] = {}
    for metric in (metric_name("val", score), f"cv/{score}"):
        found = reading.search(
            store, experiment_id, finished, f"metrics.`{metric}` {direction}", most
        )
        runs |= {run.id: run for run in found}
        if len(found) < most:
            break
    entries = [entry_of(run, run.params) for run in runs.values()]
    if len(runs) < most:
        return entries
    seeded = any(len({run.params[key] for run in runs.values()}) > 1 for key in SEED_KEYS)
    if not seeded:
        return entries
    leaders = [runs[standing.run_id].tags[SETTING] for standing in rank(entries, score)[: 2 * top]]
    wheres = (f"{finished} and tags.`{SETTING}` = '{setting}'" for setting in leaders)
    return [
        entry_of(run, run.params)
        for where in wheres
        for run in reading.search(store, experiment_id, where)
    ]
