"""What goes to a worker, and what comes back. Importing these does not import torch."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow as pa

    from .config.plan import Trial
    from .data.problem import Problem


@dataclass(frozen=True)
class Job:
    trials: tuple["Trial", ...]
    problem: "Problem"


@dataclass(frozen=True)
class Outcome:
    trial: "Trial"
    metrics: dict[str, float] = field(default_factory=dict)
    curves: dict[str, list[float]] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)
    verdict: tuple[str, ...] = ()
    error: str | None = None
    predictions: "pa.Table | None" = None
