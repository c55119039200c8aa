"""What goes to a worker, and what comes back. Importing these does not import torch."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from .base.news import Send
from .base.types import Curves, Files, Period
from .config.plan import Trial
from .data.problem import Problem
from .evaluation.results import Results
from .model.fitted import Model


@dataclass(frozen=True)
class Job:
    """A stack of trials and their data."""

    trials: Sequence[Trial]
    problem: Problem
    send: Send | None = None  # takes news to the driver, from any process
    keeps_checkpoints: bool = False
    checkpoint: bytes | None = None  # to continue from


@dataclass(frozen=True)
class Trained:
    trial: Trial
    model: Model
    results: Results
    files: Files
    predictions: pa.Table | None
    logged: Curves  # by the user's code
    period: Period


@dataclass(frozen=True)
class Failed:
    trial: Trial
    error: str
    curves: Curves = field(default_factory=dict)
    period: Period | None = None
    traceback: str = ""  # of the user's code
    diverged_after: int | None = None  # epochs


type Outcome = Trained | Failed
