"""The interaction of two columns."""

import itertools
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from ...base.arrays import Floats
from .. import sql_text
from .term import AnyTerm, ByColumn, Coefficient, Input, Product, Sparse, Term

_MOST_DENSE = 150  # weights


@dataclass(frozen=True)
class Pair(Term):
    """The products of two terms' contrasts."""

    kind = "pair"
    bends = True
    first: AnyTerm
    second: AnyTerm

    def __post_init__(self) -> None:
        if len(self.inputs) != 2:
            raise ValueError("a pair is of two single columns")

    @property
    def inputs(self) -> tuple[Input, ...]:
        return self.first.inputs + self.second.inputs

    @property
    def axes(self) -> tuple[Input, ...]:
        """A column times itself has only one."""
        return tuple({part.column: part for part in self.inputs}.values())

    @cached_property
    def width(self) -> int:
        return len(contrasted(self.first)) * self._second_width

    @cached_property
    def _second_width(self) -> int:
        return len(contrasted(self.second))

    @cached_property
    def slots(self) -> int:
        """Two columns give a row one product that is not 0, of very many if they have levels."""
        are_columns = self.inputs == (self.first, self.second)
        return int(are_columns and self.width > _MOST_DENSE)

    def encode(self, rows: ByColumn) -> Floats | Sparse:
        if self.coded:
            a, b = self.first.lone_contrast(rows), self.second.lone_contrast(rows)
            return Sparse(a.codes * self._second_width + b.codes, a.values * b.values)
        products = self.first.contrasts(rows)[:, None] * self.second.contrasts(rows)
        return products.reshape(self.width, products.shape[-1])

    def sql(self, values: Mapping[str, str], weights: Floats) -> str:
        firsts, seconds = self.first.sql_contrasts(values), self.second.sql_contrasts(values)
        sums = (sql_text.weighted_sum(row, seconds) for row in weights.reshape(len(firsts), -1))
        return sql_text.total([f"{first} * {rest}" for first, rest in zip(firsts, sums)])

    def coefficients(self) -> list[Coefficient]:
        return [
            Coefficient(
                f"{a.name} × {b.name}",
                a.product + b.product,
                _expanded(a, b),
                self.name,
                step=a.step * b.step,
            )
            for a, b in itertools.product(contrasted(self.first), contrasted(self.second))
        ]


def contrasted(term: Term) -> list[Coefficient]:
    return [coefficient for coefficient in term.coefficients() if not coefficient.is_reference]


def _expanded(a: Coefficient, b: Coefficient) -> dict[Product, float]:
    """Two sums, multiplied out."""
    expansion: dict[Product, float] = defaultdict(float)
    for (first, x), (second, y) in itertools.product(a.expansion.items(), b.expansion.items()):
        expansion[first + second] += x * y
    return expansion
