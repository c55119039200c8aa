"""What the caller lends the driver. The command line has more to offer than a notebook."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, field

from ..base.processes import Inline
from ..reporting.progress import Progress


@dataclass(frozen=True)
class Host:
    source: str = "Python"  # the program, and all that it was called with
    command: str = ""
    writer: Executor = field(default_factory=Inline)  # where the recorder writes
    may_fork: bool = False
    progress: Progress = lambda *_: None
    tell: Callable[[str], None] = lambda _: None
    show_traceback: Callable[[str], None] = lambda _: None  # of the user's code, in a trial
    on_loaded: Callable[[], None] = lambda: None  # the slow imports are done
