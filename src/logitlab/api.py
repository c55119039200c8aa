"""The Python interface. It prints nothing and leaves no setting or process behind."""

import sys
import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .base.errors import LogitlabError

if TYPE_CHECKING:
    import pandas as pd

    from .config.schema import Config
    from .model.predictor import Predictor
    from .runs.run import Run
    from .runs.sweep import Sweep

type Settings = str | Sequence[str] | Mapping[str, Any]


def train(
    *overrides: Settings,
    data: "pd.DataFrame | None" = None,
    target: str | None = None,
    multirun: bool = False,
    replay: str | Path | None = None,
    trust: bool = False,
) -> "Run | Sweep":
    """Like `logitlab train`, with overrides as text or as a dict.

    `data` stands in for a file, `replay` is `--from`, and `trust` is `--trust`.
    """
    import pandas as pd

    from .config.overrides import hidden_argument
    from .runs import driver
    from .runs.host import Host
    from .runs.request import Request, resolve
    from .tracking.internals import apart_from_the_callers_tracking

    arguments = _arguments(overrides, multirun)
    if target is not None:
        arguments.append(f"dataset.target='{target}'")
    words = [repr(hidden_argument(argument)) for argument in arguments]
    words += ["multirun=True"] if multirun else []
    words += [f"replay={str(replay)!r}"] if replay else []
    if data is not None:
        if not isinstance(data, pd.DataFrame):
            raise LogitlabError("data= takes a pandas DataFrame. For a file, set dataset.path.")
        words.append("data=...")
        if replay is None and not any(map(_may_choose_data, arguments)):
            arguments.insert(0, "dataset=file")
    request = resolve(Request(tuple(arguments), multirun), replay, trust)
    warn = partial(warnings.warn, stacklevel=2)
    command = f"logitlab.train({', '.join(words)})"
    host = Host(Path(sys.argv[0]).name or "Python", command, tell=warn, show_traceback=warn)
    with apart_from_the_callers_tracking():
        return driver.train(request, host, data)


def compose(*overrides: Settings) -> "Config":
    """One checked config, for `DataModule` and `LogisticModule`."""
    from .runs.request import Request

    return Request(tuple(_arguments(overrides, False))).plan.trials[0].config


def load(model: str | Path, uri: str | None = None) -> "Predictor":
    """From a model.json, a `models:/` or `runs:/` URI, a run id, the start of one, or "latest"."""
    from .runs.lookup import locate_model

    return locate_model(model, uri)[0]


def _arguments(overrides: Sequence[Settings], sweeping: bool) -> list[str]:
    from .config.from_python import as_arguments

    arguments = []
    for item in overrides:
        if isinstance(item, Mapping):
            arguments += as_arguments(item, sweeping)
        else:
            arguments += [item] if isinstance(item, str) else item
    return arguments


def _may_choose_data(argument: str) -> bool:
    from .config.shipped import suits_any_table

    key, _, value = argument.partition("=")
    if key == "experiment":
        return not all(map(suits_any_table, value.split(",")))
    return key in ("dataset", "resume")
