"""Where jobs run: here, in worker processes, under a stock Hydra launcher, or on Ray."""

from contextlib import AbstractContextManager

from ...config.plan import Plan
from .launcher import Launcher, Work
from .local import in_this_process, local_launcher
from .ray_cluster import ray_launcher
from .stock import stock_launcher


def launcher_for(
    plan: Plan, work: Work, cells: int, may_fork: bool
) -> AbstractContextManager[Launcher]:
    """A launcher that calls `work` on each job. A single run stays in this process."""
    if not plan.sweeping:
        return in_this_process(work)
    if plan.launch.name == "stacked":
        return local_launcher(plan, work, cells, may_fork)
    if plan.launch.name == "ray":
        needs_gpu = plan.trials[0].config.trainer.accelerator == "gpu"
        return ray_launcher(plan.launch.address, work, needs_gpu)
    return stock_launcher(plan, work)
