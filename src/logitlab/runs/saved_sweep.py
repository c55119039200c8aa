"""sweep.json, from which a sweep is resumed."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from ..base.formats import JsonFormat
from ..base.types import Tree
from ..config.compose import Composer
from ..config.overrides import parse_override
from ..config.shipped import CONF
from ..tracking.records import SWEEP_JSON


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
    began: datetime | None = None  # for ${now:...}


def _from_version_1(old: Tree) -> Tree:
    """It ignored Hydra's folders. Its globs could not match the options that came later."""
    later = {"optimizer": "lbfgs", "scheduler": "cosine"}
    arguments = []
    for argument in old["arguments"]:
        key, _, text = argument.partition("=")
        folders = (Path(folder, key) for folder in (*old["folders"], "conf"))
        own = (
            folder / f"{later.get(key)}.yaml"
            for folder in folders
            if folder.parent.resolve() != CONF
        )
        if key in later and text.startswith("glob(") and not any(map(Path.is_file, own)):
            options = Composer(old["folders"]).expand(parse_override(argument, True)).values
            argument = f"{key}={','.join(name for name in options if name != later[key])}"
        if not key.lstrip("+").startswith(("hydra.job.", "hydra.run.", "hydra.sweep.")):
            arguments.append(argument)
    return old | {"arguments": arguments, "from_version_1": True}


SAVED_SWEEP = JsonFormat(SWEEP_JSON, SavedSweep, [_from_version_1], indent=1)
