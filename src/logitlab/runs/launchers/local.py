"""Running jobs on this machine: in this process, or in workers where that pays."""

import itertools
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import AbstractContextManager, contextmanager
from functools import partial

from ...base.errors import LogitlabError
from ...base.processes import CAN_FORK, kill_pool, start_pool
from ...config.plan import Plan
from ...jobs import Job, Outcome
from .launcher import Launcher, Work, use_one_core
from .relay import folder_mailbox

# Above this, one process uses all cores on a stack, and copies of the rows would only cost memory.
_MOST_CELLS_FOR_WORKERS = 5_000_000
_WORKER_BYTES = 600_000_000


@contextmanager
def in_this_process(work: Work) -> Iterator[Launcher]:
    with folder_mailbox() as mailbox:
        yield Launcher(partial(map, work), 1, mailbox)


def local_launcher(
    plan: Plan, work: Work, cells: int, may_fork: bool
) -> AbstractContextManager[Launcher]:
    """`cells` is the size of the largest table."""
    workers = plan.launch.workers
    if workers == "auto":
        workers = _workers_that_pay(plan, cells) if may_fork else 1
    if type(workers) is not int or workers < 1:
        raise LogitlabError(
            f"hydra.launcher.workers={workers} is not valid. Write a count, or auto."
        )
    return _local_pool(work, workers) if workers > 1 else in_this_process(work)


def _workers_that_pay(plan: Plan, cells: int) -> int:
    import psutil
    from joblib import cpu_count  # unlike the standard library's, it knows a container's quota

    trials = plan.session.search.trials if plan.session.search else len(plan.trials)
    on_gpu = any(trial.config.trainer.accelerator == "gpu" for trial in plan.trials)
    if cells > _MOST_CELLS_FOR_WORKERS or on_gpu:
        return 1
    # A forked worker starts at once; any other spends seconds on imports.
    trials_each = 2 if CAN_FORK else 32
    fitting = psutil.virtual_memory().available // (_WORKER_BYTES + 100 * cells)
    return max(1, min(cpu_count(), trials // trials_each, fitting))


@contextmanager
def _local_pool(work: Work, workers: int) -> Iterator[Launcher]:
    import torch

    # CUDA does not survive a fork.
    pool = start_pool(workers, use_one_core, fork=not torch.cuda.is_initialized())
    try:
        with folder_mailbox() as mailbox:
            yield Launcher(partial(_run_in_pool, pool, work, workers + 1), workers, mailbox)
    finally:
        kill_pool(pool)


def _run_in_pool(
    pool: ProcessPoolExecutor, work: Work, most: int, jobs: Iterable[Job]
) -> Iterator[list[Outcome]]:
    """Only a few jobs are out at a time, so that their data does not pile up."""
    waiting = iter(jobs)
    running: set[Future[list[Outcome]]] = set()
    try:
        while running := running | {
            pool.submit(work, job) for job in itertools.islice(waiting, most - len(running))
        }:
            done, running = wait(running, return_when=FIRST_COMPLETED)
            yield from (future.result() for future in done)
    except BrokenProcessPool:
        raise LogitlabError(
            "A worker process died, perhaps for lack of memory. Try hydra.launcher.workers=1."
        ) from None
