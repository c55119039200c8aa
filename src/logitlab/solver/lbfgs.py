"""L-BFGS, for where a Hessian would cost too many passes.

Under L1 it is Andrew and Gao's orthant-wise method, with the curvature too on the free weights.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from .diagonal import Diagonal, Turned
from .newton import ROUNDING, Iterate
from .objective import Objective

_SLIDE = 3  # tolerances; a slide along such a slope was seen to gain under half as much
_MEMORY = 8  # steps
_RENEWED_AFTER = 40  # steps, the diagonal is measured again


def lbfgs_steps(
    objective: Objective, weights: Tensor, tolerance: float, free: Tensor | None = None
) -> Iterator[Iterate]:
    if len(weights) > 1 and not objective.l1 and free is None:  # as the steps will keep them
        weights = weights - weights.mean(0)
    l1, (value, gradient) = objective.penalty.l1.view(-1), objective.evaluate(weights)
    if not math.isfinite(value):
        raise FloatingPointError("the objective is not finite")
    point, slope, values = weights.reshape(-1), gradient.view(-1), [value]
    secants, signs, least = Secants(point), None, -l1
    is_penalised, is_intercept = l1 > 0, l1 == 0
    while True:
        if len(values) % _RENEWED_AFTER == 1:
            is_slow = len(values) > _RENEWED_AFTER and Turned.suits(objective)
            diagonal = (Turned if is_slow else Diagonal)(objective, point.view_as(weights))
        pull = slope
        if objective.l1:
            wanted = slope.clamp(least, l1).sub_(slope)  # where a weight at zero would go
            signs = torch.where(point != 0, point, wanted).sign_().mul_(is_penalised)
            pull, free = torch.addcmul(slope, l1, signs), (signs != 0) | is_intercept
        pull = pull if free is None else pull * free
        step = secants.solve(pull, free, diagonal).neg_()
        gain = -float(pull.dot(step))
        if objective.l1:
            is_done = gain <= tolerance / 5 and not _may_slide(
                pull * is_penalised, point, tolerance
            )
        else:
            is_done = _has_settled(values, gain, tolerance)
        if is_done and not _may_hide_more(
            objective, diagonal.of_centred(pull).view(-1) * (1 if free is None else free), tolerance
        ):
            yield Iterate(point.view_as(weights), value, True)
            return

        for length in (0.4**tries for tries in range(25)):
            moved = torch.add(point, step, alpha=length)
            if signs is not None:  # a weight stops at zero, and the intercept makes up for its mean
                moved -= diagonal.centred(moved * (moved * signs < 0))
            new_value, gradient = objective.evaluate(moved.view_as(weights))
            foreseen = min(0, float(pull.dot(change := moved - point)))
            if new_value <= value + 1e-4 * foreseen + ROUNDING * value:
                break
        else:
            if secants.forget():  # they have led astray
                continue
            yield Iterate(point.view_as(weights), value, gain < 1e-10)  # rounding allows no more
            return
        secants.add(change, gradient.view(-1) - slope)
        point, slope, value = moved, gradient.view(-1), new_value
        values.append(value)
        yield Iterate(point.view_as(weights), value, False)


def _has_settled(values: Sequence[float], gain: float, tolerance: float) -> bool:
    """A gain that is predicted from a diagonal is too low where columns are correlated.

    So either it is minute, or the last third of the steps gained next to nothing too.
    """
    recent = max(2, len(values) // 3)
    has_slowed = len(values) > recent and values[-1 - recent] - values[-1] <= tolerance / 2
    return gain <= tolerance / (10 if has_slowed else 1_000)


def _may_slide(pull: Tensor, point: Tensor, tolerance: float) -> bool:
    """Under L1 a weight can pass whole to a column that is nearly the same, at a constant slope."""
    return float((pull * point).abs_().max()) > _SLIDE * max(tolerance, 1e-9)


def _may_hide_more(objective: Objective, pull: Tensor, tolerance: float) -> bool:
    """The difference of two large columns can be as flat as the ridge, whatever the diagonal says.

    Without a ridge there is no such bound, and the usual one stands in.
    """
    ridge = max(objective.l2, 1 / len(objective.rows))
    return float(pull.square().sum()) / ridge / 2 > 10 * max(tolerance, 1e-9)


class Secants:
    """The last steps and their changes in the gradient, in a ring."""

    def __init__(self, like: Tensor) -> None:
        self.pairs, self.count = like.new_empty(2, _MEMORY, len(like)), 0

    def add(self, step: Tensor, change: Tensor) -> None:
        self.pairs[0, self.count % _MEMORY], self.pairs[1, self.count % _MEMORY] = step, change
        self.count += 1

    def forget(self) -> bool:
        """Whether there were any."""
        had_some, self.count = self.count > 0, 0
        return had_some

    def solve(self, vector: Tensor, free: Tensor | None, diagonal: Diagonal) -> Tensor:
        """The two loops of L-BFGS, as products with the inverse of one small triangle."""
        steps, changes = self.pairs[:, : self.count]
        steps, changes = (steps, changes) if free is None else (steps * free, changes * free)
        products = steps @ changes.T
        bends, ages = products.diagonal().tolist(), range(max(0, self.count - _MEMORY), self.count)
        if not (order := [at % _MEMORY for at in ages if bends[at % _MEMORY] > 0]):
            return diagonal.solve(vector, free)
        ordered = torch.from_numpy(np.eye(len(steps))[order]).to(vector)  # convex, the oldest first
        triangle = ordered @ products @ ordered.T
        inverse = ordered.T @ torch.linalg.solve_triangular(triangle, ordered, upper=True)
        first, latest = inverse @ (steps @ vector), changes[order[-1]]
        scale = bends[order[-1]] / latest.dot(diagonal.solve(latest, free))
        result = diagonal.solve(torch.addmv(vector, changes.T, first, alpha=-1), free).mul_(scale)
        return result.addmv_(steps.T, (products.diagonal() * first - changes @ result) @ inverse)
