"""L1 on many columns: solve for a working set of them, then check that no other wants in."""

import math
from collections.abc import Iterator
from dataclasses import replace

import torch
from torch import Tensor

from .matrix import Matrix
from .methods import cheapest_iterates
from .newton import Iterate, last_of
from .objective import Objective
from .sparse import SparseMatrix
from .working_set import WorkingSet

_FEW_COLUMNS = 200  # are not worth choosing among
_FEWEST_NEWCOMERS = 100
_NEARLY = 0.9  # of its penalty, a column's slope earns it a place in the working set
_ROUGHLY = 1e-4  # is enough while more columns are waiting


def lasso_iterates(
    objective: Objective,
    start: Tensor | None,
    tolerance: float,
    slopes: Tensor | None = None,
    working_set: WorkingSet | None = None,
) -> Iterator[Iterate]:
    """`slopes` may be a guess at the loss's gradient at the optimum. The last has the real one."""
    if objective.rows.matrix.optional <= _FEW_COLUMNS:
        yield from cheapest_iterates(objective, start, tolerance)
        return
    weights = objective.null_weights() if start is None else start
    slopes = objective.evaluate(weights)[1] if slopes is None else slopes
    if not slopes.isfinite().all():
        raise FloatingPointError("the gradient is not finite")
    optional = slice(1, 1 + objective.rows.matrix.optional)
    members = weights[:, optional].any(0)
    working_set = working_set or WorkingSet(objective.rows.matrix)
    before = math.inf
    while True:
        urges = (slopes.abs() / objective.penalty.l1)[:, optional].amax(0)
        members, is_complete = _with_newcomers(members, urges)
        if 4 * int(members.count_nonzero()) > 3 * len(members):
            yield from cheapest_iterates(objective, weights, tolerance)
            return
        part, places = _restricted(objective, *working_set.of(members.nonzero()[:, 0]))
        enough = tolerance if is_complete else max(tolerance, _ROUGHLY)
        found = last_of(cheapest_iterates(part, weights[:, places], enough))
        weights = torch.zeros_like(weights).index_copy_(1, places, found.weights)

        residuals = part.family.residuals(part.rows.times(found.weights), part.rows.labels)
        slopes = objective.rows.transposed_times(part.rows.weighted(residuals)) / len(part.rows)
        is_wanted = (slopes.abs() > objective.penalty.l1)[:, optional].any(0)
        is_done = is_complete and not (is_wanted & ~members).any()
        yield Iterate(weights, found.value, is_done and found.converged, slopes)
        if is_done:
            return
        if not is_complete and found.value < before - _ROUGHLY:  # or the same might come again
            members = weights[:, optional].any(0)
        before = found.value


def _with_newcomers(members: Tensor, urges: Tensor) -> tuple[Tensor, bool]:
    """At most twice as many as before; and whether those are all whose slope beats the penalty."""
    urges = urges.masked_fill(members, 0)
    room = max(_FEWEST_NEWCOMERS, int(members.count_nonzero()))
    waiting = (urges > _NEARLY).nonzero()[:, 0]
    if len(waiting) > room:
        waiting = waiting[urges[waiting].topk(room, sorted=False).indices]
    return members.index_fill(0, waiting, True), int((urges > 1).count_nonzero()) <= room


def _restricted(
    objective: Objective, part: Matrix | SparseMatrix, columns: Tensor
) -> tuple[Objective, Tensor]:
    """To these of its optional columns; and where its weights lie among all."""
    matrix = objective.rows.matrix
    always = torch.arange(1 + matrix.optional, matrix.width, device=columns.device)
    places = torch.cat([columns.new_zeros(1), columns + 1, always])
    scales = None if objective.scales is None else objective.scales[places.cpu()]
    rows = replace(objective.rows, matrix=part)
    return replace(objective, rows=rows, scales=scales), places
