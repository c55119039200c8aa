"""Running jobs under one of Hydra's own launchers, such as joblib or submitit."""

import itertools
import logging
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from omegaconf import OmegaConf

from ...config.hydra_internals import launch
from ...config.plan import Plan
from ...jobs import Job, Outcome
from .launcher import Launcher, Work
from .relay import folder_mailbox

_QUIET = ("hydra/hydra_logging=none", "hydra/job_logging=none", "hydra.job.chdir=false")


@contextmanager
def stock_launcher(plan: Plan, work: Work) -> Iterator[Launcher]:
    slots = os.cpu_count() or 1
    try:
        with folder_mailbox(".") as mailbox:
            yield Launcher(partial(_run, plan, work, 2 * slots), slots, mailbox)
    finally:
        if plan.launch.name == "joblib":  # it would keep its workers for five more minutes
            from joblib.externals.loky import get_reusable_executor

            get_reusable_executor(reuse=True).shutdown(kill_workers=True)


def _run(plan: Plan, work: Work, most: int, jobs: Iterable[Job]) -> Iterator[list[Outcome]]:
    """Each of Hydra's jobs is one of ours, found by its number."""
    waiting, handlers, level = iter(jobs), logging.root.handlers[:], logging.root.level
    while batch := tuple(itertools.islice(waiting, most)):
        # Launchers that run elsewhere need a shared folder, as the working one is likely to be.
        with tempfile.TemporaryDirectory(prefix=".logitlab-", dir=".") as scratch:
            place = (f"hydra.sweep.dir='{scratch}'", "hydra.job.name=logitlab")
            config = plan.composer.load([*plan.launch.overrides, *_QUIET, *place])
            OmegaConf.set_readonly(config, False)
            try:
                done = launch(
                    plan.composer.loader, config, partial(_work_on, work, batch), len(batch)
                )
            finally:
                logging.root.handlers[:], logging.root.level = handlers, level
        yield from done


def _work_on(work: Work, jobs: Sequence[Job], number: int) -> list[Outcome]:
    return work(jobs[number])
