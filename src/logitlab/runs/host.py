"""What the caller lends the driver. The command line has more to offer than a notebook."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, field

from ..base.processes import Inline
from ..reporting.terminal import Progress


@dataclass(frozen=True)
class Host:
    writer: Executor = field(default_factory=Inline)  # where the recorder writes
    may_fork: bool = False
    progress: Progress = lambda *_: None
    tell: Callable[[str], None] = lambda _: None
    on_loaded: Callable[[], None] = lambda: None  # the slow imports are done
