"""Commands to suggest: the one that continues a run or a sweep, and a better next one."""

from ..config.overrides import hidden_argument, spell
from ..config.trust import code_named, reaching_out
from ..reporting.terminal import command
from ..tracking.store import Store
from .request import Request


def resume_advice(request: Request, store: Store, has_frame: bool, run_id: str) -> str:
    plan, arguments = request.plan, [f"resume={run_id}"]
    if plan.session.tracking.uri:
        arguments.append(f"tracking.uri={store.without_secrets(store.uri)}")
    if (config := plan.trials[0].config).predictions:
        arguments.append(f"predictions={config.predictions}")
    if not plan.sweeping and (plan.names_folder or config.logger or config.callbacks):
        arguments.append(f"hydra.run.dir={spell(config.folder)}")
    needs_trust = any(code_named(trial.config.tree()) for trial in plan.trials)
    needs_trust |= plan.sweeping and bool(reaching_out(request.stored_arguments))
    opening = "To run the trials that are missing" if plan.sweeping else "To continue it"
    if has_frame:
        trust = ", trust=True" if needs_trust else ""
        return f"{opening}: logitlab.train({', '.join(map(repr, arguments))}, data=...{trust})"
    return f"{opening}: {command('train', *arguments, *(['--trust'] if needs_trust else []))}"


def auto_advice(request: Request) -> str | None:
    """After a plain run on the user's own table: the same table, with `experiment=auto`."""
    config = request.plan.trials[0].config
    is_plain = config.features.kind == "linear" and config.model.penalised
    if config.dataset.source != "file" or not is_plain or config.choices.get("experiment"):
        return None
    if request.stored or request.folders or request.config_name != "config":
        return None  # its table is not in its arguments
    about_the_table = ("dataset", "split.group", "split.time", "threshold", "tracking.uri")
    kept = (a for a in request.arguments if a.lstrip("+").startswith(about_the_table))
    return command("train", "experiment=auto", *map(hidden_argument, kept))
