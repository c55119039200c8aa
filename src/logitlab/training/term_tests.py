"""A test of each whole term, and of each curve against a straight line."""

import math
from collections.abc import Callable

import numpy as np
import scipy.linalg
import torch
from scipy.special import chdtrc, fdtrc

from ..base.arrays import Floats, Ints
from ..model.encoder import Encoder
from ..solver.exact import solve
from ..solver.objective import Objective
from .inference import free_weights
from .values import Inference, Optimum, Redundancy, TermTests

type Test = Callable[[Ints], float]  # the p-value for the weights of these columns all being 0


def tests_of(encoder: Encoder, redundancy: Redundancy, kind: str, test: Test) -> TermTests:
    """As in R's drop1, a term has no test if another holds its column, or could stand in for it."""

    def is_testable(places: Ints) -> bool:
        others = np.setdiff1d(redundancy.redundant, places)
        is_echoed = redundancy.moves is not None and redundancy.moves[places][:, others].nnz > 0
        return bool(np.isin(places, redundancy.kept).any()) and not is_echoed

    def p_values(places: dict[str, Ints]) -> dict[str, float]:
        found = {name: test(at) for name, at in places.items() if is_testable(at)}
        return {name: p for name, p in found.items() if not math.isnan(p)}

    inner = {name for name, readers in encoder.readers.items() if len(readers) > 1}
    bends = {
        term.name: np.r_[block]
        for term, block in zip(encoder.terms, encoder.blocks)
        if term.bends and term.name in encoder.inputs
    }
    whole = {name: at for name, at in encoder.places.items() if name not in inner}
    return TermTests(kind, p_values(whole), p_values(bends))


def likelihood_ratio(
    objective: Objective, optimum: Optimum, inference: Inference, size: int, reference: int
) -> Test:
    """Firth's penalty stays that of the whole model, as in Heinze and Schemper (2002)."""
    assert inference.redundancy is not None
    free = free_weights(objective, inference.redundancy, reference)
    device = objective.rows.labels.device
    best = torch.from_numpy(inference.weights).to(device)
    if inference.separated is not None:  # vast weights are a poor start
        best = objective.null_weights()

    def test(places: Ints) -> float:
        start, moving = best.clone(), free.copy()
        start[:, places], moving[:, places] = 0, False
        mask = torch.from_numpy(moving.ravel()).to(device)
        lost = solve(objective, start.contiguous(), free=mask).value - optimum.value
        return float(chdtrc(free[:, places].sum(), max(0, 2 * size * lost)))

    return test


def wald(covariance: Floats, inference: Inference, reference: int) -> Test:
    """With sandwich errors it is Hotelling's F, which allows for their resting on few units."""
    coefficients, redundancy, units = inference.coefficients, inference.redundancy, inference.units
    assert redundancy is not None and inference.errors is not None
    to_coefficients, errors = redundancy.mapped(coefficients), inference.errors
    width = to_coefficients.shape[1]
    outputs = np.arange(len(covariance) // width)
    others = np.delete(outputs, reference) if len(outputs) > 1 else outputs

    def test(places: Ints) -> float:
        rows = coefficients.of_weight[np.intersect1d(places, redundancy.kept)]
        own, scales = to_coefficients[rows], errors[:, rows].ravel()
        if np.isnan(scales).any() or (count := len(scales)) >= units:
            return math.nan
        used = np.unique(own.indices)
        at = (others[:, None] * width + used).ravel()
        mapping = np.kron(np.eye(len(others)), own[:, used].toarray()) / scales[:, None]
        z = inference.values[:, rows].ravel() / scales
        inverse, rank = scipy.linalg.pinvh(
            mapping @ covariance[np.ix_(at, at)] @ mapping.T, rtol=1e-10, return_rank=True
        )
        if rank < count:
            return math.nan
        if math.isinf(units):
            return float(chdtrc(count, z @ inverse @ z))
        ratio = z @ inverse @ z * (units - count) / (count * (units - 1))
        return float(fdtrc(count, units - count, ratio))

    return test
