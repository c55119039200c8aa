"""Where jobs run: here, in worker processes, under a stock Hydra launcher, or on Ray."""

import itertools
import logging
import multiprocessing
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

from omegaconf import OmegaConf

from ..config.plan import Plan
from ..errors import LogitlabError
from ..jobs import Job, Outcome
from .processes import kill_pool, start_pool

# Above this, one process uses all cores on a stack, and copies of the rows would only cost memory.
_MOST_CELLS_FOR_WORKERS = 5_000_000
_WORKER_BYTES = 600_000_000


@dataclass(frozen=True)
class Launcher:
    run: Callable[[Iterable[Job]], Iterator[list[Outcome]]]  # yields results as they come
    slots: int  # jobs that run at once


def launcher_for(plan: Plan, cells: int, may_fork: bool) -> AbstractContextManager[Launcher]:
    choice, settings = plan.hydra.hydra.runtime.choices["hydra/launcher"], plan.hydra.hydra.launcher
    if choice == "ray":
        from .ray_launcher import ray_launcher

        return ray_launcher(settings.address, plan.trials[0].config.trainer.accelerator == "gpu")
    if choice != "stacked":
        return _stock_launcher(plan, choice)
    workers = settings.workers
    if workers == "auto":
        workers = _workers_that_pay(plan, cells) if may_fork else 1
    elif type(workers) is not int or workers < 1:
        raise LogitlabError(
            f"hydra.launcher.workers={workers} is not valid. Write a count, or auto."
        )
    return _local_pool(workers) if workers > 1 else nullcontext(Launcher(partial(map, work), 1))


def work(job: Job) -> list[Outcome]:
    from ..experiment import run_job

    return run_job(job)


def _workers_that_pay(plan: Plan, cells: int) -> int:
    import psutil
    import torch
    from joblib import cpu_count  # unlike the standard library's, it knows a container's quota

    trials = plan.session.search.trials if plan.session.search else len(plan.trials)
    on_gpu = torch.backends.cuda.is_built() and torch.cuda.device_count() > 0
    if cells > _MOST_CELLS_FOR_WORKERS or (
        on_gpu and any(t.config.trainer.accelerator == "gpu" for t in plan.trials)
    ):
        return 1
    # A forked worker starts at once; any other spends seconds on imports.
    trials_each = 2 if multiprocessing.get_start_method() == "fork" else 32
    fitting = psutil.virtual_memory().available // (_WORKER_BYTES + 100 * cells)
    return max(1, min(cpu_count(), trials // trials_each, fitting))


def use_one_core() -> None:
    import pyarrow
    import torch
    from threadpoolctl import threadpool_limits

    torch.set_num_threads(1)
    pyarrow.set_cpu_count(1)
    threadpool_limits(1)


@contextmanager
def _local_pool(workers: int) -> Iterator[Launcher]:
    import torch

    from .. import experiment  # noqa: F401  (imported once here, not in each worker)

    # CUDA does not survive a fork.
    pool = start_pool(workers, use_one_core, "spawn" if torch.cuda.is_initialized() else None)
    try:
        yield Launcher(partial(_run_in_pool, pool, workers + 1), workers)
    finally:
        kill_pool(pool)


def _run_in_pool(
    pool: ProcessPoolExecutor, most: int, jobs: Iterable[Job]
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


@contextmanager
def _stock_launcher(plan: Plan, choice: str) -> Iterator[Launcher]:
    try:
        yield Launcher(partial(_run_with_hydra, plan), os.cpu_count() or 1)
    finally:
        if choice == "joblib":  # it would keep its workers for five more minutes
            from joblib.externals.loky import get_reusable_executor

            get_reusable_executor(reuse=True).shutdown(kill_workers=True)


def _run_with_hydra(plan: Plan, jobs: Iterable[Job]) -> Iterator[list[Outcome]]:
    """Each of Hydra's jobs is one of ours, found by its number."""
    from hydra._internal.callbacks import Callbacks
    from hydra.core.plugins import Plugins
    from hydra.core.utils import setup_globals
    from hydra.types import HydraContext

    setup_globals()
    context = HydraContext(plan.composer.loader, Callbacks())
    waiting, handlers, level = iter(jobs), logging.root.handlers[:], logging.root.level
    while batch := tuple(itertools.islice(waiting, 2 * (os.cpu_count() or 1))):
        # Launchers that run elsewhere need a shared folder, as the working one is likely to be.
        with tempfile.TemporaryDirectory(prefix=".logitlab-", dir=".") as scratch:
            quiet = ["hydra/hydra_logging=none", "hydra/job_logging=none", "hydra.job.chdir=false"]
            lines = [*plan.hydra.hydra.overrides.hydra, *quiet, f"hydra.sweep.dir='{scratch}'"]
            config = plan.composer.load([*lines, "hydra.job.name=logitlab"])
            OmegaConf.set_readonly(config, False)
            task = partial(_numbered_job, batch)
            try:
                launcher = Plugins.instance().instantiate_launcher(context, task, config)
                returns = launcher.launch([[] for _ in batch], initial_job_idx=0)
            finally:
                logging.root.handlers[:], logging.root.level = handlers, level
        yield from (returned.return_value for returned in returns)


def _numbered_job(jobs: Sequence[Job], _: Any) -> list[Outcome]:
    from hydra.core.hydra_config import HydraConfig

    return work(jobs[HydraConfig.get().job.num])
