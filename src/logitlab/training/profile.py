"""Confidence limits and p-values from the profile of Firth's penalised likelihood."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from scipy.optimize import brentq
from scipy.special import ndtr
from torch import Tensor

from ..solver.exact import solve
from ..solver.firth import FirthObjective
from ..solver.matrix import Matrix
from ..solver.rows import Rows
from .values import Inference, Limits

_DOUBLINGS = 12


def profile_limits(objective: FirthObjective, inference: Inference) -> Limits:
    assert inference.redundancy is not None and inference.errors is not None
    rows, kept = objective.rows.to(torch.device("cpu")), objective.kept
    own = inference.coefficients.of_weight[kept]
    mapping = torch.from_numpy(
        inference.redundancy.mapped(inference.coefficients)[own][:, kept].toarray()
    )
    columns = rows.matrix.full()[:, kept]
    best = torch.linalg.solve(mapping, torch.from_numpy(inference.values[0, own]))

    low, high, p_values = np.full((3, *inference.values.shape), np.nan)
    for at, row in enumerate(own):
        # The same model, in which this coefficient stands in the place of its own weight.
        change = torch.eye(len(kept), dtype=mapping.dtype)
        change[at] = mapping[at]
        matrix = Matrix(columns @ change.inverse(), folded=True)
        changed = replace(
            objective,
            rows=Rows(matrix, rows.labels, rows.sample_weights),
            kept=np.arange(len(kept)),
        )
        distance = _profile(changed, (change @ best)[None], at)
        value, reach = inference.values[0, row], inference.quantile * inference.errors[0, row]
        low[0, row] = _crossing(distance, value, -reach, inference.quantile)
        high[0, row] = _crossing(distance, value, reach, inference.quantile)
        p_values[0, row] = 2 * ndtr(-distance(0))
    return Limits(low, high, p_values)


def _profile(objective: FirthObjective, best: Tensor, at: int) -> Callable[[float], float]:
    """The root of the deviance that is lost by holding one weight at some value."""
    least = objective.evaluate(best)[0]
    free = torch.arange(best.numel()) != at
    known = {float(best[0, at]): (best, 0.0)}

    def distance(value: float) -> float:
        if value not in known:
            near, *others = sorted(known, key=lambda other: abs(other - value))
            start = known[near][0].clone()
            if others and abs(share := (value - near) / (others[0] - near)) < 1:
                start.lerp_(known[others[0]][0], share)  # the other weights move nearly in line
            start[0, at] = value
            found = solve(objective, start, tolerance=1e-9 / objective.size, free=free)
            known[value] = (
                found.weights,
                math.sqrt(max(0, 2 * objective.size * (found.value - least))),
            )
        return known[value][1]

    return distance


def _crossing(distance: Callable[[float], float], value: float, reach: float, goal: float) -> float:
    """Where the distance reaches the goal, in the direction of `reach`."""
    near = value
    for far in value + reach * 2.0 ** np.arange(_DOUBLINGS):
        if distance(far) > goal:
            return float(brentq(lambda x: distance(x) - goal, near, far, xtol=1e-6 * abs(reach)))
        near = far
    return math.nan
