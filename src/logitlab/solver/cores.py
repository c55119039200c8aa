"""One thread for each core, each with its own share of the work."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar

import torch

from ..base.blas import one_blas_thread

_threads: ContextVar[tuple[ThreadPoolExecutor, int] | None] = ContextVar("threads", default=None)


def cores() -> int:
    """Those that are free to take a share. Within a share, there are no more."""
    threads = _threads.get()
    return 1 if threads is None else threads[1]


def on_cores[S, T](function: Callable[[S], T], shares: Sequence[S]) -> list[T]:
    if (threads := _threads.get()) is None:
        return list(map(function, shares))
    others = [threads[0].submit(function, share) for share in shares[1:]]
    token = _threads.set(None)
    try:  # waking a thread takes as long as a small share, so this one works too
        return [function(shares[0]), *(other.result() for other in others)]
    finally:
        _threads.reset(token)


@contextmanager
def threads_over_rows() -> Iterator[None]:
    """Give each core its own rows. Libraries that split each small product do far worse."""
    count = torch.get_num_threads()
    if count == 1:
        yield
        return
    torch.set_num_threads(1)
    try:
        with one_blas_thread(), ThreadPoolExecutor(count - 1) as pool:
            token = _threads.set((pool, count))
            try:
                yield
            finally:
                _threads.reset(token)
    finally:
        torch.set_num_threads(count)
