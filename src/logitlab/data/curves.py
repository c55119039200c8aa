"""Where a number's curve gets its knots, unless `features=auto` chooses them."""

import itertools

import numpy as np

from ..base.arrays import Floats
from ..base.observations import Observations, Ranked
from ..model.terms.curve import Curve, Piece
from ..model.terms.number import Number
from ..model.terms.spline import Spline, spline_basis

# A piece of weight 1 lifts the log odds by this much from one knot to the next. Under the L2
# penalty, that sets how far a curve may bend away from a straight line.
PIECE_RISE = 0.35
TAIL_ROWS = 10
# Harrell's quantiles, by the fewest rows of the rarest class that bear so many knots.
_SPLINE_SHARES = {
    500: (0.05, 0.275, 0.5, 0.725, 0.95),
    100: (0.05, 0.35, 0.65, 0.95),
    0: (0.1, 0.5, 0.9),
}


def fit_pieces(line: Number, values: Floats, some: Observations, count: int) -> Curve | None:
    """Knots at equal shares of the rows, and at ever smaller shares in the two tails."""
    rows = {line.column: values}
    ranked, filled = Ranked(line.known(rows), some), line.filled(rows)
    tails = 1 / count / 2 ** np.arange(1, 6)
    tails = tails[tails * ranked.size >= TAIL_ROWS]
    shares = np.concatenate([np.linspace(0, 1, count + 1), tails, 1 - tails])
    knots = np.unique(ranked.nearest(shares)).tolist()
    if len(knots) < 3:
        return None
    pieces = tuple(
        Piece(low, high, float(some.mean(filled.clip(low, high))), (high - low) / PIECE_RISE)
        for low, high in itertools.pairwise(knots)
    )
    return Curve(line, pieces)


def fit_spline(line: Number, values: Floats, some: Observations, events: int) -> Spline | None:
    """Where many rows share a value, the knots are quantiles of the distinct values."""
    rows = {line.column: values}
    ranked = Ranked(line.known(rows), some)
    distinct = np.unique(ranked.values)
    suited = (s for fewest, s in _SPLINE_SHARES.items() if events >= fewest)
    if not (shares := next((s for s in suited if len(s) <= len(distinct)), None)):
        return None
    if not np.diff(knots := ranked.quantiles(shares)).all():
        knots = np.quantile(distinct, shares)
    joints = tuple(knots.tolist())
    basis = spline_basis(line.filled(rows), joints)
    centers = some.mean(basis)
    scales = np.sqrt(some.mean(np.square(basis - centers[:, None])))
    return Spline(line, joints, tuple(centers.tolist()), tuple(scales.tolist()))
