"""Saved views, which make MLflow's table open ranked and with useful columns.

MLflow does not document their format, so tests/end_to_end/test_browser.py checks it.
"""

import json
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from .store import Store
from .tags import PARENT

if TYPE_CHECKING:
    from mlflow import MlflowClient

LOCAL_UI = "http://127.0.0.1:5000"
_EXPERIMENT_VIEW = "logitlab"
_MAIN_PARAMS = ("optimizer", "optimizer.lr", "model.l2", "scheduler", "features", "balance")


def link(address: str, experiment_id: str, sweep_id: str | None = None) -> str:
    view = sweep_id[:12] if sweep_id else _EXPERIMENT_VIEW
    query = f"workflowType=machine_learning&viewStateShareKey={view}"
    return f"{address.rstrip('/')}/#/experiments/{experiment_id}/runs?{query}"


def address_of(store: Store) -> str:
    """Where a browser finds this store."""
    scheme, _, rest = store.uri.partition("://")
    return f"{scheme}://{rest.rpartition('@')[2].split('?')[0]}" if store.is_server else LOCAL_UI


def save_experiment_view(client: "MlflowClient", run_id: str, metrics: Iterable[str]) -> None:
    """Ranked on the split that these metrics validate on; without one, newest first."""
    splits = {name.partition("/")[0] for name in metrics}
    ranked_by = next((f"{split}/log_loss" for split in ("cv", "val") if split in splits), None)
    experiment_id = client.get_run(run_id).info.experiment_id
    _save(client, experiment_id, _EXPERIMENT_VIEW, ranked_by, bool(ranked_by), _MAIN_PARAMS, "")


def save_sweep_view(
    store: Store,
    experiment_id: str,
    sweep_id: str,
    ranked_by: str,
    ascending: bool,
    keys: Sequence[str],
) -> None:
    with store.client() as client:
        where = f"tags.`{PARENT}` = '{sweep_id}'"
        _save(client, experiment_id, sweep_id[:12], ranked_by, ascending, keys, where)
        save_experiment_view(client, sweep_id, [ranked_by])


def _save(
    client: "MlflowClient",
    experiment_id: str,
    key: str,
    ranked_by: str | None,
    ascending: bool,
    params: Sequence[str],
    where: str,
) -> None:
    from mlflow.exceptions import MlflowException

    scores = [f"metrics.`{name}`" for name in (ranked_by, "test/roc_auc", "test/accuracy") if name]
    columns = [*scores[:1], *(f"params.`{name}`" for name in params), *scores[1:]]
    curves = ("train/loss", "val/loss", "train/accuracy", "val/accuracy")
    chart = {"type": "LINE", "metricSectionId": "curves", "xAxisKey": "step", "lineSmoothness": 0}
    view = {
        "selectedColumns": columns,
        "columnOrder": ["attributes.`Run Name`", *columns],
        "columnWidths": {"attributes.`Run Name`": 360} | dict.fromkeys(columns, 135),
        "orderByKey": scores[0] if ranked_by else "attributes.start_time",
        "orderByAsc": ascending,
        "searchFilter": where,
        "compareRunSections": [{"uuid": "curves", "name": "Curves", "display": True, "columns": 2}],
        "compareRunCharts": [
            chart
            | {"uuid": name, "metricKey": name, "scaleType": "linear", "runsCountToCompare": 10}
            for name in curves
        ],
    }
    tag = (experiment_id, f"mlflow.sharedViewState.{key}", json.dumps(view))
    try:
        client.set_experiment_tag(*tag)
    except MlflowException:  # another run made the tag between MLflow's look and its insert
        client.set_experiment_tag(*tag)
