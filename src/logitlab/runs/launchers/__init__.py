"""Where jobs run: here, in worker processes, under a stock Hydra launcher, or on Ray."""

from contextlib import AbstractContextManager

from ...config.plan import Plan
from ...training.fitted import OnEpoch
from .launcher import Launcher
from .local import in_this_process, local_launcher
from .ray_cluster import ray_launcher
from .stock import stock_launcher


def launcher_for(
    plan: Plan, cells: int, may_fork: bool, on_epoch: OnEpoch
) -> AbstractContextManager[Launcher]:
    """A single run stays in this process, where its epochs can be shown."""
    if not plan.sweeping:
        return in_this_process(on_epoch)
    if plan.launch.name == "stacked":
        return local_launcher(plan, cells, may_fork)
    if plan.launch.name == "ray":
        return ray_launcher(plan.launch.address, plan.trials[0].config.trainer.accelerator == "gpu")
    return stock_launcher(plan)
