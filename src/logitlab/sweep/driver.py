"""What single runs and sweeps share: reading and checking the data, then opening the store."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field

import pandas as pd

from ..config.plan import Plan, Trial, problem_key
from ..data.problem import check_model
from ..errors import LogitlabError, counted
from ..reporting.terminal import Progress
from ..tracking.store import Store, locate
from ..tracking.writing import open_experiment
from .inputs import Inputs
from .processes import Inline
from .records import dataset_name
from .request import Request


@dataclass(frozen=True)
class Host:
    """What the caller lends. The command line has more to offer than a notebook."""

    writer: Executor = field(default_factory=Inline)  # the one place where the store is written
    may_fork: bool = False
    progress: Progress = lambda *_: None
    tell: Callable[[str], None] = lambda _: None
    on_loaded: Callable[[], None] = lambda: None  # the slow imports are done


@dataclass(frozen=True)
class Setup:
    request: Request
    plan: Plan
    host: Host
    inputs: Inputs
    trials: list[Trial]
    store: Store
    experiment: str
    experiment_id: str


def set_up(request: Request, plan: Plan, host: Host, frame: pd.DataFrame | None) -> Setup:
    """All that can be refused is refused here, before a run exists."""
    store = locate(plan.session.tracking.uri)
    for note in plan.notes:
        host.tell(note)
    host.progress("Reading the data", 0, None)
    inputs = Inputs(frame)
    inputs.read(plan.trials)
    _check_data(request, {table.hash for table in inputs.tables.values()}, host)
    trials = _possible(plan.trials, inputs, host)
    if len({problem_key(trial.config) for trial in trials}) == 1:
        host.progress("Splitting and encoding", 0, None)
        inputs.problem(trials[0].config)

    names = dict.fromkeys(dataset_name(trial.config) for trial in trials)
    experiment = plan.session.tracking.experiment or "+".join(names)[:200]
    opening = None if request.resumed else host.writer.submit(open_experiment, store, experiment)
    host.progress("Loading torch", 0, None)
    from .. import experiment as _  # noqa: F401  (the store opens meanwhile)

    _check_torch_settings(plan, trials)
    host.on_loaded()
    experiment_id = opening.result() if opening else request.resumed.experiment_id  # type: ignore[union-attr]
    return Setup(request, plan, host, inputs, trials, store, experiment, experiment_id)


def _check_data(request: Request, hashes: set[str], host: Host) -> None:
    if not request.data_hashes or hashes == set(request.data_hashes):
        return
    if not request.may_differ:
        remedy = (
            "Start a new sweep."
            if request.resumed
            else "To run on it anyway, add dataset.path=FILE."
        )
        raise LogitlabError(f"The data has changed since that run. {remedy}")
    host.tell("The rows or columns differ from those of the replayed run.")


def _possible(trials: Sequence[Trial], inputs: Inputs, host: Host) -> list[Trial]:
    possible, reasons = [], dict[str, int]()
    for trial in trials:
        try:
            check_model(trial.config, inputs.table(trial.config))
            possible.append(trial)
        except LogitlabError as error:
            reasons[str(error)] = reasons.get(str(error), 0) + 1
    if not possible:
        raise LogitlabError(next(iter(reasons)))
    for reason, count in reasons.items():
        host.tell(f"Skipped {counted(count, 'trial')}: {reason}")
    return possible


def _check_torch_settings(plan: Plan, trials: Sequence[Trial]) -> None:
    from ..training.devices import choose_device
    from ..training.optimizers import check_rules

    if len(trials) == 1:  # in a sweep, a bad value fails only its own trials
        check_rules(trials[0].config)
    if not plan.sweeping or plan.hydra.hydra.runtime.choices["hydra/launcher"] == "stacked":
        for accelerator in {trial.config.trainer.accelerator for trial in trials}:
            choose_device(accelerator, 0)
