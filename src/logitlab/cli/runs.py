"""logitlab runs"""

import json
from collections.abc import Sequence
from dataclasses import replace

from ..errors import LogitlabError, suggest
from ..evaluation.results import SCORE_NAMES
from ..reporting.terminal import say
from ..sweep.leaders import leading_runs
from ..sweep.ranking import as_rows, best_of, differing_keys, entry_of, rank
from ..sweep.records import DATA_KEY
from ..sweep.summary import ranking_lines
from ..tracking import reading
from ..tracking.store import Store, locate
from .options import parser_for, positive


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
        experiment_id, where = parent.experiment_id, f"tags.`{reading.PARENT}` = '{parent.id}'"
    else:
        experiment_id, where = _experiment_id(store, options.experiment), f"tags.`{DATA_KEY}` != ''"
    runs = leading_runs(store, experiment_id, where, score, options.top)
    entries = [entry_of(run, run.swept if options.sweep else run.params) for run in runs]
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
