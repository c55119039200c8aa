"""logitlab train, which is also python train.py."""

import os
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import yaml

from ..base.errors import LogitlabError
from ..base.wording import counted
from ..config.compose import Composer
from ..config.hydra_internals import answer_flag, flag_parser
from ..config.overrides import hidden_argument
from ..config.plan import Plan
from ..config.shipped import GROUPS
from ..config.stored import CONFIG_YAML
from ..config.trust import code_named
from ..reporting.progress import progress_display
from ..reporting.terminal import command, say, table, tell, tell_traceback
from ..runs.advice import auto_advice
from ..runs.request import Request, resolve
from ..tracking.store import locate
from . import COMMANDS, resume_collecting

if TYPE_CHECKING:
    from ..runs.run import Run
    from ..runs.sweep import Sweep

_TOP = 10
_HELP = """\
Train a logistic regression and track it in MLflow.

usage: {train} [-m] [--from RUN] [--trust] [key=value ...]

Groups (the default first; ./conf/GROUP/NAME.yaml adds your own):
{groups}

Other settings: seed, balance, threshold, optimizer.lr, model.l2, model.l1, trainer.max_epochs,
trainer.batch_size, trainer.patience, split.val, split.test, split.folds, rank, resume,
tracking.uri, tracking.name. --cfg job prints them all.
For your own table: experiment=auto dataset=file dataset.path=FILE dataset.target=COLUMN
For a paper's odds ratios, as R's glm gives them, choose experiment=study instead.

Examples:
  {train} dataset=iris optimizer=adam
  {train} dataset=pima optimizer=newton model.l2=0
  {train} -m dataset=pima optimizer=sgd,adam optimizer.lr=0.01,0.1 rank=epochs
  {train} -m search=optuna 'optimizer.lr=tag(log,interval(1e-4,1))' search.trials=16
  {train} --from latest seed=1

-m runs a sweep, --from replays a run or a config.yaml, and --trust lets that run the code that it
names. --hydra-help lists Hydra's flags. For completion in bash:
  eval "$({logitlab} -sc install=bash)\""""


def run(arguments: Sequence[str]) -> int:
    parser = flag_parser()
    parser.prog = "logitlab train"
    parser.add_argument(
        "--from", dest="origin", metavar="RUN", help="replay a run or a config.yaml"
    )
    parser.add_argument("--trust", action="store_true", help="let a stored config run its code")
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
        _show_config(resolve(request, options.origin, trust=True).plan, options.package)
    elif options.shell_completion and not _is_completing_train():
        pass
    elif options.cfg or options.info or options.hydra_help or options.shell_completion:
        answer_flag(Composer(folders).loader, request.config_name, parser, options)
    elif options.experimental_rerun:
        raise LogitlabError("To run something again, use --from RUN.")
    else:
        return _train(resolve(request, options.origin, options.trust), arguments)
    return 0


def _program() -> str:
    return "python train.py" if Path(sys.argv[0]).name == "train.py" else command("train")


def _is_completing_train() -> bool:
    """Hydra completes a program without commands, so those are dealt with here."""
    sys.argv[0] = "logitlab"
    program, *words = os.environ.get("COMP_LINE", "logitlab train ").lstrip().split(" ")
    if len(words) == 1:
        print(" ".join(name for name in COMMANDS if name.startswith(words[0])))
    elif words and words[0] == "train":
        os.environ["COMP_LINE"] = " ".join([program, *words[1:]])
    return len(words) > 1 and words[0].endswith(("train", "train.py"))


def _train(request: Request, arguments: Sequence[str]) -> int:
    # Arrow's own allocator keeps much of a large table's text long after that is freed.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    import pandas  # noqa: F401  (before the fork, so that both processes share it)

    from ..tracking.recorder import writer_process

    with writer_process(resume_collecting) as writer, progress_display() as progress:
        from ..runs import driver
        from ..runs.host import Host
        from ..runs.run import Run

        host = Host(
            source=_program().removeprefix("python "),
            command=f"{_program()} {shlex.join(map(hidden_argument, arguments))}".strip(),
            writer=writer,
            may_fork=True,
            progress=progress,
            tell=tell,
            show_traceback=tell_traceback,
            on_loaded=resume_collecting,
        )
        result = driver.train(request, host)
    plan = request.plan
    store = locate(plan.session.tracking.uri)
    uri = [store.without_secrets(store.uri)] if plan.session.tracking.uri else []
    if isinstance(result, Run):
        _show_run(result, request, [f"--uri={text}" for text in uri])
        return 0
    _show_sweep(result, uri)
    return 1 if result.failures else 0


def _show_run(run: Run, request: Request, uri: list[str]) -> None:
    from ..reporting.printout import results_lines

    config, short = request.plan.trials[0].config, run.id[:8]
    steps = [
        (command("ui", *uri), "browse the runs"),
        (command("report", short, *uri), "write the report"),
    ]
    if run.results.paper:
        steps.append((command("export", short, "study", *uri), "write the table for a paper"))
    if config.dataset.source == "file":
        steps.append(
            (command("predict", short, "NEW.csv", "-o", "scored.csv", *uri), "score new rows")
        )
    written = [f"Wrote {config.predictions}."] if config.predictions else []
    say(*results_lines(run.results, run.model.model))
    say(*written, f"Stored as run {short}, {run.name!r}. Next:")
    width = max(len(line) for line, _ in steps)
    say(*(f"  {line:{width}}  # {why}" for line, why in steps))
    if better := auto_advice(request):
        say("For a better model that can still be read, with curves, pairs, dates and text:")
        say(f"  {better}")


def _show_sweep(sweep: Sweep, uri: list[str]) -> None:
    from ..runs.naming import describe_keys
    from ..runs.summary import ranking_lines

    say(*sweep.leaks, *ranking_lines(sweep.rankings, _TOP))
    if sweep.failures:
        failures = [(describe_keys(entry.keys), entry.error or "") for entry in sweep.failures]
        say(*table(["failed", "reason"], failures[: 2 * _TOP], left=(0, 1)), "")
    say(
        f"Sweep {sweep.id[:8]}: {counted(sweep.finished, 'trial')} finished, "
        f"{len(sweep.failures):,} failed."
    )
    for best in sweep.best_runs:
        lines = (line for line in best.results.summary if line not in sweep.leaks)
        say(f"Best: {best.name}", *(f"  {line}" for line in lines))
        trust = ["--trust"] if code_named(yaml.safe_load(best.files[CONFIG_YAML])) else []
        again = ["--from", best.id[:8], *trust, *(f"tracking.uri={u}" for u in uri)]
        say(f"  Rerun it: {command('train', *again)}")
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
    print(
        _HELP.format(
            groups="\n".join(map(str.rstrip, groups)), train=_program(), logitlab=command()
        )
    )


def _show_config(plan: Plan, package: str | None) -> None:
    """`--cfg job`: the config as it would run."""
    tree = plan.trials[0].config.tree() | plan.session.model_dump(exclude={"tracking"})
    for key in package.split(".") if package else ():
        if not isinstance(tree, dict) or key not in tree:
            raise LogitlabError(f"The config has no package {package}.")
        tree = tree[key]
    print(yaml.safe_dump(tree, sort_keys=False, allow_unicode=True), end="")
