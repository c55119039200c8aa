"""logitlab runs"""

import json
import re
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace

from ..base.errors import LogitlabError
from ..base.wording import suggest
from ..config.schema import EFFORTS, SCORES
from ..reporting.terminal import say
from ..runs.evaluations import evaluation_lines, evaluation_rows
from ..runs.ranking import Entry, Ranking, as_rows, differing_keys, rank
from ..runs.summary import ranking_lines
from ..tracking import reading
from ..tracking.browsing import mark_all_dead_runs
from ..tracking.store import Store, locate
from ..tracking.tags import ERROR
from .options import parser_for, positive

_METRIC = re.compile(r"^metrics\.(.+)\._target_$")


def run(arguments: Sequence[str]) -> None:
    parser = parser_for("runs")
    parser.add_argument(
        "sweep", nargs="?", help="a sweep's id, or latest (default: a whole experiment)"
    )
    parser.add_argument("--experiment", help="default: that of the latest run")
    parser.add_argument(
        "--sort", metavar="SCORE", help=f"{', '.join((*SCORES, *EFFORTS))}, or a metric of yours"
    )
    parser.add_argument(
        "--top", type=positive, default=20, metavar="N", help="rows for each data set (default: 20)"
    )
    parser.add_argument(
        "--evaluations", action="store_true", help="list only those, of any experiment"
    )
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args(arguments)

    store = locate(options.uri)
    mark_all_dead_runs(store)
    if options.evaluations:
        _show_evaluations(store, options)
        return
    evaluations = []
    if options.sweep:
        parent = reading.find_sweep(store, options.sweep)
        runs = reading.trials_in(store, parent.experiment_id, parent.id)
        rankings = _ranked(runs, options.sort or parent.params["rank"], of_sweep=True)
    else:
        experiment = _experiment_id(store, options.experiment)
        runs = reading.trials_in(store, experiment)
        rankings = _ranked(runs, options.sort or "log_loss", of_sweep=False)
        evaluations = reading.evaluations_in(store, [experiment], options.top)
    leaders = [ranking[: options.top] for ranking in rankings]
    if options.json:
        print(json.dumps(as_rows(leaders if options.sweep else _brief(leaders)), indent=1))
    else:
        lines = ranking_lines(rankings if options.sweep else leaders, options.top)
        _say([*lines, *evaluation_lines(evaluations)])


def _show_evaluations(store: Store, options: Namespace) -> None:
    searched = list(reading.experiments(store).values())
    if options.experiment:
        searched = [_experiment_id(store, options.experiment)]
    evaluations = reading.evaluations_in(store, searched, options.top)
    if options.json:
        print(json.dumps(evaluation_rows(evaluations), indent=1))
    else:
        _say(evaluation_lines(evaluations))


def _ranked(runs: Sequence[reading.StoredRun], score: str, of_sweep: bool) -> list[Ranking]:
    # A failed trial counts against its setting; a run that was stopped or not stored does not.
    runs = [run for run in runs if run.status == "FINISHED" or ERROR in run.tags]
    own = {name for run in runs for key in run.params for name in _METRIC.findall(key)}
    if score not in (known := (*SCORES, *EFFORTS, *own)):
        raise LogitlabError(f"--sort {score} is not a score. {suggest(score, known)}")
    entries = [Entry(r.id, r.tags, r.swept if of_sweep else r.params, r.metrics) for r in runs]
    return rank(entries, score)


def _say(lines: list[str]) -> None:
    """Without the empty line that follows each table."""
    say(*(lines[:-1] or ["There are no finished runs."]))


def _brief(rankings: Sequence[Ranking]) -> list[Ranking]:
    """With only the settings in which the runs differ."""
    keys = differing_keys([standing for ranking in rankings for standing in ranking])
    return [
        [replace(s, keys={key: s.keys[key] for key in keys if key in s.keys}) for s in ranking]
        for ranking in rankings
    ]


def _experiment_id(store: Store, name: str | None) -> str:
    if name is None:
        return reading.last_finished(store, ("run", "sweep", "evaluation")).experiment_id
    experiments = reading.experiments(store)
    if name not in experiments:
        raise LogitlabError(f"There is no experiment {name!r}. {suggest(name, experiments)}")
    return experiments[name]
