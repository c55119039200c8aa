"""A ridge for each term, by maximum marginal likelihood ("evidence"). No row is held out.

A ridge of l on the summed loss is a normal prior with the variance 1 / l on a term's weights.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Literal

import numpy as np
from scipy.linalg import lapack
from scipy.special import expit

from ...base.arrays import Floats
from ...base.batching import grouped
from ...base.threads import in_threads
from ...model.terms.term import Term
from .sample import Sample, Singles, row_losses

type Family = Literal["line", "curve", "levels", "pair"]
_LEAST_RIDGE = 0.1
# A term's ridge leans on its family's, and that on the usual one, by this many degrees of freedom.
_LEANING_ON_FAMILY, _LEANING_ON_USUAL = 1, 3
_USUAL_RIDGES: dict[Family, float] = {"line": 16, "curve": 64, "levels": 8, "pair": 30}
_FEW_TERMS, _EVENTS_A_TERM = 8, 4
_HEAD_START = 4  # ridges start this much weaker, since they rise faster than they fall


@dataclass
class Candidate:
    term: Term
    family: Family  # terms whose effects are expected to be of one size
    block: Singles  # width x rows, centred
    ridge: float  # 0 until it is fitted
    weights: Floats  # questions x width
    freedom: float = 0  # effective degrees of it
    span: range = range(0)  # its place in the last fit


def candidate(term: Term, family: Family, sample: Sample, ridge: float = 0) -> Candidate:
    block = term.encode(sample.rows)
    if term.coded:
        block = block == np.arange(term.width)[:, None]
    block = block.astype(np.float32)
    block -= block.mean(axis=1, keepdims=True)
    return Candidate(term, family, block, ridge, np.zeros((len(sample.outcomes), term.width)))


class Fit:
    """A logistic regression for each question, on candidates whose ridges they share."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        shares = sample.outcomes.mean(axis=1, dtype=float).clip(1e-6, 1 - 1e-6)
        self.intercepts = np.log(shares / (1 - shares))

    def settle(self, candidates: Sequence[Candidate], rounds: int) -> None:
        """Newton steps in turn with new ridges. The candidates are updated in place."""
        ones = np.ones((1, len(self.sample)), np.float32)
        for family in grouped(candidates, lambda one: one.family):
            for one in family:
                one.ridge = one.ridge or _usual_ridge(family) / _HEAD_START
        self.design = np.vstack([ones, *(c.block for c in candidates)])
        ends = accumulate((c.term.width for c in candidates), initial=1)
        for one, (start, stop) in zip(candidates, pairwise(ends)):
            one.span = range(start, stop)
        weights = np.hstack([self.intercepts[:, None], *(c.weights for c in candidates)])
        for _ in range(rounds):
            self._linearise(weights)
            grams = in_threads(self._gram, self.curvatures, self.residuals.size)
            targets = self.residuals @ self.design.T + [g @ w for g, w in zip(grams, weights)]
            self.ridges = ridges = np.zeros(len(self.design))
            for one in candidates:
                ridges[one.span] = one.ridge
            self.covariances = [_inverse(gram, ridges) for gram in grams]
            best = np.array([c @ target for c, target in zip(self.covariances, targets)])
            weights = self._towards(best, weights, ridges)
            freedoms = np.sum([1 - ridges * c.diagonal() for c in self.covariances], axis=0)
            for one in candidates:
                one.weights = weights[:, one.span]
                one.freedom = max(0.0, float(freedoms[one.span].sum()))
            _renew_ridges(candidates, self.sample)
        self.intercepts = weights[:, 0]
        self._linearise(weights)

    def evidence(self, some: Sequence[Candidate]) -> float:
        """The log Bayes factor for these together, beside the others, by Savage and Dickey."""
        at = np.concatenate([one.span for one in some])
        weights = np.hstack([one.weights for one in some])
        covariances = np.array([covariance[at[:, None], at] for covariance in self.covariances])
        fit = np.vdot(weights, np.linalg.solve(covariances, weights[:, :, None]))
        return float(fit + np.linalg.slogdet(self.ridges[at] * covariances)[1].sum()) / 2

    def _linearise(self, weights: Floats) -> None:
        self.logits = weights.astype(np.float32) @ self.design
        probabilities, worth = expit(self.logits), np.float32(self.sample.worth)
        self.residuals = worth * (self.sample.outcomes - probabilities)
        # The floor keeps denormal numbers, which are slow, out of the products.
        self.curvatures = worth * (probabilities * (1 - probabilities)).clip(1e-7)

    def _gram(self, curvature: Singles) -> Floats:
        scaled = self.design * np.sqrt(curvature)
        return (scaled @ scaled.T).astype(float)

    def _towards(self, best: Floats, weights: Floats, ridges: Floats) -> Floats:
        """As much of each question's step as lowers its objective."""

        def objectives(at: Floats, logits: Singles) -> Floats:
            losses = row_losses(logits, self.sample.outcomes).sum(axis=1, dtype=float)
            return self.sample.worth * losses + np.square(at) @ ridges / 2

        before = objectives(weights, self.logits)
        for _ in range(8):
            is_worse = objectives(best, best.astype(np.float32) @ self.design) > before + 1e-3
            if not is_worse.any():
                break
            best[is_worse] = (best + weights)[is_worse] / 2
        return best


def _usual_ridge(family: Sequence[Candidate]) -> float:
    """The more terms there are, the less each is expected to add."""
    return _USUAL_RIDGES[family[0].family] * max(1, len(family) / _FEW_TERMS)


def strongest_ridge(width: int, sample: Sample) -> float:
    """It leaves little of an effect, and yet a gradient optimizer's usual rate stays stable."""
    return max(len(sample), 4 * width)


def _renew_ridges(candidates: Sequence[Candidate], sample: Sample) -> None:
    """MacKay's update: the degrees of freedom over the squares of the weights."""
    most = sample.worth * strongest_ridge(sum(one.term.width for one in candidates), sample)
    for family in grouped(candidates, lambda one: one.family):
        sizes = [float(np.square(one.weights).sum()) for one in family]
        usual = _LEANING_ON_USUAL / _usual_ridge(family)
        shared = (sum(one.freedom for one in family) + _LEANING_ON_USUAL) / (sum(sizes) + usual)
        # With few events for each term, some look strong by luck, so each leans harder.
        leaning = _LEANING_ON_FAMILY * max(1, _EVENTS_A_TERM * len(family) / sample.events)
        for one, size in zip(family, sizes):
            own = (one.freedom + leaning) / (size + leaning / shared)
            # A term that tells these classes nothing may tell much about the others.
            one.ridge = min(max(own if sample.sees_all_classes else shared, _LEAST_RIDGE), most)


def _inverse(gram: Floats, ridges: Floats) -> Floats:
    """The diagonal is raised a little, for the rounding of single precision."""
    for slack in (1e-6, 1e-4, 1e-2):
        matrix = gram.copy()
        matrix.flat[:: len(matrix) + 1] += ridges + slack * gram.diagonal()
        factor, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
        if not failed:
            break
    lower = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
    inverse = lower + lower.T
    inverse.flat[:: len(inverse) + 1] /= 2
    return inverse
