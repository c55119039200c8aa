"""Finding the pairs of columns whose interaction earns its place."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from ...base.arrays import Floats
from ...model.terms.levels import Levels
from ...model.terms.surface import SomeLevels, Surface
from ...model.terms.term import Input, Term
from .evidence import Candidate, Fit, candidate
from .knots import Spread
from .sample import Sample, Singles

_SHORTLIST = 30
_MOST_AT_ONCE = 10
_PROMISING, _LEAST_EVIDENCE = 0.5, 2.0
_DOUBT = 3.0  # that a table has any pair, which its first must overcome too
_STRONG_EVIDENCE = 25.0  # earns the finer sides
_PIECES, _FINER_PIECES = 5, 10
_LEVELS, _FINER_LEVELS = 8, 16
_RIDGES = np.geomspace(0.3, 1_000, 15)
_SCREENING_RIDGES = (3.0, 30.0)


@dataclass(frozen=True)
class Side:
    """A column as a few centred contrasts, in two degrees of detail."""

    coarse: Term
    finer: Term
    block: Singles  # of the coarse one


def side_of(term: Input, spread: Spread | None, sample: Sample) -> Side:
    coarse: Term = term
    finer: Term = term
    if isinstance(term, Levels):
        commonest = np.argsort(-np.array(term.rows), kind="stable").tolist()
        coarse = SomeLevels(term, tuple(sorted(commonest[:_LEVELS])))
        finer = SomeLevels(term, tuple(sorted(commonest[:_FINER_LEVELS])))
    elif spread:
        coarse = spread.curve(_PIECES, detailed=False)
        finer = spread.curve(_FINER_PIECES, detailed=True)
    return Side(coarse, finer, coarse.contrasts(sample.rows).astype(np.float32))


def new_pairs(
    sides: Sequence[Side], fit: Fit, taken: Collection[frozenset[str]], room: int, is_first: bool
) -> list[Candidate]:
    """With at most `room` weights in all. The more pairs there are, the more one must show."""
    if len(sides) < 2:
        return []
    hurdle = max(_LEAST_EVIDENCE, math.log(math.comb(len(sides), 2)))
    pairs = [
        (a, b)
        for a, b in _screened(sides, fit)
        if len(a.block) * len(b.block) <= room and {a.coarse.name, b.coarse.name} not in taken
    ][:_SHORTLIST]
    if not pairs:
        return []
    blocks = [(a.block[:, None] * b.block).reshape(-1, len(fit.sample)) for a, b in pairs]
    slopes, curvatures = _beside_the_model(np.vstack(blocks), fit)
    ends = accumulate(map(len, blocks), initial=0)
    spans = {pair: slice(*span) for pair, span in enumerate(pairwise(ends))}

    chosen: list[Candidate] = []
    while len(chosen) < _MOST_AT_ONCE:
        gains = {pair: _gain(slopes[:, s], curvatures[:, s, s]) for pair, s in spans.items()}
        spans = {p: s for p, s in spans.items() if gains[p][0] > hurdle and len(blocks[p]) <= room}
        if not spans:
            break
        best = max(spans, key=gains.__getitem__)
        if is_first and not chosen and gains[best][0] < hurdle + _DOUBT:
            break
        span, (evidence, ridge), (a, b) = spans.pop(best), gains[best], pairs[best]
        surface = Surface(a.finer, b.finer)
        if evidence < _STRONG_EVIDENCE or surface.width > room / 2:
            surface = Surface(a.coarse, b.coarse)
        detail = surface.width / len(blocks[best])
        chosen.append(candidate(surface, "pair", fit.sample, ridge * detail))
        room -= surface.width
        # What it explains is no longer there for the others to explain.
        own = curvatures[:, span, span] + ridge * np.eye(len(blocks[best]))
        shares = np.linalg.solve(own, curvatures[:, span])
        slopes = slopes - (slopes[:, None, span] @ shares)[:, 0]
        curvatures = curvatures - curvatures[:, :, span] @ shares
    return chosen


def _screened(sides: Sequence[Side], fit: Fit) -> list[tuple[Side, Side]]:
    """The promising pairs, the best first. Two matrix products give each product's own gain."""
    whitened = [_whitened(side.block, fit.curvatures.mean(axis=0)) for side in sides]
    blocks = np.vstack(whitened)
    starts = np.cumsum([0, *map(len, whitened)])[:-1]
    gains = np.zeros((len(_SCREENING_RIDGES), len(sides), len(sides)))
    for residuals, curvatures in zip(fit.residuals, fit.curvatures):
        slopes = np.square((blocks * residuals) @ blocks.T)
        squares = np.square(blocks) * np.sqrt(curvatures)
        bends = squares @ squares.T
        for gain, ridge in zip(gains, _SCREENING_RIDGES):
            each = slopes / (bends + ridge) - np.log1p(bends / ridge)
            gain += np.add.reduceat(np.add.reduceat(each, starts, axis=0), starts, axis=1)
    firsts, seconds = np.triu_indices(len(sides), 1)
    best = gains.max(axis=0)[firsts, seconds] / 2
    order = np.argsort(-best, kind="stable")[: (best > _PROMISING).sum()]
    return [(sides[firsts[at]], sides[seconds[at]]) for at in order]


def _whitened(block: Singles, curvature: Singles) -> Singles:
    """Turned so that its rows are uncorrelated where the model is unsure. A ridge is unchanged."""
    centred = block - (block @ curvature / curvature.sum())[:, None]
    return np.linalg.eigh((centred * curvature) @ centred.T)[1].T @ centred


def _beside_the_model(block: Singles, fit: Fit) -> tuple[Floats, Floats]:
    """For each question, the slope and curvature in new weights while the old ones adapt."""
    curvatures = []
    for curvature, covariance in zip(fit.curvatures, fit.covariances):
        root = np.sqrt(curvature)
        scaled = block * root
        shared = ((scaled * root) @ fit.design.T).astype(float)
        curvatures.append(scaled @ scaled.T - shared @ covariance @ shared.T)
    return (fit.residuals @ block.T).astype(float), np.array(curvatures)


def _gain(slopes: Floats, curvatures: Floats) -> tuple[float, float]:
    """The Laplace evidence for new weights under their best ridge, and that ridge."""
    bends, directions = np.linalg.eigh(curvatures)
    along = np.square((slopes[:, None] @ directions).ravel())[:, None]
    bends = bends.ravel().clip(0)[:, None]
    gains = (along / (bends + _RIDGES) - np.log1p(bends / _RIDGES)).sum(axis=0) / 2
    return float(gains.max()), float(_RIDGES[gains.argmax()])
