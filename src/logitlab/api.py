"""The Python interface. It prints nothing and leaves no setting or process behind."""

import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from .base.errors import LogitlabError

if TYPE_CHECKING:
    import pandas as pd

    from .config.schema import Config
    from .model.predictor import Predictor
    from .runs.run import Run
    from .runs.sweep import Sweep


def train(
    *overrides: str | Sequence[str],
    data: "pd.DataFrame | None" = None,
    target: str | None = None,
    multirun: bool = False,
    replay: str | Path | None = None,
) -> "Run | Sweep":
    """Like `logitlab train`. `data` stands in for a file, and `replay` is `--from`."""
    import pandas as pd

    from .runs import driver
    from .runs.host import Host
    from .runs.request import Request, resolve
    from .tracking.internals import apart_from_the_callers_tracking

    arguments = _flat(overrides)
    if target is not None:
        arguments.append(f"dataset.target='{target}'")
    if data is not None:
        if not isinstance(data, pd.DataFrame):
            raise LogitlabError("data= takes a pandas DataFrame. For a file, set dataset.path.")
        if replay is None and not any(
            a.startswith(("dataset=", "resume=", "experiment=")) for a in arguments
        ):
            arguments.insert(0, "dataset=file")
    request = resolve(Request(tuple(arguments), multirun), replay)
    with apart_from_the_callers_tracking():
        return driver.train(request, Host(tell=partial(warnings.warn, stacklevel=2)), data)


def compose(*overrides: str | Sequence[str]) -> "Config":
    """One checked config, for `DataModule` and `LogisticModule`."""
    from .runs.request import Request

    return Request(tuple(_flat(overrides))).plan.trials[0].config


def load(model: str | Path, uri: str | None = None) -> "Predictor":
    """From a model.json, a run id, the start of one, or "latest"."""
    from .runs.lookup import locate_model

    return locate_model(model, uri)[0]


def _flat(overrides: Sequence[str | Sequence[str]]) -> list[str]:
    return [text for item in overrides for text in ([item] if isinstance(item, str) else item)]
