"""Saved views, which make MLflow's table open ranked and with useful columns.

MLflow does not document their format, so tests/end_to_end/test_browser.py checks it.
"""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..base.types import Tree
from ..base.wording import shorten
from ..config.sameness import digest
from .metrics import RANK, RANKED_LOSS, SCORE, log_points, ranked_loss
from .reading import trials_in
from .records import markdown
from .store import Store
from .tags import DESCRIPTION, IS_BEST, PARENT

if TYPE_CHECKING:
    from mlflow import MlflowClient

_VIEW_TAG = "mlflow.sharedViewState."
_FIRST_VIEW = "logitlab"
_TARGETS_TAG = "logitlab.targets"  # of an experiment, in order of appearance
_MOST_TARGETS = 15
_DESCRIPTION_OPENS = "Ranked runs: "
_SCORES = ("test/roc_auc", "test/accuracy")
_MAIN_PARAMS = ("optimizer.lr", "model.l2", "scheduler", "features", "balance")
_MOST_PARAMS = 8


@dataclass(frozen=True)
class View:
    experiment_id: str
    key: str
    title: str

    def link(self, address: str = "") -> str:
        """Without an address, it works within MLflow's own pages."""
        query = f"workflowType=machine_learning&viewStateShareKey={self.key}"
        page = f"#/experiments/{self.experiment_id}/runs?{query}"
        return f"{address.rstrip('/')}/{page}" if address else page


@dataclass(frozen=True)
class SweepOrder:
    """How a sweep's trials are sorted until they have their ranks, and what differs among them."""

    metric: str
    ascending: bool
    keys: Sequence[str]


def has_views(experiment: Any) -> bool:
    return _VIEW_TAG + _FIRST_VIEW in experiment.tags


def is_saved(store: Store, view: View) -> bool:
    with store.client() as client:
        return _VIEW_TAG + view.key in client.get_experiment(view.experiment_id).tags


def sweep_view(experiment_id: str, sweep_id: str) -> View:
    return View(experiment_id, sweep_id[:12], f"Sweep {sweep_id[:8]}")


def experiment_views(experiment: Any) -> list[View]:
    """One for each target, since runs that predict different things have no common ranking."""
    targets = json.loads(experiment.tags.get(_TARGETS_TAG, "[]")) or [""]
    return _views_of(experiment.experiment_id, targets)


def _views_of(experiment_id: str, targets: Sequence[str]) -> list[View]:
    keys = [_FIRST_VIEW, *(f"{_FIRST_VIEW}-{digest(target)[:6]}" for target in targets[1:])]
    return [View(experiment_id, key, target) for key, target in zip(keys, targets)]


def save_experiment_views(store: Store, experiment_id: str, new_targets: Iterable[str]) -> None:
    with store.client() as client:
        experiment = client.get_experiment(experiment_id)
        known = json.loads(experiment.tags.get(_TARGETS_TAG, "null"))
        earlier = _adopt_runs(store, experiment_id) if known is None else known
        targets = list(dict.fromkeys(shorten(t, 100) for t in (*earlier, *new_targets)))[
            :_MOST_TARGETS
        ]
        views = _views_of(experiment_id, targets or [""])
        if targets == known and all(_VIEW_TAG + view.key in experiment.tags for view in views):
            return
        for view in views:
            where = f"params.`dataset.target` ILIKE '{_pattern(view.title)}'" if views[1:] else ""
            columns = [*_metrics(RANKED_LOSS, *_SCORES), *_params(_MAIN_PARAMS)]
            state = _state(columns, RANKED_LOSS, True, where)
            _save(client, experiment, view.key, f"Ranked: {view.title or 'all runs'}", state)
        if experiment.tags.get(DESCRIPTION, _DESCRIPTION_OPENS).startswith(_DESCRIPTION_OPENS):
            titles = [markdown([shorten(view.title or "all", 24)]) for view in views]
            links = (f"[{title}]({view.link()})" for title, view in zip(titles, views))
            _set(client, experiment_id, DESCRIPTION, _DESCRIPTION_OPENS + ", ".join(links))
        _set(client, experiment_id, _TARGETS_TAG, json.dumps(targets, ensure_ascii=False))


