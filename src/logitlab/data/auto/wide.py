"""One ridge for terms that are too wide for a Hessian: the evidence, by conjugate gradients."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import expit

from ...base.arrays import Floats
from ...model.encoder import Encoder
from ...model.terms.term import Term
from .evidence import LEAST_RIDGE
from .sample import Sample, Singles

_ROUNDS = 8
_SETTLED = 1.15  # a ridge that changes by less than this factor


def shared_ridge(terms: Sequence[Term], offsets: Singles, sample: Sample) -> float:
    """`offsets` are the logits of the other terms."""
    matrix = _matrix_of(Encoder(tuple(terms)), sample)
    squares, width = matrix * matrix, matrix.shape[1]
    is_slope = np.arange(width) > 0
    probe = np.random.default_rng(0).choice([-1.0, 1.0], width) * is_slope
    weights, ridge = np.zeros((len(offsets), width)), max(1.0, float(squares.sum()) / len(sample))
    for _ in range(_ROUNDS):
        freedom, ridges = 0.0, np.where(is_slope, ridge, 0.0)
        for own, offset, outcomes in zip(weights, offsets, sample.outcomes):
            probabilities = expit(offset + matrix @ own)
            # The floor keeps a step from overshooting where the model is sure.
            curvature = sample.worth * (probabilities * (1 - probabilities)).clip(0.01)
            slope = sample.worth * (outcomes - probabilities) @ matrix - ridges * own
            diagonal = curvature @ squares + ridges
            own += _solved(matrix, curvature, ridges, diagonal, slope)
            # Hutchinson's estimate of the trace of (H + ridge)^-1 H.
            bent = (curvature * (matrix @ probe)) @ matrix
            freedom += probe @ _solved(matrix, curvature, ridges, diagonal, bent)
        size = float(np.square(weights[:, 1:]).sum())
        before = ridge
        ridge = min(max(max(freedom, 0) / max(size, 1e-12), LEAST_RIDGE), len(sample))
        if 1 / _SETTLED < ridge / before < _SETTLED:
            break
    return ridge


def _matrix_of(encoder: Encoder, sample: Sample) -> Any:
    design = encoder.encode(sample.rows)
    dense = np.column_stack([np.ones(len(design)), design.dense])
    if not design.levels:
        return dense
    return scipy.sparse.hstack([scipy.sparse.csr_array(dense), design.sparse_levels().T], "csr")


def _solved(matrix: Any, curvature: Floats, ridges: Floats, diagonal: Floats, to: Floats) -> Floats:
    def bend(vector: Floats) -> Floats:
        return (curvature * (matrix @ vector)) @ matrix + ridges * vector

    hessian = LinearOperator((len(to), len(to)), bend, dtype=float)
    return cg(hessian, to, rtol=0.01, maxiter=40, M=scipy.sparse.diags_array(1 / diagonal))[0]
