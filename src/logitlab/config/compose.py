"""Composing trials. Hydra runs once for each choice of groups; values are set on copies."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from ..base.errors import LogitlabError
from ..base.types import Tree
from ..base.wording import suggest
from .assigning import assign, one_by_one
from .automatic import automatic_choices, reset_idle_settings
from .checks import check_combination, validated
from .hydra_internals import make_loader
from .interpolation import OUTPUT_DIR, Runtime, drop_helper_keys, escaped, referred_names
from .overrides import Override, spell, spell_safely
from .schema import Config, Session
from .shipped import CONF, GROUPS, NAMED_GROUPS, shipped_values
from .trees import laid_over, leaves, with_texts

_OPTIONAL = (*NAMED_GROUPS, "experiment", "search")


@dataclass(frozen=True)
class Composed:
    config: Config
    session: Session
    unused: dict[str, str]  # for each given key that cannot take effect here, why not


@dataclass(frozen=True)
class Groups:
    """What Hydra makes of one choice of groups."""

    whole: DictConfig
    job: Tree
    hydra: Tree


class Composer:
    """Builds configs from conf/, the user's own ./conf, and optionally a stored config."""

    def __init__(
        self,
        folders: Sequence[str] = (),
        name: str = "config",
        stored: Tree | None = None,
        autos: Mapping[str, str | None] | None = None,
        began: datetime | None = None,
    ) -> None:
        """`autos` says what `auto` stands for in some keys, as it did when a sweep began."""
        for folder in folders:
            if not Path(folder).is_dir():
                raise LogitlabError(f"There is no config folder {folder}.")
        own = [Path(folder).resolve() for folder in (*folders, "conf") if Path(folder).is_dir()]
        self.loader = make_loader(CONF, own)
        self.options = cache(self.loader.get_group_options)
        self.name, self.stored, self.autos = name, stored, autos or {}
        self.began = began or datetime.now()
        # The user's own main config may not list all of logitlab's groups.
        main_files = (folder / Path(name).with_suffix(".yaml") for folder in own if folder != CONF)
        self._lists_all_groups = not any(map(Path.is_file, main_files))
        files = (file for folder in own for file in folder.glob("**/*.yaml"))
        self._referred_in_files = referred_names(
            " ".join(f.read_text(errors="replace") for f in files)
        )
        self._composed: dict[tuple[str, ...], Groups] = {}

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

    def compose(self, given: Sequence[Override], number: int | None = None) -> Composed:
        """One trial, from overrides with one value each. `number` is its place in a sweep."""
        settings = list(one_by_one(given))
        automatic = automatic_choices(self.groups(settings).job, settings, self.autos)
        groups = self.groups(automatic.among(settings))
        tree = automatic.applied(copy.deepcopy(groups.job))
        values = [setting for setting in settings if not self._is_for_hydra(setting)]
        unused = assign(tree, values)
        typed = {setting.key: setting for setting in settings}
        if self.stored is None:
            _check_given(tree, typed)

        words = (f"{s.key}={spell_safely(s.key, s.values[0])}" for s in given)
        job_name = ",".join(sorted(word for word in words if not word.startswith("hydra")))
        runtime = Runtime(groups.hydra, self.began, number, job_name)
        helpers = self._referred_in_files | referred_names(repr(given)) | set(tree["choices"])
        folder = runtime.folder(tree)
        tree = runtime.resolved(tree)
        drop_helper_keys(tree, helpers)
        _place_in(folder, tree)

        session = validated(Session, {k: tree.pop(k) for k in Session.model_fields if k in tree})
        validated(Config, tree)
        unused |= reset_idle_settings(tree, typed)
        config = validated(Config, tree)
        check_combination(config, session)
        return Composed(config, session, unused)

    def groups(self, settings: Iterable[Override]) -> Groups:
        chosen = [setting for setting in settings if self._is_for_hydra(setting)]
        lines = tuple(map(self._hydra_line, chosen))
        if lines not in self._composed:
            for setting in chosen:
                self._check_choice(setting)
            whole = self.load(lines)
            job: Any = OmegaConf.to_container(whole)
            hydra = job.pop("hydra")
            job = laid_over(shipped_values(), job)
            job["choices"] = _labels(hydra["runtime"]["choices"], chosen)
            if self.stored is not None:
                _replay(job, self.stored, {s.key for s in chosen if not s.key.startswith("hydra")})
            self._composed[lines] = Groups(whole, job, hydra)
        return self._composed[lines]

    def _is_for_hydra(self, setting: Override) -> bool:
        """Its own settings, and the choice of any group."""
        group = setting.key.partition("@")[0]
        if group.startswith(("hydra.", "hydra/")):
            return True
        is_group = group in GROUPS or ("." not in group and bool(self.options(group)))
        return is_group and not isinstance(setting.values[0], dict)

    def _hydra_line(self, setting: Override) -> str:
        key, value = setting.key, setting.values[0]
        if value is None and (key in GROUPS or setting.prefix == "~"):
            return f"~{key}"
        is_listed = key in GROUPS and (self._lists_all_groups or key not in ("loss", *NAMED_GROUPS))
        return f"{'' if is_listed else setting.prefix}{key}={spell(value)}"

    def _check_choice(self, setting: Override) -> None:
        key, value = setting.key, setting.values[0]
        options = self.options(key)
        if key == "dataset" and value not in options and Path(str(value)).suffix:
            raise LogitlabError(
                f"For a file, write dataset=file dataset.path={value} dataset.target=COLUMN."
            )
        if value is None and (key in _OPTIONAL or key not in GROUPS):
            return
        for choice in value if isinstance(value, list) and key in NAMED_GROUPS else [value]:
            if (options or key in GROUPS) and choice not in options:
                hint = suggest(str(choice), options) if options else f"Write it in conf/{key}/."
                raise LogitlabError(f"{key}={spell(choice)} is not an option. {hint}")


