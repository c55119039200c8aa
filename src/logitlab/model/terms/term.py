"""What every term offers. No code outside a term's own file asks which kind it is."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
from pydantic import ConfigDict, PlainSerializer, PlainValidator

from ...base.arrays import Floats, Ints, Mask
from ...base.formats import adapter_for
from ...base.types import Tree
from ...base.wording import listing
from ...tables.cells import Cells
from ..distribution import Distribution
from ..sql_text import Inexpressible, weighted_sum

type ByColumn = Mapping[str, Any]  # each column's values, as its Input reads them
type Factor = tuple[str, str]  # a column, and which function of it: "", a level or a range
type Product = tuple[Factor, ...]  # the empty product is the intercept
MISSING = "Missing values, filled as in training"
UNSEEN = "Rare or unseen levels, scored as the pooled level or else the commonest"
_KINDS: dict[str, type[Term]] = {}


@dataclass(frozen=True)
class Coefficient:
    """A row of the coefficient table."""

    name: str
    product: Product  # what the coefficient multiplies, in the table's own units
    expansion: dict[Product, float]  # its column of the block as a sum of these; empty if none
    column: str = ""
    level: str = ""
    spread: float | None = None  # a numeric column's standard deviation, or its one step
    fill: str = ""  # what a missing value becomes
    is_reference: bool = False
    overlaps: bool = False  # with another term by design, so its redundancy is no news
    step: float = 1  # of what it multiplies, for which an odds ratio is shown
    comparison: str = ""  # such as "against No", where that step is from one value to another


class Sparse(NamedTuple):
    """A block with few entries in a row. Both are slots x rows, and a spare slot holds 0."""

    codes: Ints  # positions in the block, which rise from slot to slot
    values: Floats


@dataclass(frozen=True)
class Grid:
    """Values of a column at which to draw an effect."""

    values: Any  # as its term reads them
    labels: tuple[str, ...] = ()  # if they do not lie along an axis
    rows: tuple[int, ...] = ()  # of the training rows, at each label
    amounts: Floats | None = None  # without values: what each column of the block usually holds
    reference: int = 0  # the label that the others are compared with


class Term(ABC):
    """A frozen dataclass that encodes some columns into one block of the design matrix.

    Its `__post_init__` raises ValueError for fields that a damaged model.json could hold.
    """

    __pydantic_config__ = ConfigDict(allow_inf_nan=False)
    kind: ClassVar[str]
    bends: ClassVar[bool] = False  # with it, its columns have no single odds ratio
    only_drawn: ClassVar[bool] = False  # its coefficients mean little one by one

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            _KINDS[cls.kind] = cls

    @property
    @abstractmethod
    def inputs(self) -> tuple[Input, ...]:
        """The terms that read this one's columns: itself, or those that it is built on."""

    @property
    @abstractmethod
    def width(self) -> int:
        """The columns of its block."""

    @abstractmethod
    def encode(self, rows: ByColumn) -> Any:
        """Its block, as width x rows. If it is one-hot, each row's position in the block."""

    @abstractmethod
    def coefficients(self) -> list[Coefficient]:
        """One for each column of its block, and perhaps one for a reference level that has none."""

    @property
    def name(self) -> str:
        """Terms of one name are shown as one effect."""
        return " × ".join(part.column for part in self.inputs)

    @property
    def slots(self) -> int:
        """The codes that it gives a row."""
        return 0

    @property
    def coded(self) -> bool:
        """Whether its block is held as codes: it is one-hot, or else Sparse."""
        return self.slots > 0

    @property
    def has_amounts(self) -> bool:
        """Whether it is Sparse."""
        return self.coded

    @property
    def axes(self) -> tuple[Input, ...]:
        """What its effect is drawn against."""
        return self.inputs

    @property
    def means(self) -> Floats:
        """The block of an average training row."""
        return np.zeros(self.width)

    @property
    def knots(self) -> tuple[float, ...]:
        """Where its effect bends, along its one axis."""
        return ()

    def remarks(self, rows: ByColumn) -> list[tuple[str, str]]:
        """What it does to these rows that is news: a sentence with a gap, and what fills that."""
        return []

    def contrasts(self, rows: ByColumn) -> Floats:
        """Its block as dense columns, without that of a reference level."""
        return self.encode(rows)

    def lone_contrast(self, rows: ByColumn) -> Sparse:
        """The same in one slot. That is all there is of a number or a category."""
        (values,) = self.contrasts(rows)
        return Sparse(np.zeros((1, len(values)), np.int32), values[None])

    def sql_contrasts(self, values: Mapping[str, str]) -> list[str]:
        """The same in SQL, given the name of each column's `sql_value`."""
        raise Inexpressible(self.name)

    def sql(self, values: Mapping[str, str], weights: Floats) -> str:
        """Its block times these weights."""
        return weighted_sum(weights, self.sql_contrasts(values))


class Input(Term):
    """A term that reads one column itself. Other terms can be built on it."""

    column: str

    @property
    def inputs(self) -> tuple[Input, ...]:
        return (self,)

    @abstractmethod
    def read(self, cells: Cells, name: str) -> Any:
        """Its values in new rows, where the column is called `name`."""

    @abstractmethod
    def is_missing(self, rows: ByColumn) -> Mask:
        """The rows whose value it has to make up."""

    @abstractmethod
    def surprises(self, rows: ByColumn) -> dict[str, int]:
        """Rows that the user should hear of, counted under a sentence that says why."""

    @property
    @abstractmethod
    def filling(self) -> str:
        """What it makes up, in words."""

    @property
    def texts(self) -> tuple[str, ...]:
        """The words that it tells apart, if it reads words."""
        return ()

    def positions(self, rows: ByColumn) -> Floats | None:
        """Where to draw the rows along an axis, if the column has one."""
        return None

    def ranks(self, rows: ByColumn) -> Floats | None:
        """Numbers that put the rows in the order of its distribution; NaN for the rest."""
        return None

    @abstractmethod
    def grid(self, distribution: Distribution | None) -> Grid:
        """A model of format version 1 has no distributions."""

    def sql_value(self, cell: str, blanks: tuple[str, ...]) -> str:
        """What its other SQL starts from, for a typed cell. `blanks` are the user's words."""
        raise Inexpressible(self.name)


def _from_tree(tree: Any) -> Term:
    if not isinstance(tree, dict) or str(tree.get("kind")) not in _KINDS:
        raise ValueError(f"a term's kind is one of {listing(_KINDS)}")
    return adapter_for(_KINDS[tree["kind"]]).validate_python(tree)


def _to_tree(term: Term) -> Tree:
    return {"kind": term.kind, **adapter_for(type(term)).dump_python(term, mode="json")}


# For fields that hold a term of any kind, which is stored beside its own fields.
AnyTerm = Annotated[Term, PlainValidator(_from_tree), PlainSerializer(_to_tree)]
AnyInput = Annotated[Input, PlainValidator(_from_tree), PlainSerializer(_to_tree)]
