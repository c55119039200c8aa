"""logitlab train, which is also python train.py."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..base.errors import LogitlabError
from ..base.wording import counted
from ..config.compose import GROUPS, Composer
from ..config.hydra_internals import answer_flag, flag_parser
from ..config.plan import Plan
from ..reporting.terminal import command, progress_bar, results_lines, say, table, tell
from ..runs.request import Request, resolve
from ..tracking.store import locate
from . import resume_collecting

if TYPE_CHECKING:
    from ..runs.run import Run
    from ..runs.sweep import Sweep

_TOP = 10
_HELP = """\
Train a logistic regression and track it in MLflow.

usage: python train.py [-m] [--from RUN] [key=value ...]

Groups (the default first):
{groups}

Other settings: seed, balance, threshold, optimizer.lr, model.l2, model.l1, trainer.max_epochs,
trainer.batch_size, trainer.patience, split.val, split.test, split.folds, tracking.uri.
--cfg job prints them all, and docs/configuration.md explains them.

Examples:
  python train.py dataset=iris optimizer=adam
  python train.py dataset=file dataset.path=customers.csv dataset.target=Churn
  python train.py dataset=pima optimizer=newton model.l2=0
  python train.py -m dataset=pima optimizer=sgd,adam optimizer.lr=0.001,0.01,0.1
  python train.py -m search=optuna 'optimizer.lr=tag(log,interval(1e-4,1))' search.trials=64
  python train.py --from latest seed=1

-m runs a sweep, --from replays a run or a config.yaml, and --hydra-help lists Hydra's flags."""


def run(arguments: Sequence[str]) -> int:
    parser = flag_parser()
    parser.prog = "logitlab train"
    parser.add_argument(
        "--from", dest="origin", metavar="RUN", help="replay a run or a config.yaml"
    )
    options, unknown = parser.parse_known_intermixed_args(arguments)
    if unknown:
        raise LogitlabError(
            f"{unknown[0]} is not a flag of train. Write key=value; --help has examples."
        )
    folders = tuple(filter(None, (options.config_path, options.config_dir)))
    request = Request(
        tuple(options.overrides), options.multirun, folders, options.config_name or "config"
    )
    if options.help:
        _show_help(Composer(folders))
    elif options.cfg == "job":
        _show_config(resolve(request, options.origin).plan, options.package)
    elif options.cfg or options.info or options.hydra_help or options.shell_completion:
        answer_flag(Composer(folders).loader, request.config_name, parser, options)
    elif options.experimental_rerun:
        raise LogitlabError("To run something again, use --from RUN.")
    else:
        return _train(resolve(request, options.origin))
    return 0


def _train(request: Request) -> int:
    import pandas  # noqa: F401  (before the fork, so that both processes share it)

    from ..tracking.recorder import writer_process

    with writer_process(resume_collecting) as writer, progress_bar() as progress:
        from ..runs import driver
        from ..runs.host import Host
        from ..runs.run import Run

        result = driver.train(request, Host(writer, True, progress, tell, resume_collecting))
    plan = request.plan
    store = locate(plan.session.tracking.uri)
    uri = [store.without_secrets(store.uri)] if plan.session.tracking.uri else []
    if isinstance(result, Run):
        _show_run(result, plan, [f"--uri={text}" for text in uri])
        return 0
    _show_sweep(result, uri)
    return 1 if result.failures else 0


def _show_run(run: "Run", plan: Plan, uri: list[str]) -> None:
    config, short = plan.trials[0].config, run.id[:8]
    steps = [
        (command("ui", *uri), "browse the runs"),
        (command("report", short, *uri), "write the report"),
    ]
    if config.dataset.path:
        steps.append(
            (command("predict", short, "NEW.csv", "-o", "scored.csv", *uri), "score new rows")
        )
    written = [f"Wrote {config.predictions}."] if config.predictions else []
    say(*results_lines(run.results), "", *written, f"Stored as run {short}, {run.name!r}. Next:")
    width = max(len(line) for line, _ in steps)
    say(*(f"  {line:{width}}  # {why}" for line, why in steps))


def _show_sweep(sweep: "Sweep", uri: list[str]) -> None:
    from ..runs.naming import describe_keys
    from ..runs.summary import ranking_lines

    say(*ranking_lines(sweep.rankings, _TOP))
    if sweep.failures:
        failures = [(describe_keys(entry.keys), entry.error or "") for entry in sweep.failures]
        say(*table(["failed", "reason"], failures[: 2 * _TOP], left=(0, 1)), "")
    say(
        f"Sweep {sweep.id[:8]}: {counted(sweep.finished, 'trial')} finished, "
        f"{len(sweep.failures):,} failed."
    )
    for best in sweep.best_runs:
        say(
            f"Best: {best.name}",
            *(f"  {line}" for line in (*best.results.verdict, *best.results.warnings)),
        )
        say(
            "  Rerun it: "
            + command("train", "--from", best.id[:8], *(f"tracking.uri={u}" for u in uri))
        )
    say(
        f"Browse it: {command('ui', sweep.id[:8], *(f'--uri={u}' for u in uri))}",
        f"  table:  {sweep.link}",
        f"  curves: {sweep.link}&compareRunsMode=CHART",
    )


def _show_help(composer: Composer) -> None:
    defaults = composer.load([]).hydra.runtime.choices
    groups = [
        f"  {group:12}"
        + ", ".join(sorted(composer.options(group), key=lambda o: o != defaults.get(group)))
        for group in GROUPS
    ]
    print(_HELP.format(groups="\n".join(groups)))


def _show_config(plan: Plan, package: str | None) -> None:
    """`--cfg job`: the config as it would run."""
    import yaml

    tree = plan.trials[0].config.tree() | plan.session.model_dump(exclude={"tracking"})
    for key in package.split(".") if package else ():
        if not isinstance(tree, dict) or key not in tree:
            raise LogitlabError(f"The config has no package {package}.")
        tree = tree[key]
    print(yaml.safe_dump(tree, sort_keys=False, allow_unicode=True), end="")
