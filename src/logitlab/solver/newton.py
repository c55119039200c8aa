"""Newton's method: exact gradients, sampled curvature, quasi-Newton updates and a line search."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

from torch import Tensor

from .curvature import LARGEST_MATRIX, Curvature, hessian_cost, representative_sample
from .l1_step import l1_step
from .objective import Objective
from .rows import Rows

MAX_ITERATIONS = 300
_EASING, _LEAST_CAUTION = 0.01, 1e-6  # of the damping under L1, after a step that went as foreseen
_GATHERING = 12  # copying a row into a new sample, in units of its share of a pass
ROUNDING = 1e-14  # a relative change in the objective that float64 sums cannot be trusted to show


@dataclass(frozen=True)
class Iterate:
    weights: Tensor
    value: float
    converged: bool
    slopes: Tensor | None = None  # of the loss alone, where the method has them at hand


def last_of(iterates: Iterator[Iterate], most: int = MAX_ITERATIONS) -> Iterate:
    return deque(islice(iterates, most), maxlen=1)[0]


@dataclass(frozen=True)
class Prices:
    """Of a Hessian as a matrix, in passes over the rows."""

    sample_size: int
    of_all_rows: float
    factoring: float
    is_affordable: bool

    @classmethod
    def of(cls, objective: Objective) -> Prices:
        family, rows = objective.family, objective.rows
        count, cells = family.outputs * rows.matrix.width, rows.matrix.row_cells
        size = max(4_000, 25 * min(count, cells * family.outputs), len(rows) // 50)
        cost, sampled = hessian_cost(family, rows), len(rows) if len(rows) < 2 * size else size
        is_cheap = cost * sampled < 300 * len(rows) or sampled * count**2 < 1e10
        factoring = count**3 / 150 / (len(rows) * cells)
        return cls(size, cost, factoring, count <= LARGEST_MATRIX and is_cheap)


def newton_iterates(
    objective: Objective, start: Tensor | None, tolerance: float, free: Tensor | None = None
) -> Iterator[Iterate]:
    """Until the next step is predicted to gain less than `tolerance`.

    Without L1, `free` may mark the weights that are to move from `start`.
    """
    family, rows, l1 = objective.family, objective.rows, objective.penalty.l1.view(-1)
    prices = Prices.of(objective)
    size = prices.sample_size
    sample = representative_sample(rows, size, family.classes)
    weights = _rough_solution(objective, sample) if start is None else start
    value, gradient = objective.evaluate(weights)
    if not math.isfinite(value):
        raise FloatingPointError("the objective is not finite")

    curvature: Curvature | None = None
    gain, age = math.inf, 0
    caution = 1 if objective.l1 and 2 * len(l1) > len(rows) else _LEAST_CAUTION
    while True:
        if curvature is None:
            curvature, age = Curvature(objective, sample, weights), 0
        slope, flat = gradient.view(-1), weights.view(-1)
        if objective.l1:
            step = l1_step(curvature, slope, flat, l1, caution)
        else:
            step = -curvature.solve(slope if free is None else slope * free, free)
        previous, gain = gain, -float(slope.dot(step) + l1.dot((flat + step).abs() - flat.abs()))
        step = step.view_as(weights)
        if family.outputs > 1:  # moving all intercepts together changes nothing
            step[:, 0] -= step[:, 0].mean()
        if objective.l1 and abs(gain) <= tolerance and caution > _LEAST_CAUTION:  # it may hide more
            gain, caution = previous, _LEAST_CAUTION
            continue
        if abs(gain) <= tolerance:
            yield Iterate(weights + step, value - gain / 2, True)
            return

        found = _line_search(objective, weights, step, value, gain)
        if found is None and age == 0 and len(sample) == len(rows):
            yield Iterate(weights, value, abs(gain) < 1e-10)  # rounding allows no more
            return
        if found is not None:
            is_whole = found[0].equal(step)
            caution = min(1, caution * (_EASING if is_whole else 1 / _EASING))
            step, value, new_gradient = found
            curvature.learn(step.view(-1), (new_gradient - gradient).view(-1))
            weights, gradient = weights + step, new_gradient
        yield Iterate(weights, value, False)

        # New curvature is bought when it costs fewer passes than the present pace would take.
        age += 1
        grow = len(sample) < len(rows) and (found is None or gain < 1e-2)
        share = min(1, len(sample) * (3 if grow else 1) / len(rows))
        price = (prices.of_all_rows + _GATHERING * grow) * share + prices.factoring
        pace = previous / gain if gain > 0 else 0
        to_go = math.log(gain / tolerance) / math.log(min(pace, 1e3)) if pace > 1 else math.inf
        if found is None or (to_go > 2 + price and age >= min(price / 2, 12)):
            curvature = None
            if grow:
                size *= 3
                sample = representative_sample(rows, size, family.classes)


def _rough_solution(objective: Objective, sample: Rows) -> Tensor:
    """Most of the way to the optimum can be covered on a sample."""
    if 4 * len(sample) > len(objective.rows):
        return objective.null_weights()
    ridge = max(objective.l2, 1 / len(sample))  # a sample may be separable where the whole is not
    iterates = newton_iterates(replace(objective, rows=sample, l2=ridge), None, 1e-3)
    return last_of(iterates, 20).weights


def _line_search(
    objective: Objective, weights: Tensor, step: Tensor, value: float, gain: float
) -> tuple[Tensor, float, Tensor] | None:
    """The part of the step that lowers the objective enough, and the value and gradient there."""
    length = 1.0
    for _ in range(30 if gain > 0 else 0):
        new_value, gradient = objective.evaluate(weights + length * step)
        if new_value <= value - 1e-4 * length * gain + ROUNDING * value:
            return length * step, new_value, gradient
        overshoot = new_value - value + length * gain
        length *= min(0.5, max(0.1, length * gain / 2 / overshoot))  # a parabola's minimum
        if length * gain < ROUNDING * value:  # such a step would pass the test, and gain nothing
            break
    return None
