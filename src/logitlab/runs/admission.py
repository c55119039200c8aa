"""What the settings and the table show to be wrong is refused here, before a run exists."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ..base.errors import LogitlabError
from ..base.wording import counted
from ..config.own_code import check_importable
from ..config.plan import Plan, Trial
from ..config.sameness import problem_key
from ..config.trust import code_named
from ..data.problem import check_model
from ..data.sources import Tables
from ..tables.writer import check_output
from .host import Host
from .request import Request
from .stacks import Stacks


def admit(request: Request, stacks: Stacks, host: Host) -> list[Trial]:
    """Read and check the data. The result is the trials that can be run on it."""
    plan, tables = request.plan, stacks.tables
    _check_predictions_path(plan)
    if plan.session.search:
        from .search import search_space

        search_space(plan.overrides)
    for note in (*plan.notes, *request.notes):
        host.tell(note)
    host.progress("Reading the data", 0, None, "")
    trials, skipped = possible(plan.trials, tables)
    _check_data(request, tables, host)
    if not trials:
        raise LogitlabError(next(iter(skipped)))
    for reason, count in skipped.items():
        host.tell(f"Skipped {counted(count, 'trial')}: {reason}")
    if len({problem_key(trial.config) for trial in trials}) == 1:
        host.progress("Splitting and encoding", 0, None, "")
        stacks.problem(trials[0].config)
    return trials


def possible(trials: Sequence[Trial], tables: Tables) -> tuple[list[Trial], Counter[str]]:
    """The trials whose model suits their table, and how many others there are for each reason."""
    tables.load(trial.config for trial in trials)
    suited, skipped = [], Counter[str]()
    for trial in trials:
        try:
            check_model(trial.config, tables[trial.config])
            suited.append(trial)
        except LogitlabError as error:
            skipped[str(error)] += 1
    return suited, skipped


def check_with_torch(plan: Plan, trials: Sequence[Trial]) -> None:
    """The settings that only torch can judge, which waits for its import."""
    from ..solver.devices import choose_device
    from ..training.optimizers import check_rules

    for trial in {repr(code_named(trial.config.tree())): trial for trial in trials}.values():
        check_importable(trial.config)
    if len(trials) == 1:  # in a sweep, a bad value fails only its own trials
        check_rules(trials[0].config)
    if not plan.sweeping or plan.launch.name == "stacked":
        for accelerator in {trial.config.trainer.accelerator for trial in trials}:
            choose_device(accelerator)


def _check_predictions_path(plan: Plan) -> None:
    config = plan.trials[0].config
    if config.predictions:
        if plan.sweeping:
            raise LogitlabError(
                "predictions= names one file, so it is for a single run, not a sweep."
            )
        if Path(config.predictions).parent == Path(config.folder):
            Path(config.folder).mkdir(parents=True, exist_ok=True)
        check_output(Path(config.predictions), config.dataset.path)


def _check_data(request: Request, tables: Tables, host: Host) -> None:
    if not request.data_hashes or set(tables.hashes) == set(request.data_hashes):
        return
    if request.may_differ:
        host.tell("The rows or columns differ from those of the replayed run.")
    elif request.from_version_1 and any(table.read_anew for table in tables.loaded.values()):
        host.tell("0.1.0 read this data differently, so it cannot be checked for changes.")
    else:
        remedy = (
            f"Start a new {request.resumed.kind}."
            if request.resumed
            else f"To run on it anyway, add {_a_dataset_setting(request.plan)}."
        )
        raise LogitlabError(f"The data has changed since that run. {remedy}")


def _a_dataset_setting(plan: Plan) -> str:
    target = plan.trials[0].config.dataset.target_
    return f"dataset._target_={target}" if target else "dataset.path=FILE"
