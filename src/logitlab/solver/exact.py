"""The exact solver: the way in, for every objective."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import torch
from torch import Tensor

from .lasso import lasso_iterates
from .methods import cheapest_iterates
from .newton import MAX_ITERATIONS, Iterate, last_of
from .objective import Objective
from .working_set import WorkingSet

TOLERANCE = 1e-14


def iterate(
    objective: Objective,
    start: Tensor | None = None,
    tolerance: float = TOLERANCE,
    most: int = MAX_ITERATIONS,
    free: Tensor | None = None,
) -> Iterator[Iterate]:
    """Until the next step is predicted to gain less than `tolerance`.

    Without L1, `free` may mark the weights that are to move from `start`.
    """
    if objective.l1:
        return islice(lasso_iterates(objective, start, tolerance), most)
    return islice(cheapest_iterates(objective, start, tolerance, free), most)


def solve(
    objective: Objective,
    start: Tensor | None = None,
    tolerance: float = TOLERANCE,
    free: Tensor | None = None,
) -> Iterate:
    return last_of(iterate(objective, start, tolerance, free=free))


def along_path(objectives: Iterable[Objective], tolerance: float) -> Iterator[Iterate]:
    """The optima of objectives that differ in L1 alone, which must fall from one to the next."""
    known: deque[tuple[float, Iterate]] = deque(maxlen=2)
    working_set = None
    for objective in objectives:
        working_set = working_set or WorkingSet(objective.rows.matrix)
        start, slopes = _foreseen(known, objective.l1)
        if objective.l1:
            found = last_of(lasso_iterates(objective, start, tolerance, slopes, working_set))
        else:
            found = solve(objective, start, tolerance)
        known.append((objective.l1, found))
        yield found


def _foreseen(
    known: Sequence[tuple[float, Iterate]], l1: float
) -> tuple[Tensor | None, Tensor | None]:
    """Weights and slopes move along nearly straight lines, until a weight meets zero."""
    if not known:
        return None, None
    (earlier_l1, earlier), (last_l1, last) = known[0], known[-1]
    further = min(1, (last_l1 - l1) / (earlier_l1 - last_l1)) if earlier_l1 > last_l1 else 0
    weights = torch.lerp(last.weights, earlier.weights, -further)
    weights[:, 1:] *= (weights * last.weights)[:, 1:] > 0
    if last.slopes is None or earlier.slopes is None:
        return weights, last.slopes
    return weights, torch.lerp(last.slopes, earlier.slopes, -further)
