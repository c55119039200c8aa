"""Composing trials. Hydra runs once for each choice of groups; values are set on copies."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from ..base.errors import LogitlabError, first_line
from ..base.types import Tree
from ..base.wording import suggest
from .checks import check_combination, validated
from .hydra_internals import make_loader
from .overrides import Override, is_text, spell
from .schema import Config, Session

GROUPS = ("dataset", "model", "optimizer", "scheduler", "features", "experiment", "search")

_PACKAGE = Path(__file__).parents[1]
# A wheel holds conf/ inside the package; a checkout holds it at the top.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"


@dataclass(frozen=True)
class Composed:
    config: Config
    session: Session
    unused: dict[str, str]  # for each given key that cannot take effect here, why not


class Composer:
    """Builds configs from conf/, the user's own ./conf, and optionally a stored config."""

    def __init__(
        self,
        folders: Sequence[str] = (),
        name: str = "config",
        stored: Tree | None = None,
        autos: Mapping[str, str | None] | None = None,
    ) -> None:
        """`autos` says what `auto` stands for in some keys, as it did when a sweep began."""
        for folder in folders:
            if not Path(folder).is_dir():
                raise LogitlabError(f"There is no config folder {folder}.")
        own = [Path(folder).resolve() for folder in (*folders, "conf") if Path(folder).is_dir()]
        self.loader = make_loader(CONF, own)
        self.name, self.stored, self.autos = name, stored, autos or {}
        self._composed: dict[tuple[str, ...], tuple[DictConfig, Tree]] = {}

    def options(self, group: str) -> list[str]:
        return self.loader.get_group_options(group)

    def expand(self, override: Override) -> Override:
        """Turn `glob(...)` into the options that it matches."""
        if override.glob is None:
            return override
        names = override.glob.filter(self.options(override.key))
        names = [name for name in names if (override.key, name) != ("optimizer", "auto")]
        if not names:
            raise LogitlabError(f"The glob for {override.key} matches no option of a config group.")
        return replace(override, values=tuple(names), glob=None)

    def load(self, lines: Iterable[str]) -> DictConfig:
        try:
            return self.loader.load_configuration(self.name, list(lines), RunMode.RUN)
        except (HydraException, OmegaConfBaseException, yaml.YAMLError, ValueError) as error:
            raise LogitlabError(" ".join(str(error).split("\n\n")[0].split())) from None

    def hydra_config(self, settings: Iterable[Override]) -> DictConfig:
        return self._compose_groups(settings)[0]

    def compose(self, settings: Sequence[Override]) -> Composed:
        """One trial, from overrides that each have a single value."""
        tree = self._compose_groups(settings)[1]
        if tree["choices"].get("optimizer") == "auto":
            choice = self.autos.get("optimizer") or _automatic_optimizer(tree, settings)
            settings = [
                *(s for s in settings if s.key != "optimizer"),
                Override("optimizer", (choice,)),
            ]
            tree = self._compose_groups(settings)[1]
        tree = copy.deepcopy(tree)
        if tree["split"].get("group") == "auto":
            tree["split"]["group"] = self.autos.get("split.group", "auto")
        values = [setting for setting in settings if not _is_for_hydra(setting.key)]
        unused: dict[str, str] = {}
        for setting in values:
            if not is_text(setting.key):
                unused |= _assign(tree, setting)
        if self.stored is None and "${" in repr(tree):
            tree = _resolved(tree)
        for setting in values:  # after interpolation, so that ${...} in a name stays text
            if is_text(setting.key):
                unused |= _assign(tree, setting)
        session = validated(Session, {k: tree.pop(k) for k in Session.model_fields if k in tree})
        validated(Config, tree)
        unused |= _reset_idle_settings(tree, {setting.key: setting for setting in settings})
        config = validated(Config, tree)
        check_combination(config)
        return Composed(config, session, unused)

    def _compose_groups(self, settings: Iterable[Override]) -> tuple[DictConfig, Tree]:
        chosen = [setting for setting in settings if _is_for_hydra(setting.key)]
        lines = tuple(map(_hydra_line, chosen))
        if lines not in self._composed:
            for setting in chosen:
                self._check_choice(setting)
            composed = self.load(lines)
            job = OmegaConf.masked_copy(composed, [str(key) for key in composed if key != "hydra"])
            tree: Any = OmegaConf.to_container(job)
            choices = composed.hydra.runtime.choices
            tree["choices"] = {g: choices[g] for g in GROUPS if g != "search" and choices.get(g)}
            if self.stored is not None:
                _replay(tree, self.stored, {setting.key for setting in chosen})
            self._composed[lines] = composed, tree
        return self._composed[lines]

    def _check_choice(self, setting: Override) -> None:
        choice, options = setting.values[0], self.options(setting.key)
        optional = choice is None and setting.key in ("experiment", "search")
        if setting.key == "dataset" and choice not in options and Path(str(choice)).suffix:
            raise LogitlabError(
                f"For a file, write dataset=file dataset.path={choice} dataset.target=COLUMN."
            )
        if options and choice not in options and not optional:
            raise LogitlabError(
                f"{setting.key}={spell(choice)} is not an option. {suggest(str(choice), options)}"
            )


