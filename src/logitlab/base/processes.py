"""Helper processes that the driver alone can stop, and that never outlive it."""

import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any

CAN_FORK = sys.platform == "linux"  # the system libraries of macOS do not survive it
# Besides Ctrl-C. Windows has no SIGHUP.
STOP_SIGNALS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]


class Inline(Executor):
    """Runs each call at once, in this process."""

    def submit[T](self, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        future: Future[T] = Future()
        try:
            future.set_result(function(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


@contextmanager
def signals_deferred() -> Iterator[None]:
    """For steps that Ctrl-C must not cut in two, such as loading a C++ module or forking."""
    is_main = threading.current_thread() is threading.main_thread()
    numbers = [
        n for n in (signal.SIGINT, *STOP_SIGNALS) if is_main and callable(signal.getsignal(n))
    ]
    received: list[int] = []
    handlers = {n: signal.signal(n, lambda number, _: received.append(number)) for n in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])


def start_pool(count: int, prepare: Callable[[], None], fork: bool = True) -> ProcessPoolExecutor:
    """Forked processes start with all that is imported by now, which Python's default would not."""
    context = multiprocessing.get_context("fork" if fork and CAN_FORK else "spawn")
    pool = ProcessPoolExecutor(count, context, _initialise, (prepare,))
    # Python warns of forking beside any thread. Ours are idle, and the children use none of theirs.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning), signals_deferred():
        pool.submit(int)
    return pool


def kill_pool(pool: ProcessPoolExecutor) -> None:
    """`kill_workers` would wait for ever on a broken pool, whose SIGTERM these workers ignore."""
    for process in list((pool._processes or {}).values()):
        process.kill()
    pool.shutdown(wait=False, cancel_futures=True)


def _initialise(prepare: Callable[[], None]) -> None:
    for number in (signal.SIGINT, *STOP_SIGNALS):
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    prepare()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
