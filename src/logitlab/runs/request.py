"""What the user asked for, with `--from` and `resume=` looked up."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path

from ..base.errors import LogitlabError
from ..base.types import Tree
from ..base.wording import listing
from ..config.compose import Composer
from ..config.overrides import hidden_argument, is_text
from ..config.plan import Plan, make_plan
from ..config.sameness import sweep_key
from ..config.schema import Session
from ..config.stored import CONFIG_YAML, from_yaml, lost_secrets, without_places
from ..config.trust import code_named, reaching_out, refuse_untrusted
from ..tracking.browsing import mark_all_dead_runs
from ..tracking.ownership import check_unclaimed
from ..tracking.reading import StoredRun, find_resumable, find_trained, read_file
from ..tracking.records import SWEEP_JSON
from ..tracking.store import Store, locate
from .saved_sweep import SAVED_SWEEP, SavedSweep

_NOT_STORED = ("tracking.uri", "tracking.experiment", "resume=", "hydra/launcher", "hydra.launcher")
_ADD_TRUST = "add --trust (in Python, trust=True)"


# A sweep of version 1 began under these defaults, which its arguments do not spell out.
_FIRST_DEFAULTS = {"optimizer": "adam", "split.group": None, "split.test_seed": None}


@dataclass(frozen=True)
class Request:
    arguments: tuple[str, ...]
    sweeping: bool = False
    folders: tuple[str, ...] = ()
    config_name: str = "config"
    stored: Tree | None = None  # the config that is replayed
    data_hashes: tuple[str, ...] = ()  # what the data must be, for a replay or a resumed sweep
    may_differ: bool = False  # the user has pointed a replay at data of their own choice
    resumed: StoredRun | None = None
    from_version_1: bool = False  # of the config that is replayed, or the sweep that is resumed
    began: datetime = field(default_factory=datetime.now)

    @cached_property
    def plan(self) -> Plan:
        autos = _FIRST_DEFAULTS if self.resumed and self.from_version_1 else None
        composer = Composer(self.folders, self.config_name, self.stored, autos, self.began)
        return make_plan(self.arguments, self.sweeping, composer)

    @property
    def stored_code(self) -> set[str]:
        """The code that its trials would run on the word of a config or a sweep from the store."""
        is_sweep = self.resumed and self.resumed.kind == "sweep"
        typed = () if is_sweep else self.plan.overrides  # a resumed sweep's are from the store too
        chosen = {o.key: None for o in typed if not any(isinstance(v, dict) for v in o.values)}
        named = {str(value) for o in typed if o.key.endswith("._target_") for value in o.values}
        trees = (trial.config.tree() | chosen for trial in self.plan.trials)
        return {target for tree in trees for target in code_named(tree)} - named

    @property
    def notes(self) -> list[str]:
        if not self.from_version_1:
            return []
        return [
            "The settings and the split are those of logitlab 0.1.0. Faults that have been mended "
            "since can change the model; CHANGELOG.md lists them."
        ]

    @property
    def key(self) -> str:
        return sweep_key((trial.key for trial in self.plan.trials), self.plan.session)

    @property
    def stored_arguments(self) -> tuple[str, ...]:
        """A glob is spelt out, since it may match more by the time that the sweep is resumed."""
        values = {override.key: override.values for override in self.plan.overrides}
        arguments = []
        for argument in filter(_is_stored, self.arguments):
            head, _, text = argument.partition("=")
            if text.startswith("glob(") and not is_text(key := head.lstrip("+")):
                argument = f"{head}={','.join(values[key])}"
            arguments.append(hidden_argument(argument))
        return tuple(arguments)

    def to_json(self, data_hashes: Sequence[str]) -> bytes:
        saved = SavedSweep(
            self.stored_arguments,
            self.folders,
            self.config_name,
            self.stored,
            tuple(data_hashes),
            self.key,
            began=self.began,
        )
        return SAVED_SWEEP.write(saved)


def resolve(request: Request, origin: str | Path | None, trust: bool = False) -> Request:
    """`origin` is the run or the config.yaml to replay. Only with `trust` may that name code."""
    if origin is not None:
        request = _replaying(request, origin)
    if any(argument.startswith("resume=") for argument in request.arguments):
        session = _session_of(request, "tracking.", "resume=")
        if session.resume:
            request = _resuming(request, session.resume, locate(session.tracking.uri), trust)
    if request.stored or request.resumed:
        if not trust:
            what = "Resuming that" if request.resumed else "That config"
            refuse_untrusted(request.stored_code, what, _ADD_TRUST)
        _check_secrets_given(request)
    request.plan  # noqa: B018  (a mistake is refused here, before the slow imports)
    return request


def _session_of(request: Request, *keys: str) -> Session:
    """From these arguments alone, since the others may only fit the config that is stored."""
    arguments = tuple(argument for argument in request.arguments if argument.startswith(keys))
    return replace(request, arguments=arguments).plan.session


def _replaying(request: Request, origin: str | Path) -> Request:
    path = Path(origin).expanduser()
    path = path / CONFIG_YAML if (path / CONFIG_YAML).is_file() else path
    if path.is_file():
        data = path.read_bytes()
    else:
        store = locate(_session_of(request, "tracking.").tracking.uri)
        data = read_file(store, find_trained(store, str(origin), finished=False).id, CONFIG_YAML)
    stored, data_hash, version = from_yaml(data, origin)
    other_data = any(
        a.startswith(("dataset", "split.group", "split.time")) for a in request.arguments
    )
    hashes = (data_hash,) if data_hash else ()
    return replace(
        request,
        stored=stored,
        data_hashes=hashes,
        may_differ=other_data,
        from_version_1=version == 1,
    )


def _resuming(request: Request, reference: str, store: Store, trust: bool) -> Request:
    mark_all_dead_runs(store)
    run = find_resumable(store, reference)
    check_unclaimed(store, run)
    if request.stored or not all(map(_may_be_set_again, request.arguments)):
        raise LogitlabError(
            f"resume= repeats a {run.kind} as it was; only its store and launcher may be set."
        )
    if run.kind == "sweep":
        return _resuming_sweep(request, run, store, trust)
    return _resuming_run(request, run, store)


def _may_be_set_again(argument: str) -> bool:
    """Those settings that are not stored."""
    is_secret = hidden_argument(argument) != argument
    return (
        is_secret
        or not _is_stored(argument)
        or argument.startswith(("predictions=", "tracking.", "hydra.run.dir="))
    )


def _resuming_run(request: Request, run: StoredRun, store: Store) -> Request:
    stored, data_hash, version = from_yaml(read_file(store, run.id, CONFIG_YAML), run.id[:8])
    if version == 1:
        raise LogitlabError(f"Runs of 0.1.0 have no checkpoint. Use --from {run.id[:8]}.")
    began = datetime.fromtimestamp(run.started / 1000)
    return replace(
        request,
        sweeping=False,
        stored=stored,
        data_hashes=(str(data_hash),),
        resumed=run,
        began=began,
    )


def _resuming_sweep(request: Request, parent: StoredRun, store: Store, trust: bool) -> Request:
    saved = SAVED_SWEEP.read(read_file(store, parent.id, SWEEP_JSON))
    arguments = list(filter(_is_stored, saved.arguments))
    if not trust and (reaching := reaching_out(arguments)):  # composing would already act on them
        raise LogitlabError(
            f"That sweep's arguments can read or write beyond it: {listing(reaching)}. "
            f"If you trust them, {_ADD_TRUST}."
        )
    resumed = Request(
        arguments=(*arguments, *request.arguments),
        sweeping=True,
        folders=saved.folders,
        config_name=saved.config_name,
        stored=saved.stored and without_places(saved.stored),
        data_hashes=saved.data_hashes,
        resumed=parent,
        from_version_1=saved.from_version_1,
        began=saved.began or request.began,
    )
    if resumed.key != saved.trials_hash:
        _check_secrets_given(resumed)
        raise LogitlabError(
            "The config files have changed since that sweep began. Start a new one."
        )
    return resumed


def _is_stored(argument: str) -> bool:
    return not argument.lstrip("+").startswith(_NOT_STORED)


def _check_secrets_given(request: Request) -> None:
    for key in lost_secrets(request.plan.trials[0].config):
        raise LogitlabError(f"{key} holds a secret, which is not stored. Give it again: {key}=...")