def _labels(choices: Tree, chosen: Sequence[Override]) -> dict[str, str]:
    """The option of each of logitlab's groups, and of any other that the command chose."""
    labels = {group: choices.get(group) for group in GROUPS}
    labels |= {
        s.key: s.values[0] for s in chosen if not s.key.startswith("hydra") and "@" not in s.key
    }
    return {
        group: name if isinstance(name, str) else spell(name)
        for group, name in labels.items()
        if name and group != "search"
    }


def _check_given(tree: Tree, typed: Mapping[str, Override]) -> None:
    for key, value in leaves(tree):
        if value == "???" and key not in typed:
            raise LogitlabError(f"{key} has no default. Set it: {key}=VALUE.")


def _place_in(folder: str, tree: Tree) -> None:
    """Settings that are used before any component is built get the trial's folder now."""
    tree["folder"] = folder
    for key in ("predictions", "tracking"):
        tree[key] = with_texts(tree[key], lambda text: text.replace(OUTPUT_DIR, folder))


def _replay(tree: Tree, stored: Tree, chosen_again: set[str]) -> None:
    """Lay a stored config over logitlab's defaults, which fill any key that is newer than it."""
    if others := chosen_again - Config.model_fields.keys() - {"search"}:
        raise LogitlabError(f"--from replays a whole config, so it cannot take {min(others)}= too.")
    labels = stored.get("choices", {})
    for key, value in laid_over(shipped_values(), escaped(stored)).items():
        if key not in chosen_again and key not in Session.model_fields and key != "choices":
            tree[key] = value
    if isinstance(labels, dict):
        anew = {group: name for group, name in tree["choices"].items() if group in chosen_again}
        kept = {group: name for group, name in labels.items() if group not in chosen_again}
        tree["choices"] = {"loss": "cross_entropy"} | escaped(kept) | anew
