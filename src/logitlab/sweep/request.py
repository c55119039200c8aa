"""What the user asked for, with `--from` and `resume=` looked up."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..config.compose import Composer, Tree
from ..config.plan import Plan, make_plan
from ..config.stored import from_yaml
from ..errors import LogitlabError
from ..tracking.reading import StoredRun, find_sweep, find_trained, read_file
from ..tracking.store import Store, locate
from ..tracking.writing import OWNER, is_alive

_NOT_STORED = ("tracking.", "resume=", "hydra/launcher", "hydra.launcher")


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

    def plan(self) -> Plan:
        composer = Composer(self.folders, self.config_name, self.stored)
        return make_plan(self.arguments, self.sweeping, composer)

    def to_json(self, plan: Plan, data_hashes: Sequence[str]) -> bytes:
        """sweep.json: enough to resume, and nothing about the store."""
        return json.dumps(
            {
                "format_version": 1,
                "arguments": [
                    a for a in self.arguments if not a.lstrip("+").startswith(_NOT_STORED)
                ],
                "folders": self.folders,
                "config_name": self.config_name,
                "stored": self.stored,
                "data_hashes": list(data_hashes),
                "trials_hash": _trials_hash(plan),
            },
            indent=1,
        ).encode()


def _trials_hash(plan: Plan) -> str:
    keys = [*(trial.key for trial in plan.trials), repr(plan.session.search), plan.session.rank]
    return hashlib.sha256(" ".join(keys).encode()).hexdigest()


def resolve(request: Request, origin: str | Path | None) -> tuple[Request, Plan]:
    """`origin` is the run or the config.yaml to replay."""
    if origin is not None:
        request = _replaying(request, origin)
    plan = request.plan()
    if plan.session.resume is None:
        return request, plan
    return _resuming(request, plan.session.resume, locate(plan.session.tracking.uri))


def _replaying(request: Request, origin: str | Path) -> Request:
    path = Path(origin).expanduser()
    path = path / "config.yaml" if (path / "config.yaml").is_file() else path
    if path.is_file():
        data = path.read_bytes()
    else:
        tracking = tuple(a for a in request.arguments if a.startswith("tracking."))
        store = locate(replace(request, arguments=tracking).plan().session.tracking.uri)
        data = read_file(store, find_trained(store, str(origin), finished=False).id, "config.yaml")
    stored, data_hash = from_yaml(data, origin)
    other_data = any(
        a.startswith(("dataset", "split.group", "split.time")) for a in request.arguments
    )
    hashes = (data_hash,) if data_hash else ()
    return replace(request, stored=stored, data_hashes=hashes, may_differ=other_data)


def _resuming(request: Request, reference: str, store: Store) -> tuple[Request, Plan]:
    if request.stored or not all(a.startswith(_NOT_STORED) for a in request.arguments):
        raise LogitlabError(
            "resume= repeats a sweep as it was; only its store and launcher may be set."
        )
    parent = find_sweep(store, reference)
    if parent.status == "RUNNING" and is_alive(parent.tags[OWNER]):
        raise LogitlabError(f"Sweep {parent.id[:8]} is still running.")
    saved = json.loads(read_file(store, parent.id, "sweep.json"))
    resumed = Request(
        arguments=(*saved["arguments"], *request.arguments),
        sweeping=True,
        folders=tuple(saved["folders"]),
        config_name=saved["config_name"],
        stored=saved["stored"],
        data_hashes=tuple(saved["data_hashes"]),
        resumed=parent,
    )
    plan = resumed.plan()
    if _trials_hash(plan) != saved["trials_hash"]:
        raise LogitlabError(
            "The config files have changed since that sweep began. Start a new one."
        )
    return resumed, plan
