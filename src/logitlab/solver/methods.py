"""Choosing between Newton's method and L-BFGS, by what a Hessian costs."""

from collections.abc import Iterator

from torch import Tensor

from .lbfgs import lbfgs_steps
from .matrix import Matrix
from .newton import Iterate, Prices, last_of, newton_iterates
from .objective import Objective
from .row_space import in_row_space, suits_row_space

# In passes over the rows.
_CHEAP = 4
_SETTING_UP = 10  # all else that goes with a Hessian, in a small problem
_FACTORS_UNDER_L1 = 6  # since each new guess at the signs takes one
_STEPS_AN_ITERATE = 20  # of L-BFGS, so that an iterate does about as much under either method


def cheapest_iterates(
    objective: Objective, start: Tensor | None, tolerance: float, free: Tensor | None = None
) -> Iterator[Iterate]:
    """Where a Hessian is dear, L-BFGS goes first, until it has cost as much as one would."""
    if free is None and suits_row_space(objective):
        reduced, restored = in_row_space(objective)
        start = restored(last_of(newton_iterates(reduced, None, tolerance / 100)).weights)
    prices, is_sparse = Prices.of(objective), not isinstance(objective.rows.matrix, Matrix)
    share = min(1, prices.sample_size / len(objective.rows))
    price = prices.of_all_rows * share + _FACTORS_UNDER_L1 * prices.factoring
    is_dear = objective.l1 and (price > _CHEAP or is_sparse)
    if is_dear or not prices.is_affordable:
        start = objective.null_weights() if start is None else start
        for steps, found in enumerate(lbfgs_steps(objective, start, tolerance, free), 1):
            if found.converged or steps % _STEPS_AN_ITERATE == 0:
                yield found
            if prices.is_affordable and steps > price + _SETTING_UP:
                break
        if found.converged:
            return
        if not prices.is_affordable:  # it has stalled
            yield found
            return
        start = found.weights
    yield from newton_iterates(objective, start, tolerance, free)
