"""Running jobs on a Ray cluster. The data travels through its object store."""

import itertools
import logging
import os
import signal
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from ...base.errors import LogitlabError, describe, first_line
from ...base.news import News, Send
from ...config.plan import Trial
from ...data.problem import Problem
from ...jobs import Failed, Job, Outcome
from .launcher import Launcher, Work, use_one_core


@contextmanager
def ray_launcher(address: str | None, work: Work, needs_gpu: bool) -> Iterator[Launcher]:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError:
        raise LogitlabError("hydra/launcher=ray needs Ray: pip install ray") from None
    ours = not ray.is_initialized()
    if ours:
        _check_reachable(address)
        on_sigterm = signal.getsignal(signal.SIGTERM)
        try:
            local: dict[str, Any] = (
                {} if address else {"include_dashboard": False, "_node_ip_address": "127.0.0.1"}
            )
            ray.init(address or "local", logging_level=logging.ERROR, log_to_driver=False, **local)
        except (ConnectionError, ValueError, RuntimeError) as error:
            raise LogitlabError(
                f"Cannot use Ray at {address or 'this machine'}: {first_line(error)}"
            ) from None
        if signal.getsignal(signal.SIGTERM) is not on_sigterm:  # Ray's own prints a crash report
            signal.signal(signal.SIGTERM, on_sigterm)
    try:
        resource = "GPU" if needs_gpu else "CPU"
        if not (slots := int(ray.cluster_resources().get(resource, 0))) and (
            needs_gpu or not address
        ):
            raise LogitlabError(f"The Ray cluster has no {resource}.")
        # Ray runs a job again if its node dies. Jobs do not write, so none is stored twice.
        task = ray.remote(_work).options(num_cpus=1, num_gpus=int(needs_gpu), max_retries=5)
        slots = max(1, slots)
        run = partial(_run, ray, partial(task.remote, work), 2 * slots)
        yield Launcher(run, slots, _RayMailbox(ray))
    finally:
        if ours:
            ray.shutdown()


class _Inbox:
    def __init__(self) -> None:
        self.news: list[News] = []

    def put(self, news: list[News]) -> None:
        self.news += news

    def take(self) -> list[News]:
        taken, self.news = self.news, []
        return taken


class _RayMailbox:
    """An actor, since nodes share no disk. If its node dies, the curves come with the outcomes."""

    def __init__(self, ray: Any) -> None:
        self.inbox = ray.remote(_Inbox).options(num_cpus=0).remote()

    def put(self, news: list[News]) -> None:
        self.inbox.put.remote(news)

    def take(self) -> list[News]:
        import ray

        try:
            return ray.get(self.inbox.take.remote())
        except ray.exceptions.RayError:
            return []


def _check_reachable(address: str | None) -> None:
    """Ray itself keeps trying for many minutes."""
    import socket

    host, _, port = (address or "").removeprefix("ray://").rpartition(":")
    if port.isdigit():
        try:
            socket.create_connection((host, int(port)), timeout=4).close()
        except OSError as error:
            raise LogitlabError(
                f"No Ray cluster answers at {address}: {first_line(error)}"
            ) from None


def _work(work: Work, trials: Sequence[Trial], problem: Problem, send: Send) -> list[Outcome]:
    use_one_core()
    return work(Job(trials, problem, send))


def _run(ray: Any, submit: Any, most: int, jobs: Iterable[Job]) -> Iterator[list[Outcome]]:
    waiting, running = iter(jobs), dict[Any, Sequence[Trial]]()
    problem = reference = None
    while True:
        for job in itertools.islice(waiting, most - len(running)):
            if job.problem is not problem:
                problem, reference = job.problem, ray.put(job.problem)
            running[submit(job.trials, reference, job.send)] = job.trials
        if not running:
            return
        (done,), _ = ray.wait(list(running))
        trials = running.pop(done)
        try:
            yield ray.get(done)
        except ray.exceptions.RayError as error:
            yield [Failed(trial, describe(error)) for trial in trials]
