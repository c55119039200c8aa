"""The model's terms in the columns' own units, and the linear map from weights to them."""

import itertools
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import scipy.sparse

from ..scoring.encoder import Category, Encoder, Floats, Number

PIECE = "clipped to "

# A design column is a sum of products of raw factors; the empty product is the intercept.
Factor = tuple[str, str]  # a column, and "", a level or a piece's range
Sum = dict[tuple[Factor, ...], float]


@dataclass(frozen=True)
class Term:
    name: str
    column: str = ""
    level: str = ""
    spread: float | None = None  # the standard deviation of a numeric column
    fill: str = ""  # what a blank becomes
    is_reference: bool = False


@dataclass(frozen=True)
class Terms:
    terms: list[Term]
    from_weights: scipy.sparse.csr_array  # terms x weights
    of_weight: list[int]  # each weight's own term

    def coefficients(self, weights: Floats, reference: int) -> Floats:
        """Each other class against the reference x terms."""
        if len(weights) > 1:
            weights = np.delete(weights - weights[reference], reference, axis=0)
        return (self.from_weights @ weights.T).T


def terms_of(encoder: Encoder) -> Terms:
    terms: dict[tuple[Factor, ...], Term] = {(): Term("intercept")}
    sums: list[Sum] = [{(): 1.0}]  # for each weight; its own term comes first
    for number in encoder.numbers:
        name = number.name
        terms[((name, ""),)] = Term(name, name, spread=number.scale, fill=repr(number.fill))
        sums.append(_factors(number)[0])
        for piece in number.pieces:
            span = f"{PIECE}[{piece.low:.12g}, {piece.high:.12g}]"
            terms[((name, span),)] = Term(f"{name} {span}", name, span, fill=repr(number.fill))
            sums.append({((name, span),): 1 / piece.scale, (): -piece.center / piece.scale})

    products: dict[tuple[Factor, ...], Term] = {}
    for a, b in encoder.interactions:
        for left, right in itertools.product(
            _factors(encoder.inputs[a]), _factors(encoder.inputs[b])
        ):
            product: Sum = defaultdict(float)
            for (first, x), (second, y) in itertools.product(left.items(), right.items()):
                product[first + second] += x * y
            own = next(iter(product))
            products[own] = Term(" × ".join(map(_spell, own)), f"{a} × {b}")
            sums.append(product)

    for category in encoder.categories:
        keys = [((category.name, level),) for level in category.levels]
        for code, (key, level) in enumerate(zip(keys, category.levels)):
            is_reference = code == category.reference
            fill = category.levels[category.blank]
            terms[key] = Term(_spell(key[0]), category.name, level, None, fill, is_reference)
            # The reference level's indicator is 1 minus all the others.
            reference = (
                {key: 0.0, (): 1.0} | {keys[c]: -1.0 for c in category.contrasts}
                if is_reference
                else None
            )
            sums.append(reference or {key: 1.0})

    terms |= products
    position = {key: row for row, key in enumerate(terms)}
    entries = [(x, position[key], weight) for weight, s in enumerate(sums) for key, x in s.items()]
    values, rows, weights = zip(*entries)
    matrix = scipy.sparse.csr_array((values, (rows, weights)), (len(terms), len(sums)))
    return Terms(list(terms.values()), matrix, [position[next(iter(s))] for s in sums])


def _factors(rule: Number | Category) -> list[Sum]:
    if isinstance(rule, Number):
        return [{((rule.name, ""),): 1 / rule.scale, (): -rule.center / rule.scale}]
    return [{((rule.name, rule.levels[code]),): 1.0} for code in rule.contrasts]


def _spell(factor: Factor) -> str:
    column, level = factor
    return f"{column}={level}" if level else column