def save_sweep_view(
    store: Store, experiment_id: str, sweep_id: str, order: SweepOrder, has_ranks: bool
) -> None:
    view = sweep_view(experiment_id, sweep_id)
    columns = _metrics(order.metric, *_SCORES)
    if has_ranks:
        columns = [*_metrics(RANK, SCORE, *_SCORES), f"tags.`{IS_BEST}`"]
    columns += _params(order.keys)
    sort = (RANK, True) if has_ranks else (order.metric, order.ascending)
    state = _state(columns, *sort, f"tags.`{PARENT}` = '{sweep_id}'")
    with store.client() as client:
        _save(client, client.get_experiment(experiment_id), view.key, view.title, state)


def _adopt_runs(store: Store, experiment_id: str) -> list[str]:
    """Runs of format version 1 get the metric that the view sorts by. Gives their targets."""
    runs = trials_in(store, experiment_id)
    unsorted = {run.id: ranked_loss(run.metrics) for run in runs if RANKED_LOSS not in run.metrics}
    log_points(
        store, {run: [(*item, 0) for item in found.items()] for run, found in unsorted.items()}
    )
    return [run.params["dataset.target"] for run in runs if "dataset.target" in run.params]


def _pattern(target: str) -> str:
    """A filter cannot escape, so each character that would mean something matches any one."""
    return re.sub(r"""['"`\\%]""", "_", target).replace("…", "%")


def _metrics(*names: str) -> list[str]:
    return [f"metrics.`{name}`" for name in dict.fromkeys(names)]


def _params(names: Sequence[str]) -> list[str]:
    return [f"params.`{name}`" for name in names[:_MOST_PARAMS]]


def _state(columns: list[str], sort_by: str, ascending: bool, where: str) -> Tree:
    def chart(metric: str) -> Tree:
        # On a log scale, one trial with a large loss leaves the others readable.
        scale = "log" if metric.endswith("loss") else "linear"
        line = {
            "type": "LINE",
            "metricSectionId": "curves",
            "xAxisKey": "step",
            "lineSmoothness": 0,
        }
        return line | {
            "uuid": metric,
            "metricKey": metric,
            "scaleType": scale,
            "runsCountToCompare": 10,
        }

    # Narrow enough for the scores to show on a laptop's screen. Of Created, the status is left.
    fixed = {"attributes.`Run Name`": 210, "runDateAndNestInfo": 44}
    widths = {column: max(80, 30 + 6 * len(column.split("`")[1])) for column in columns}
    widths[_metrics(sort_by)[0]] += 0 if sort_by == RANK else 24  # for the arrow
    return {
        "selectedColumns": columns,
        "columnOrder": [*fixed, *columns],
        "columnWidths": fixed | widths,
        "orderByKey": _metrics(sort_by)[0],
        "orderByAsc": ascending,
        "searchFilter": where,
        "isAccordionReordered": True,  # or MLflow sorts its own sections above ours
        "compareRunSections": [{"uuid": "curves", "name": "Curves", "display": True, "columns": 1}],
        "compareRunCharts": [
            chart(metric) for metric in ("train/loss", "val/loss", "train/accuracy", "val/accuracy")
        ],
    }


def _save(client: MlflowClient, experiment: Any, key: str, title: str, state: Tree) -> None:
    """Only in this envelope does the Views menu list it."""
    view = {"name": title, "createdAt": experiment.creation_time or 0, "state": json.dumps(state)}
    _set(client, experiment.experiment_id, _VIEW_TAG + key, json.dumps(view))


def _set(client: MlflowClient, experiment_id: str, key: str, value: str) -> None:
    from mlflow.exceptions import MlflowException

    try:
        client.set_experiment_tag(experiment_id, key, value)
    except MlflowException:  # another run made the tag between MLflow's look and its insert
        client.set_experiment_tag(experiment_id, key, value)
