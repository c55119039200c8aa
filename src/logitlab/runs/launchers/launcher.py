"""What a launcher is, and what runs in its workers."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from ...jobs import Job, Outcome
from .relay import Mailbox

type Work = Callable[[Job], list[Outcome]]


@dataclass(frozen=True)
class Launcher:
    run: Callable[[Iterable[Job]], Iterator[list[Outcome]]]  # yields results as they come
    slots: int  # jobs that run at once
    mailbox: Mailbox  # that its jobs can reach


def use_one_core() -> None:
    import pyarrow
    import torch
    from threadpoolctl import threadpool_limits

    torch.set_num_threads(1)
    pyarrow.set_cpu_count(1)
    threadpool_limits(1)
