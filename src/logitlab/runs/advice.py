"""The command that continues a run or a sweep."""

from ..config.overrides import spell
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
