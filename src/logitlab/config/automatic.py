"""Settings that follow from others: what `auto` stands for, and those that can have no effect."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ..base.types import Tree
from .overrides import Override, spell
from .schema import TORCH_OPTIM, Trainer
from .shipped import shipped_file

_NEED_GRADIENTS = ("optimizer.", "scheduler", "loss", "callbacks", "model._target_", "trainer.")
# Gradient optimizers take no Firth penalty or bootstrap, and give no exact zeros.
_NEED_NEWTON = ("model.firth", "split.bootstrap", "model.l1")
_SUIT_NEWTON = ("trainer.max_epochs", "trainer.accelerator")


@dataclass(frozen=True)
class Automatic:
    options: dict[str, str] = field(default_factory=dict)  # chosen for the user, by group
    labels: dict[str, str] = field(default_factory=dict)  # of groups with only a typed `_target_`
    group: str | None = "auto"
    optimizer: Tree | None = None  # in place of adam's settings, for another `_target_`

    def among(self, settings: Sequence[Override]) -> list[Override]:
        others = [setting for setting in settings if setting.key not in self.options]
        return [*others, *(Override(group, (name,)) for group, name in self.options.items())]

    def applied(self, tree: Tree) -> Tree:
        if self.optimizer is not None:
            tree["optimizer"] = dict(self.optimizer)
        if tree["split"].get("group") == "auto":
            tree["split"]["group"] = self.group
        tree["choices"] |= self.labels
        return tree


def automatic_choices(
    tree: Tree, given: Sequence[Override], first: Mapping[str, str | None]
) -> Automatic:
    """`first` has the answers that held when a sweep of format version 1 began."""
    is_auto = tree["choices"].get("optimizer") == "auto"
    if first:
        return Automatic({"optimizer": str(first["optimizer"])} if is_auto else {}, {}, None)
    typed = {setting.key: setting.values[0] for setting in given}
    targets = {
        group: typed.get(f"{group}._target_") if group not in typed else None
        for group in ("dataset", "model", "optimizer", "scheduler", "loss")
    }
    options = {}
    has_function = targets["dataset"] or tree["dataset"].get("_target_")
    if has_function and tree["dataset"].get("source") != "file" and "dataset" not in typed:
        options["dataset"] = "file"
    if is_auto:
        is_own_table = has_function or tree["dataset"].get("source") == "file"
        suits_newton = is_own_table or _wants_newton(tree, given)
        options["optimizer"] = (
            "newton" if suits_newton and not _wants_gradients(tree, given) else "adam"
        )
        targets["optimizer"] = typed.get("optimizer._target_") or tree["optimizer"].get("_target_")
    labels = {group: str(target).rpartition(".")[2] for group, target in targets.items() if target}
    if not (is_auto and targets["optimizer"]):
        return Automatic(options, labels)
    rate = (
        {"lr": shipped_file("optimizer/adam")["lr"]}
        if TORCH_OPTIM.fullmatch(str(targets["optimizer"]))
        else {}
    )
    return Automatic(options, labels, optimizer=rate | tree["optimizer"])


def _wants_newton(tree: Tree, given: Sequence[Override]) -> bool:
    in_files = (tree[section].get(key) for section, key in (k.split(".") for k in _NEED_NEWTON))
    return any(setting.key in _NEED_NEWTON for setting in given) or any(in_files)


def _wants_gradients(tree: Tree, given: Sequence[Override]) -> bool:
    """By the keys that are given and not their values, so that a sweep's trials agree."""
    trainer = tree["trainer"]
    return bool(
        any(s.key.startswith(_NEED_GRADIENTS) and s.key not in _SUIT_NEWTON for s in given)
        # A recipe or the user's own files may have set them too.
        or any(tree["optimizer"].values())
        or tree["choices"].get("scheduler") != "constant"
        or (trainer.get("batch_size"), trainer.get("patience")) != ("auto", None)
        or trainer.keys() - Trainer.model_fields.keys()
        or tree["callbacks"]
        or any(tree[group].get("_target_") for group in ("model", "loss", "scheduler"))
    )


def reset_idle_settings(tree: Tree, given: dict[str, Override]) -> dict[str, str]:
    """Put settings that can have no effect in one form, so that equal trials compare equal."""
    idle: dict[str, str] = {}
    if tree["optimizer"].get("_target_") is None:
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
