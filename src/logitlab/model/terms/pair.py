"""The interaction of two columns."""

import itertools
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from ...base.arrays import Floats
from .term import AnyInput, ByColumn, Coefficient, Input, Product, Term


@dataclass(frozen=True)
class Pair(Term):
    """The products of two terms' contrasts."""

    kind = "pair"
    bends = True
    first: AnyInput
    second: AnyInput

    def __post_init__(self) -> None:
        if any(part.inputs != (part,) for part in self.inputs):
            raise ValueError("a pair is of two single columns")

    @property
    def inputs(self) -> tuple[Input, ...]:
        return self.first, self.second

    @cached_property
    def width(self) -> int:
        return len(_contrasted(self.first)) * len(_contrasted(self.second))

    def encode(self, rows: ByColumn) -> Floats:
        products = self.first.contrasts(rows)[:, None] * self.second.contrasts(rows)
        return products.reshape(self.width, products.shape[-1])

    def coefficients(self) -> list[Coefficient]:
        return [
            Coefficient(f"{a.name} × {b.name}", a.product + b.product, _expanded(a, b), self.name)
            for a, b in itertools.product(_contrasted(self.first), _contrasted(self.second))
        ]


def _contrasted(term: Input) -> list[Coefficient]:
    return [coefficient for coefficient in term.coefficients() if not coefficient.is_reference]


def _expanded(a: Coefficient, b: Coefficient) -> dict[Product, float]:
    """Two sums, multiplied out."""
    expansion: dict[Product, float] = defaultdict(float)
    for (first, x), (second, y) in itertools.product(a.expansion.items(), b.expansion.items()):
        expansion[first + second] += x * y
    return expansion