def _automatic_optimizer(tree: Tree, given: Sequence[Override]) -> str:
    """By the keys that are given and not their values, so that a sweep's trials agree."""
    gradient_keys = ("optimizer.", "scheduler", "trainer.batch_size", "trainer.patience")
    wants_gradients = (
        any(setting.key.startswith(gradient_keys) for setting in given)
        # A recipe or the user's own files may have set them too.
        or len(tree["optimizer"]) > 1
        or tree["choices"].get("scheduler") != "constant"
        or (tree["trainer"].get("batch_size"), tree["trainer"].get("patience")) != ("auto", None)
    )
    return "newton" if tree["dataset"].get("source") == "file" and not wants_gradients else "adam"


def _is_for_hydra(key: str) -> bool:
    return key in GROUPS or key.startswith(("hydra.", "hydra/"))


def _hydra_line(setting: Override) -> str:
    prefix = "" if setting.key in GROUPS else setting.prefix
    if setting.values[0] is None and (setting.key in GROUPS or prefix == "~"):
        return f"~{setting.key}"
    return f"{prefix}{setting.key}={spell(setting.values[0])}"


def _resolved(tree: Tree) -> Any:
    try:
        return OmegaConf.to_container(OmegaConf.create(tree), resolve=True)
    except OmegaConfBaseException as error:
        raise LogitlabError(f"{error.full_key}: {first_line(error)}") from None


def _replay(tree: Tree, stored: Tree, chosen_again: set[str]) -> None:
    """Lay a stored config over today's defaults, which fill any key that is newer than it."""
    if "experiment" in chosen_again:
        raise LogitlabError("--from replays a whole config, so it cannot take experiment= too.")
    for key, value in stored.items():
        if key in chosen_again or key in Session.model_fields:
            continue
        if key == "choices" and isinstance(value, dict):
            tree[key] |= {group: name for group, name in value.items() if group not in chosen_again}
        elif key in ("optimizer", "scheduler", "threshold") or not isinstance(value, dict):
            tree[key] = value
        else:
            tree[key] = {**tree.get(key, {}), **value}


def _assign(tree: Tree, setting: Override) -> dict[str, str]:
    """Set a value. A key that the chosen groups lack is returned, with the reason."""
    *sections, leaf = setting.key.split(".", 2)
    if sections == ["threshold"] and not isinstance(tree["threshold"], dict):
        tree["threshold"] = {}
    is_open = sections in (["threshold"], ["dataset", "reference"]) or "+" in setting.prefix
    node: Any = tree
    for section in sections:
        node = node.get(section) if isinstance(node, dict) else None
    if isinstance(node, dict) and (leaf in node or is_open):
        if setting.prefix == "~":
            node.pop(leaf, None)
        else:
            node[leaf] = setting.values[0]
        return {}
    if not isinstance(node, dict) or not sections:
        if sections == ["search"]:
            return {setting.key: f"{setting.key} needs search=optuna and -m."}
        owners = [
            f"{s}.{leaf}" for s, keys in tree.items() if isinstance(keys, dict) and leaf in keys
        ]
        known = [key for key in (*tree, "experiment", "search") if key != "choices"]
        hint = f"Did you mean {owners[0]}?" if owners else suggest(setting.key.split(".")[0], known)
        return {setting.key: f"{setting.key} is not a setting. {hint}"}
    group = sections[0]
    owner = f"{group}={tree['choices'][group]}" if group in tree["choices"] else group
    keys = [key for key in node if key != "_target_"]
    hint = suggest(leaf, keys) if keys else "It has no settings."
    if leaf == "weight_decay":
        hint = "Set the penalty with model.l2."
    return {setting.key: f"{setting.key} is not a setting of {owner}. {hint}"}


def _reset_idle_settings(tree: Tree, given: dict[str, Override]) -> dict[str, str]:
    """Put settings that can have no effect in one form, so that equal trials compare equal."""
    idle: dict[str, str] = {}
    if tree["optimizer"]["_target_"] is None:
        reason = "has no effect on optimizer=newton, which has no rate, schedule or batches."
        idle |= {key: reason for key in given if key.startswith(("optimizer.", "scheduler."))}
        if tree["choices"].get("scheduler") != "constant":
            idle["scheduler"] = reason
        if tree["trainer"]["batch_size"] not in ("auto", "full"):
            idle["trainer.batch_size"] = reason
        if tree["trainer"]["patience"] is not None:
            idle["trainer.patience"] = "has no effect on optimizer=newton; raise model.l2 instead."
        tree["optimizer"], tree["scheduler"] = {"_target_": None}, {"_target_": None}
        tree["choices"]["scheduler"] = "constant"
        tree["trainer"] |= {"batch_size": "auto", "patience": None}
    if tree["split"]["folds"] and tree["split"]["val"]:
        idle["split.val"] = "has no effect with split.folds, where each fold validates in turn."
        tree["split"]["val"] = 0
    return {
        key: f"{key}={spell(given[key].values[0])} {reason}"
        for key, reason in idle.items()
        if key in given
    }
