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

from ..base.types import Curves, Files
from ..base.version import __version__
from ..base.wording import shorten
from ..config.plan import Trial
from ..config.sameness import held_out_key, setting_key
from ..config.stored import CONFIG_YAML, to_params, to_yaml
from . import tags
from .reading import StoredRun

if TYPE_CHECKING:
    from ..evaluation.frozen import FrozenEvaluation
    from ..jobs import Trained
    from ..tables.table import Table

REPORT_HTML = "report.html"
SWEEP_JSON = "sweep.json"


@dataclass(frozen=True)
class Heading:
    """What is known of a run before it starts."""

    name: str
    params: dict[str, str]
    tags: dict[str, str]
    files: Files = field(default_factory=dict)


@dataclass(frozen=True)
class Record:
    """How a run ended."""

    status: Literal["FINISHED", "FAILED", "KILLED"]
    description: str
    metrics: dict[str, float] = field(default_factory=dict)
    curves: Curves = field(default_factory=dict)
    files: Files = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)


def trial_heading(
    trial: Trial, table: "Table", name: str, data: str, parent: str | None = None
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
    return Heading(name, to_params(config), labels, {CONFIG_YAML: to_yaml(config, table.hash)})


def trained_record(trained: "Trained", notes: Sequence[str] = ()) -> Record:
    results = trained.results
    description = markdown([*results.verdict, *results.warnings, *notes])
    return Record("FINISHED", description, results.metrics, results.training.curves, trained.files)


def failed_record(error: str, curves: Curves) -> Record:
    return Record("FAILED", markdown([error]), curves=curves, tags={tags.ERROR: error})


def sweep_heading(name: str, rank: str, saved: bytes) -> Heading:
    return Heading(name, {"rank": rank}, {tags.KIND: "sweep", **_versions()}, {SWEEP_JSON: saved})


def evaluation_heading(model: str, trained: StoredRun | None, file: str) -> Heading:
    """`model` is the path of a model.json, unless the model is that of the run `trained`."""
    name = f"evaluate {trained.id[:8] if trained else Path(model).name} on {Path(file).name}"
    params = {"model": trained.id if trained else model, "dataset.path": file}
    origin = {tags.MODEL_RUN: trained.id} if trained else {}
    return Heading(name, params, {tags.KIND: "evaluation", **origin, **_versions()})


def evaluation_record(
    evaluation: "FrozenEvaluation", files: Files, trained: StoredRun | None
) -> Record:
    description = markdown(evaluation.verdict)
    if trained:
        link = f"#/experiments/{trained.experiment_id}/runs/{trained.id}"
        description += f"  \n[The model's run]({link})"
    model_hash = hashlib.sha256(files["model.json"]).hexdigest()
    hashes = {tags.DATA_HASH: evaluation.data_hash, tags.MODEL_HASH: model_hash}
    return Record("FINISHED", description, evaluation.metrics, files=files, tags=hashes)


@cache
def _versions() -> dict[str, str]:
    packages = ("torch", "lightning", "hydra-core", "mlflow", "numpy", "pandas", "scikit-learn")
    found = {"logitlab": __version__, "python": platform.python_version()}
    return {f"version.{name}": v for name, v in (found | {p: version(p) for p in packages}).items()}


def markdown(lines: Iterable[str]) -> str:
    """MLflow renders a description, and users' labels must stay text in it."""
    special = r"[\\`*\[\]<>&|~$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\."
    return "  \n".join(
        re.sub(special, lambda m: f"&#{ord(m[0])};", " ".join(line.split())) for line in lines
    )
