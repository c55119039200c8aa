"""What a job sends to the driver while it trains."""

from collections.abc import Callable
from dataclasses import dataclass

from .types import Curves


@dataclass(frozen=True)
class News:
    """What a trial that is still training has to tell."""

    trial: str  # its key
    started: float
    after_epoch: int
    curves: Curves  # of the epochs after that one
    checkpoint: bytes | None = None


type Send = Callable[[list[News]], None]
