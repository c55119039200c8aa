"""The command that continues a run or a sweep."""

from ..config.trust import code_named
from ..reporting.terminal import command
from ..tracking.store import Store
from .request import Request


def resume_advice(request: Request, store: Store, has_frame: bool, run_id: str) -> str:
    plan, arguments = request.plan, [f"resume={run_id}"]
    if plan.session.tracking.uri:
        arguments.append(f"tracking.uri={store.without_secrets(store.uri)}")
    if predictions := plan.trials[0].config.predictions:
        arguments.append(f"predictions={predictions}")
    has_code = any(code_named(trial.config.tree()) for trial in plan.trials)
    opening = "To run the trials that are missing" if plan.sweeping else "To continue it"
    if has_frame:
        trust = ", trust=True" if has_code else ""
        return f"{opening}: logitlab.train({', '.join(map(repr, arguments))}, data=...{trust})"
    return f"{opening}: {command('train', *arguments, *(['--trust'] if has_code else []))}"
