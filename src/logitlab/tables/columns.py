"""What a column was taken to be. A model and its results store this."""

from dataclasses import dataclass
from typing import Literal

type Kind = Literal[
    "number", "category", "date", "identifier", "text", "constant", "target", "unused",
    "counts", "weights",
]  # fmt: skip


@dataclass(frozen=True)
class Column:
    """What a column of the training table was taken to be, and why."""

    name: str
    kind: Kind
    reason: str = ""
    fitted: bool = False  # of a date or a text: terms are made of it


PERCENTAGES = "percentages, as fractions"
SOME_PERCENTAGES = "some cells are percentages"
DURATIONS = "durations, in seconds"
LIMITS = "a value such as <5 is its limit"
TAGGED = "codes such as .a are missing"
TICK_BOX = "ticked or empty"
CHOICES = "lists of choices"
CASE_MATTERS = "letter case tells levels apart"
SYNONYMS = "merged spellings such as Y and yes, or low and low."
LONG_CODES = "distinct numbers of one length"
ORDERS_ROWS = "orders the rows"
GROUPS_ROWS = "groups the rows"
MOSTLY_DISTINCT = "mostly distinct"
NESTED = "lists or records"
STORED_CATEGORY = "stored as a category"
# Format version 1 read such columns otherwise, so its hash of the same file differs.
READ_ANEW = frozenset(
    {
        PERCENTAGES,
        SOME_PERCENTAGES,
        DURATIONS,
        LIMITS,
        TAGGED,
        TICK_BOX,
        CHOICES,
        CASE_MATTERS,
        SYNONYMS,
    }
    | {LONG_CODES, STORED_CATEGORY}
)
