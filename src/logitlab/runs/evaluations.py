"""Listing evaluations. They are on rows of their own, so they are not ranked."""

from collections.abc import Sequence

from ..base.wording import shorten
from ..reporting.terminal import table
from ..tracking.reading import StoredRun
from ..tracking.tags import MODEL_RUN

_SHOWN = ("test/roc_auc", "test/accuracy", "test/observed_to_expected", "test/calibration_slope")


def evaluation_lines(runs: Sequence[StoredRun]) -> list[str]:
    rows = [
        [
            run.tags.get(MODEL_RUN, "")[:8] or shorten(run.params["model"], 40),
            shorten(run.params["dataset.path"], 40),
            f"{run.metrics['data/rows']:,.0f}",
            *(f"{run.metrics[name]:.3f}" if name in run.metrics else "" for name in _SHOWN),
            run.id[:8],
        ]
        for run in runs
    ]
    header = ["model", "file", "rows", *(name.removeprefix("test/") for name in _SHOWN), "run"]
    return ["Evaluations, the latest first", *table(header, rows, (0, 1)), ""] if runs else []


def evaluation_rows(runs: Sequence[StoredRun]) -> list[dict[str, object]]:
    """For JSON."""
    return [{**run.params, **run.metrics, "run_id": run.id} for run in runs]
