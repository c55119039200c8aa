"""How trials, sweeps and evaluations appear in the store."""

import hashlib
import json
import platform
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ..base.types import Curves, Files, Period
from ..base.version import __version__
from ..base.wording import shorten
from ..config.plan import Trial
from ..config.sameness import held_out_key, setting_key
from ..config.stored import CONFIG_YAML, to_params, to_yaml
from ..reporting.charts import GREY
from . import tags
from .provenance import Dataset
from .reading import StoredRun

if TYPE_CHECKING:
    from ..evaluation.frozen import FrozenEvaluation
    from ..jobs import Failed, Trained
    from ..tables.table import Table

REPORT_HTML = "report.html"
SWEEP_JSON = "sweep.json"
CHECKPOINT = "checkpoint.ckpt"
_LOSS_CURVES = ("train/loss", "val/loss", "train/objective")


@dataclass(frozen=True)
class Heading:
    """What is known of a run before it starts."""

    name: str
    params: dict[str, str]
    tags: dict[str, str]
    files: Files = field(default_factory=dict)
    datasets: Sequence[Dataset] = ()


@dataclass(frozen=True)
class Record:
    """How a run ended."""

    status: Literal["FINISHED", "FAILED", "KILLED"]
    description: str
    metrics: dict[str, float] = field(default_factory=dict)
    curves: Curves = field(default_factory=dict)
    files: Files = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    period: Period | None = None  # of a trial's training


@dataclass
class Begun:
    """A run that is in the store, and how many epochs of each curve are there."""

    run_id: str
    stored: dict[str, int] | None = field(default_factory=dict)  # None if only the store knows


def trial_heading(
    trial: Trial, table: Table, name: str, data: str, dataset: Dataset, parent: str | None = None
) -> Heading:
    """`data` says in words what it is trained and ranked on."""
    config, held_out = trial.config, held_out_key(trial.config, table.rows_hash)
    labels = {
        tags.KIND: "trial" if parent else "run",
        tags.TRIAL: trial.key,
        tags.SETTING: setting_key(config, table.hash),
        tags.HELD_OUT: held_out,
        tags.DATA: data,
        tags.DATA_HASH: table.hash,
        **_versions(),
    }
    if parent:
        swept = {key: shorten(value, 500) for key, value in trial.swept.items()}
        labels |= {tags.PARENT: parent, tags.SWEPT: json.dumps(swept)}
    files = {CONFIG_YAML: to_yaml(config, table.hash)}
    return Heading(name, to_params(config), labels, files, [dataset])


def trained_record(trained: Trained, notes: Sequence[str] = ()) -> Record:
    results = trained.results
    description = markdown([*results.summary, *notes])
    curves = trained.logged | results.training.curves
    labels = {tags.MINIMISED: " ".join(results.minimised)} if results.minimised else {}
    return Record(
        "FINISHED", description, results.metrics, curves, trained.files, labels, trained.period
    )


def failed_record(failed: Failed) -> Record:
    curves = dict(failed.curves)
    if failed.diverged_after is not None:  # under their own names they would flatten every chart
        for name in curves.keys() & _LOSS_CURVES:
            curves[f"diverged/{name}"] = curves[name]
            curves[name] = curves[name][: failed.diverged_after]
    files = {"traceback.txt": failed.traceback.encode()} if failed.traceback else {}
    labels = {tags.ERROR: failed.error}
    return Record("FAILED", markdown([failed.error]), {}, curves, files, labels, failed.period)


def sweep_heading(name: str, rank: str, saved: bytes, datasets: Sequence[Dataset]) -> Heading:
    labels = {tags.KIND: "sweep", tags.COLOUR: GREY, **_versions()}
    return Heading(name, {"rank": rank}, labels, {SWEEP_JSON: saved}, datasets)


def evaluation_heading(
    model: str, trained: StoredRun | None, file: str, dataset: Dataset
) -> Heading:
    """`model` is the path of a model.json, unless the model is that of the run `trained`."""
    name = f"evaluate {trained.id[:8] if trained else Path(model).name} on {Path(file).name}"
    params = {"model": trained.id if trained else model, "dataset.path": file}
    origin = {tags.MODEL_RUN: trained.id} if trained else {}
    return Heading(
        name, params, {tags.KIND: "evaluation", **origin, **_versions()}, datasets=[dataset]
    )


def evaluation_record(
    evaluation: FrozenEvaluation, files: Files, trained: StoredRun | None
) -> Record:
    description = markdown([*evaluation.verdict, *evaluation.notes])
    if trained:
        description += f"  \n[The model's run]({run_link(trained.experiment_id, trained.id)})"
    model_hash = hashlib.sha256(files["model.json"]).hexdigest()
    hashes = {tags.DATA_HASH: evaluation.data_hash, tags.MODEL_HASH: model_hash}
    return Record("FINISHED", description, evaluation.metrics, files=files, tags=hashes)


@cache
def _versions() -> dict[str, str]:
    packages = ("torch", "lightning", "hydra-core", "mlflow", "numpy", "pandas", "scikit-learn")
    found = {"logitlab": __version__, "python": platform.python_version()}
    return {f"version.{name}": v for name, v in (found | {p: version(p) for p in packages}).items()}


def run_link(experiment_id: str, run_id: str, file: str | None = None) -> str:
    """Within MLflow's pages, wherever they are served."""
    page = f"/artifacts/{file}" if file else ""
    return f"#/experiments/{experiment_id}/runs/{run_id}{page}?workflowType=machine_learning"


def markdown(lines: Iterable[str]) -> str:
    """MLflow renders a description, and users' labels must stay text in it."""
    special = r"[\\`*\[\]<>&|~$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\."
    return "  \n".join(
        re.sub(special, lambda m: f"&#{ord(m[0])};", " ".join(line.split())) for line in lines
    )
