"""Names for plain data, and what every layer knows about the course of training."""

from dataclasses import dataclass
from typing import Any

type Tree = dict[str, Any]  # parsed JSON or YAML
type Columns = dict[str, list[Any]]  # a small table
type Curves = dict[str, list[float]]  # each metric's value after each epoch
type Files = dict[str, bytes]
type Period = tuple[float, float]  # from and to, in seconds since 1970

CURVES = ("train/loss", "train/accuracy", "train/objective", "lr", "val/loss", "val/accuracy")
CONVERGED_GAP = 1e-4  # how far above the optimum's objective a gradient optimizer may end


def records(table: Columns) -> list[Tree]:
    return [dict(zip(table, row)) for row in zip(*table.values())]


@dataclass(frozen=True)
class LassoPath:
    """How `model.l1=auto` chose."""

    l1: float
    folds: int
    steps: Columns  # each penalty, its held-out loss with a standard error, and the terms left
    weights: Columns  # at each step, of the terms that come in first
