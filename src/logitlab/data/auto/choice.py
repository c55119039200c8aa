"""Which terms a model gets, and each one's penalty."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from ...base.arrays import Ints
from ...base.batching import grouped
from ...base.blas import one_blas_thread
from ...model.encoder import Encoder
from ...model.terms.levels import Levels
from ...model.terms.number import Number
from ...model.terms.term import Input, Term
from ...model.terms.words import Words
from ...tables.table import Table
from .evidence import Candidate, Fit, candidate
from .knots import Spread
from .pairs import new_pairs, side_of
from .sample import draw_sample
from .vocabulary import without_pairs
from .wide import shared_ridge

# A Hessian's work grows with the square of the weights, and its inverse's with the cube.
_MOST_WEIGHTS, _MOST_FOR_ALL_CLASSES = 1_500, 8_000
_MOST_CELLS = 150_000_000  # that curves and pairs add to the encoded training rows
_MOST_LEVELS = 150  # of a category within the Hessian
_MOST_SIDES = 80
_FEWEST_PIECES, _MOST_PIECES = 6, 24
_FIRST_ROUNDS, _LATER_ROUNDS, _SEARCHES_FOR_PAIRS = 5, 3, 2
_LEAST_BEND = 0.5  # degrees of freedom, of a curve that the evidence is against
_LEAST_EVIDENCE = 1.0  # for something made from a date


def choose_terms(plain: Sequence[Term], table: Table, rows: Ints) -> Encoder:
    """`plain` has the lines, levels and words, and any pairs that the user named."""
    sample = draw_sample(table, rows)
    narrow = [term for term in plain if not _is_wide(term)]
    wide = [[term] for term in plain if _is_wide(term)]
    if (width := _width(narrow)) > _MOST_WEIGHTS:
        narrow, wide = [], [narrow, *wide]
    most = min(_MOST_WEIGHTS, _MOST_FOR_ALL_CLASSES // len(table.classes))
    room = min(most - width, _MOST_CELLS // len(rows))

    fit = Fit(sample)
    dated = {name: made.part for name, made in table.derived.items() if made.is_dated}
    with one_blas_thread():  # so that the rounding, and the choice, is the same on any cores
        candidates = _choose_narrow(narrow, dated, fit, room)
        chosen = [(one.term, one.ridge / sample.worth) for one in candidates]
        chosen += [one for terms in wide for one in _choose_wide(terms, fit)]
    place = {term.name: at for at, term in enumerate(plain)}
    chosen.sort(key=lambda one: place.get(one[0].name, len(plain)))
    return Encoder(*zip(*chosen))


def _is_wide(term: Term) -> bool:
    return term.width > _MOST_LEVELS or (term.coded and not isinstance(term, Levels))


def _width(terms: Iterable[Term]) -> int:
    return sum(term.width for term in terms)


def _choose_wide(terms: list[Term], fit: Fit) -> list[tuple[Term, float]]:
    """Terms that share a ridge. A text is tried with and without its pairs of words."""
    loss, ridge = shared_ridge(terms, fit.logits, fit.sample)
    if isinstance(terms[0], Words) and (plainer := without_pairs(terms[0], fit.sample.rows)):
        plainer_loss, plainer_ridge = shared_ridge([plainer], fit.logits, fit.sample)
        if plainer_loss < loss:
            return [(plainer, plainer_ridge)]
    return [(term, ridge) for term in terms]


def _choose_narrow(
    plain: Sequence[Term], dated: Mapping[str, str], fit: Fit, room: int
) -> list[Candidate]:
    """`room` is the number of weights that curves and pairs may add."""
    sample = fit.sample
    # A flag is a number too, but like one of two values it has labels and no line.
    lines = (term for term in plain if isinstance(term, Number) and not term.grid(None).labels)
    spreads = {line.name: Spread(line, sample.rows[line.name]) for line in lines}
    spreads = {name: spread for name, spread in spreads.items() if len(spread.values) > 1}
    curves = _curves(spreads.values(), len(sample), room * 2 // 3)
    candidates = [
        candidate(t, "line" if isinstance(t, Number) else "levels", sample) for t in plain
    ]
    candidates += [candidate(curve, "curve", sample) for curve in curves]
    fit.settle(candidates, _FIRST_ROUNDS)

    freedoms = Counter[str]()
    for one in candidates:
        freedoms.update({one.term.name: one.freedom})
    strongest = dict(freedoms.most_common(_MOST_SIDES))
    inputs = (term for term in plain if isinstance(term, Input) and term.name in strongest)
    sides = [side_of(term, spreads.get(term.name), sample) for term in inputs] if room > 0 else []
    for search in range(_SEARCHES_FOR_PAIRS):
        taken = {frozenset(part.column for part in one.term.inputs) for one in candidates}
        used = _width(one.term for one in candidates) - _width(plain)
        pairs = new_pairs(sides, fit, taken, room - used, search == 0)
        if not (pairs := [one for one in pairs if one.term.name not in sample.rows]):
            break
        candidates += pairs
        fit.settle(candidates, _LATER_ROUNDS)

    # One at a time, since two that say the same each look needless beside the other.
    while weakest := _weakest_of(dated, candidates, fit):
        candidates = [one for one in candidates if one.term.name != weakest]
        fit.settle(candidates, 1)
    return [one for one in candidates if not _is_straight(one, fit)]


def _curves(spreads: Iterable[Spread], rows: int, room: int) -> list[Term]:
    """In as much detail as the rows bear and the room allows."""
    spreads = [spread for spread in spreads if len(spread.values) > 2]
    wanted = int(min(max(math.sqrt(rows) / 4, _FEWEST_PIECES), _MOST_PIECES))
    each = room // max(1, len(spreads))
    if each < 3:
        return []
    is_roomy = each >= wanted + 4  # detail takes a few more pieces
    curves = (spread.curve(min(wanted, each), detailed=is_roomy) for spread in spreads)
    return [replace(curve, smooth=True) for curve in curves if curve.width > 1]


def _is_straight(one: Candidate, fit: Fit) -> bool:
    return one.family == "curve" and one.freedom < _LEAST_BEND and fit.evidence([one]) < 0


def _weakest_of(parts: Mapping[str, str], candidates: Sequence[Candidate], fit: Fit) -> str | None:
    """The column of these with the least evidence, if that is too little and no pair needs it."""
    by_name = {same[0].term.name: same for same in grouped(candidates, lambda one: one.term.name)}
    paired = {p.column for one in candidates if len(one.term.inputs) > 1 for p in one.term.inputs}
    evidence = {n: fit.evidence(by_name[n]) for n in parts if n in by_name and n not in paired}
    weak = [name for name in evidence if evidence[name] < _LEAST_EVIDENCE]
    # Two times can stand in for their gap, but only until new rows pass the training range.
    weak.sort(key=lambda name: (parts[name] == "gap", evidence[name]))
    return weak[0] if weak and len(by_name) > 1 else None
