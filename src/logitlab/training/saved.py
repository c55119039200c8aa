"""What a LogisticModule puts in a checkpoint, and how it is built from that again."""

from ..base.errors import LogitlabError
from ..base.types import Tree
from ..config.checks import validated
from ..config.schema import Config
from ..config.stored import from_tree, to_tree
from ..config.trust import code_named, refuse_untrusted
from .datamodule import DataModule


def hyperparameters(config: Config, data: DataModule) -> Tree:
    """Plain data, which loads with `weights_only`. Lightning passes each back to `__init__`."""
    tree = to_tree(config, data.problem.facts.data_hash)
    own = {name: tree["model"][name] for name in config.model.arguments}
    return {"config": tree, **own}


def restored(config: Config | Tree, data: DataModule | None) -> tuple[Config, DataModule]:
    """`config` is a tree where it comes from a checkpoint."""
    if isinstance(config, Config):
        return config, data or DataModule(config)
    if not isinstance(config, dict) or "format_version" not in config:
        raise LogitlabError(
            "LogisticModule takes one config, from logitlab.compose. To train several, "
            "call logitlab.train with multirun=True."
        )
    tree, data_hash, _ = from_tree(config, "The checkpoint")
    stored = validated(Config, tree | {"predictions": None})
    refuse_untrusted(code_named(stored.tree()), "The checkpoint", "pass config= yourself")
    data = data or DataModule(stored)
    if data.problem.facts.data_hash != data_hash:
        raise LogitlabError(
            "The data has changed since that checkpoint, so its weights do not apply."
        )
    return stored, data
