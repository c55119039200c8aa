"""What a column was taken to be. A model and its results store this."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["number", "category", "date", "identifier", "text", "constant", "target", "unused"]


@dataclass(frozen=True)
class Column:
    """What a column of the training table was taken to be, and why."""

    name: str
    kind: Kind
    reason: str = ""
