"""What the user asked for, with `--from` and `resume=` looked up."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from ..base.errors import LogitlabError
from ..base.formats import JsonFormat
from ..base.types import Tree
from ..config.compose import Composer
from ..config.plan import Plan, make_plan
from ..config.sameness import sweep_key
from ..config.stored import CONFIG_YAML, from_yaml
from ..tracking.ownership import check_unclaimed
from ..tracking.reading import StoredRun, find_sweep, find_trained, read_file
from ..tracking.records import SWEEP_JSON
from ..tracking.store import Store, locate

_NOT_STORED = ("tracking.", "resume=", "hydra/launcher", "hydra.launcher")


@dataclass(frozen=True)
class SavedSweep:
    """Enough to resume, and nothing about the store."""

    arguments: tuple[str, ...]
    folders: tuple[str, ...]
    config_name: str
    stored: Tree | None
    data_hashes: tuple[str, ...]
    trials_hash: str
    from_version_1: bool = False


_SWEEP_JSON = JsonFormat(
    SWEEP_JSON, SavedSweep, [lambda old: old | {"from_version_1": True}], indent=1
)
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

    @cached_property
    def plan(self) -> Plan:
        autos = _FIRST_DEFAULTS if self.resumed and self.from_version_1 else None
        composer = Composer(self.folders, self.config_name, self.stored, autos)
        return make_plan(self.arguments, self.sweeping, composer)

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

    def to_json(self, data_hashes: Sequence[str]) -> bytes:
        arguments = tuple(a for a in self.arguments if not a.lstrip("+").startswith(_NOT_STORED))
        saved = SavedSweep(
            arguments, self.folders, self.config_name, self.stored, tuple(data_hashes), self.key
        )
        return _SWEEP_JSON.write(saved)


def resolve(request: Request, origin: str | Path | None) -> Request:
    """`origin` is the run or the config.yaml to replay."""
    if origin is not None:
        request = _replaying(request, origin)
    session = request.plan.session
    if session.resume is None:
        return request
    return _resuming(request, session.resume, locate(session.tracking.uri))


def _replaying(request: Request, origin: str | Path) -> Request:
    path = Path(origin).expanduser()
    path = path / CONFIG_YAML if (path / CONFIG_YAML).is_file() else path
    if path.is_file():
        data = path.read_bytes()
    else:
        tracking = tuple(a for a in request.arguments if a.startswith("tracking."))
        store = locate(replace(request, arguments=tracking).plan.session.tracking.uri)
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


def _resuming(request: Request, reference: str, store: Store) -> Request:
    if request.stored or not all(a.startswith(_NOT_STORED) for a in request.arguments):
        raise LogitlabError(
            "resume= repeats a sweep as it was; only its store and launcher may be set."
        )
    parent = find_sweep(store, reference)
    check_unclaimed(store, parent)
    saved = _SWEEP_JSON.read(read_file(store, parent.id, SWEEP_JSON))
    resumed = Request(
        arguments=(*saved.arguments, *request.arguments),
        sweeping=True,
        folders=saved.folders,
        config_name=saved.config_name,
        stored=saved.stored,
        data_hashes=saved.data_hashes,
        resumed=parent,
        from_version_1=saved.from_version_1,
    )
    if resumed.key != saved.trials_hash:
        raise LogitlabError(
            "The config files have changed since that sweep began. Start a new one."
        )
    return resumed
