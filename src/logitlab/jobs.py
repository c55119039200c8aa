"""What goes to a worker, and what comes back. Importing these does not import torch."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from .base.types import Curves, Files
from .config.plan import Trial
from .data.problem import Problem
from .evaluation.results import Results
from .model.fitted import Model


@dataclass(frozen=True)
class Job:
    """A stack of trials and their data."""

    trials: Sequence[Trial]
    problem: Problem


@dataclass(frozen=True)
class Trained:
    trial: Trial
    model: Model
    results: Results
    files: Files
    predictions: pa.Table | None


@dataclass(frozen=True)
class Failed:
    trial: Trial
    error: str
    curves: Curves = field(default_factory=dict)


Outcome = Trained | Failed
