"""Showing that a command is at work: a bar on a terminal, and elsewhere an occasional line."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress

from .terminal import tell

# What is happening, steps done, steps in all, and a remark such as the loss.
type Progress = Callable[[str, int, int | None, str], None]
_FIRST_LINE_SECONDS = 5.0
_MOST_SECONDS_BETWEEN_LINES = 60.0


def progress_display() -> AbstractContextManager[Progress]:
    return _bar() if sys.stderr.isatty() else nullcontext(_lines())


def _count(done: int, total: int | None) -> str:
    return f"{done:,}/{total:,}" if total else f"{done:,}" if done else ""


def _lines() -> Progress:
    pause, last = _FIRST_LINE_SECONDS, None

    def show(what: str, done: int, total: int | None, remark: str) -> None:
        nonlocal pause, last
        if not (done or total):
            return
        last = last or time.monotonic()
        if time.monotonic() - last > pause:
            tell(f"{what} {_count(done, total)}" + (f", {remark}" if remark else ""))
            pause, last = min(2 * pause, _MOST_SECONDS_BETWEEN_LINES), time.monotonic()

    return show


@contextmanager
def _bar() -> Iterator[Progress]:
    """It redraws when it is told of progress, and starts no thread."""
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TextColumn("{task.fields[count]}"),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        auto_refresh=False,
    )
    task, drawn, lock = bar.add_task("Starting", total=None, count=""), 0.0, threading.Lock()

    def show(what: str, done: int, total: int | None, remark: str) -> None:
        nonlocal task, drawn
        with lock, suppress(OSError):  # the terminal may have been closed
            if what != bar.tasks[0].description or done < bar.tasks[0].completed:
                bar.remove_task(task)
                task, drawn = bar.add_task(what, total=total, count=""), 0.0
            if time.monotonic() - drawn > 0.1:
                count = f"{_count(done, total)} {remark}"
                bar.update(task, completed=done, count=count, refresh=True)
                drawn = time.monotonic()

    with bar:
        yield show
