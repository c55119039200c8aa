"""The Python interface. It prints nothing and leaves no setting or process behind."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from .errors import LogitlabError

if TYPE_CHECKING:
    import pandas as pd

    from .config.plan import Plan
    from .config.schema import Config
    from .predictor import Predictor
    from .sweep.driver import Host
    from .sweep.multirun import Sweep
    from .sweep.request import Request
    from .sweep.single import Run
    from .tracking.reading import StoredRun


def train(
    *overrides: str | Sequence[str],
    data: "pd.DataFrame | None" = None,
    target: str | None = None,
    multirun: bool = False,
    replay: str | Path | None = None,
) -> "Run | Sweep":
    """Like `logitlab train`. `data` stands in for a file, and `replay` is `--from`."""
    import pandas as pd

    from .sweep.driver import Host
    from .sweep.request import Request, resolve

    arguments = _flat(overrides) + [f"dataset.target='{target}'"] * (target is not None)
    if data is not None:
        if not isinstance(data, pd.DataFrame):
            raise LogitlabError("data= takes a pandas DataFrame. For a file, set dataset.path.")
        if replay is None and not any(
            a.startswith(("dataset=", "resume=", "experiment=")) for a in arguments
        ):
            arguments.insert(0, "dataset=file")
    request, plan = resolve(Request(tuple(arguments), multirun), replay)
    return execute(request, plan, Host(tell=lambda line: warnings.warn(line, stacklevel=2)), data)


def execute(
    request: "Request", plan: "Plan", host: "Host", data: "pd.DataFrame | None"
) -> "Run | Sweep":
    from .sweep.driver import set_up
    from .sweep.multirun import run_sweep
    from .sweep.single import check_predictions_path, run_single

    check_predictions_path(plan)
    setup = set_up(request, plan, host, data)
    return run_sweep(setup) if plan.sweeping else run_single(setup)


def compose(*overrides: str | Sequence[str]) -> "Config":
    """One checked config, for `DataModule` and `LogisticModule`."""
    from .sweep.request import Request

    return Request(tuple(_flat(overrides))).plan().trials[0].config


def load(model: str | Path, uri: str | None = None) -> "Predictor":
    """From a model.json, a run id, the start of one, or "latest"."""
    return locate_model(model, uri)[0]


def locate_model(model: str | Path, uri: str | None) -> "tuple[Predictor, StoredRun | None]":
    from .predictor import Predictor, load_file
    from .scoring.model import model_from_json

    path = Path(model).expanduser()
    if isinstance(model, Path) or path.is_file() or path.suffix or (path / "model.json").is_file():
        return load_file(path), None
    from .tracking.reading import find_trained, read_file
    from .tracking.store import locate

    store = locate(uri)
    run = find_trained(store, model)
    return Predictor(model_from_json(read_file(store, run.id, "model.json"))), run


def _flat(overrides: Sequence[str | Sequence[str]]) -> list[str]:
    return [text for item in overrides for text in ([item] if isinstance(item, str) else item)]
