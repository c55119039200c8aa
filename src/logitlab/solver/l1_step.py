"""The step that minimises a quadratic model of the loss plus the L1 penalty, with exact zeros."""

import torch
from torch import Tensor

from .curvature import Curvature


def l1_step(
    curvature: Curvature, gradient: Tensor, weights: Tensor, l1: Tensor, caution: float
) -> Tensor:
    """Guess the signs, solve for the weights that are not zero, and repeat until they agree.

    `caution`, up to 1, scales the damping.
    """
    penalised = l1 > 0
    point, slope = weights, gradient
    damping = first_error = None
    for _ in range(30):
        signs = (
            torch.where(point != 0, point.sign(), -slope.sign() * (slope.abs() > l1)) * penalised
        )
        free = (signs != 0) | ~penalised
        pull = (slope + l1 * signs) * free
        error = float((pull.square() / curvature.diagonal).sum().sqrt())
        if damping is None or first_error is None:
            # More free weights than the data can fix would send the step off without bound.
            damping, first_error = caution * min(0.1 * error, 1.0), error
        if error <= 1e-3 * first_error:
            break
        for _ in range(5):
            move = -curvature.solve(pull * free, free, damping)
            backwards = (point == 0) & (move * signs < 0)
            if not backwards.any():
                break
            free &= ~backwards
        move[backwards] = 0

        # Weights that would change sign stop at zero. Up to the first of them, descent is certain.
        crossing = torch.where(move * signs < 0, -point / move, torch.inf)
        length, safe = 1.0, min(1.0, float(crossing.min()))
        while True:
            change = torch.where(crossing <= length, -point, length * move)
            bent = curvature.times(change) + damping * curvature.diagonal * change
            if pull.dot(change) + change.dot(bent) / 2 < 0 or length <= safe:
                break
            length = safe if length < max(2 * safe, 0.002) else length / 2
        point, slope = point + change, slope + bent
    return point - weights
