"""`${...}` in settings, with Hydra's `now` and `hydra`, and the helper keys that it refers to.

Hydra registers those two resolvers for the whole process. Here they are rewritten instead, which
leaves a caller's own Hydra alone, and lets a resumed sweep keep the time at which it began.
"""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any, cast

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from ..base.errors import LogitlabError, first_line
from ..base.types import Tree
from .schema import Config, Session
from .trees import with_texts

# In the arguments of components this stays as it is written until they are built, so that a
# trial's identity does not depend on its folder, and a replay writes to a new one.
OUTPUT_DIR = "${hydra:runtime.output_dir}"
_HYDRAS_OWN = re.compile(r"(?<!\\)\$\{(now|hydra):([^${}]*)\}")
_SETTINGS = Config.model_fields | Session.model_fields


def escaped(node: Any) -> Any:
    """So that interpolation gives back exactly this text."""
    return with_texts(node, lambda text: re.sub(r"(\\*)\$\{", r"\1\1\\${", text))


@dataclass(frozen=True)
class Runtime:
    """What `${hydra:...}` and `${now:...}` stand for in one trial."""

    hydra: Tree
    began: datetime
    number: int | None  # of the trial in its sweep
    overrides: str

    def resolved(self, tree: Tree) -> Tree:
        tree = with_texts(tree, self._rewritten)
        if "${" not in repr(tree):
            return tree
        job = {"name": "train", "num": self.number or 0, "override_dirname": self.overrides}
        hydra = with_texts(self.hydra, self._rewritten) if "${hydra." in repr(tree) else {}
        hydra["job"] = hydra.get("job", {}) | escaped(job | {"id": job["num"]})
        hydra["runtime"] = hydra.get("runtime", {}) | {"output_dir": escaped(OUTPUT_DIR)}
        try:
            root = OmegaConf.create(tree | {"hydra": hydra})
            return {key: _plain(root[key]) for key in tree}
        except OmegaConfBaseException as error:
            reason = first_line(error).removeprefix(
                "KeyError raised while resolving interpolation: "
            )
            raise LogitlabError(f"{error.full_key}: {reason}") from None

    def folder(self, tree: Tree) -> str:
        """`hydra.run.dir`, or in a sweep `hydra.sweep.dir` and its `subdir`."""
        sweep = self.hydra["sweep"]
        pattern = (
            self.hydra["run"]["dir"] if self.number is None else "{dir}/{subdir}".format(**sweep)
        )
        pattern = self._rewritten(str(pattern)).replace("${hydra.job.num}", str(self.number))
        return self.resolved(tree | {"_folder": pattern})["_folder"] if "${" in pattern else pattern

    def _rewritten(self, text: str) -> str:
        def value(found: re.Match[str]) -> str:
            resolver, argument = found[1], found[2].strip("'\" ")
            return self.began.strftime(argument) if resolver == "now" else f"${{hydra.{argument}}}"

        return _HYDRAS_OWN.sub(value, text)


def _plain(node: Any) -> Any:
    return OmegaConf.to_container(node, resolve=True) if OmegaConf.is_config(node) else node


def referred_names(text: str) -> set[str]:
    """The words inside interpolations."""
    return {name for key in re.findall(r"\$\{([\w. ]+)", text) for name in key.strip().split(".")}


def drop_helper_keys(tree: Tree, helpers: set[str]) -> None:
    """Keys such as `data_dir` only serve interpolations. Any other stays, to be refused."""
    for key in helpers.intersection(tree).difference(_SETTINGS):
        del tree[key]
    for key in ("dataset", "model", "split", "features"):
        node, schema = tree[key], cast(Any, _SETTINGS[key].annotation)
        if isinstance(node, dict) and not node.get("_target_"):  # or else they are its arguments
            for name in helpers.intersection(node).difference(schema.model_fields):
                del node[name]
