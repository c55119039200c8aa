"""Every use of Hydra beyond its public interface. These are why it is held below 1.4."""

import argparse
import itertools
import random
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path, get_args_parser
from hydra.core.config_loader import ConfigLoader
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, IntervalSweep
from omegaconf import DictConfig

from ..base import limits


def make_loader(shipped: Path, own: Iterable[Path]) -> ConfigLoader:
    """The user's own folders come first; Hydra's `--config-dir` would put them last."""
    search_path = create_config_search_path(f"file://{shipped}")
    for folder in own:
        search_path.prepend("user", f"file://{folder}", SearchPathQuery(provider="main"))
    return ConfigLoaderImpl(search_path)


def parse_values(text: str) -> Iterable[Any] | IntervalSweep | Glob:
    """What stands after the `=` of an override. A range is not built until it is walked."""
    parsed = OverridesParser.create().parse_override(f"key={text}")
    if not parsed.is_sweep_override():
        return [parsed.value()]
    if isinstance(parsed._value, IntervalSweep | Glob):
        return parsed._value
    is_shuffled = getattr(parsed._value, "shuffle", False)
    if is_shuffled:
        parsed._value.shuffle = False  # type: ignore[union-attr]
    values = parsed.sweep_iterator(parsed._convert_value)
    if not is_shuffled:
        return values
    # Always in one order, or the sweep could not be resumed.
    shuffled = list(itertools.islice(values, limits.TRIALS + 1))
    random.Random(text).shuffle(shuffled)
    return shuffled


@contextmanager
def _help_unchecked() -> Iterator[None]:
    """Hydra gives one flag a help that is no string, which argparse in Python 3.14 refuses."""
    argparse.ArgumentParser._check_help = lambda *_: None  # type: ignore[attr-defined]
    try:
        yield
    finally:
        del argparse.ArgumentParser._check_help  # type: ignore[attr-defined]


@_help_unchecked()
def flag_parser() -> argparse.ArgumentParser:
    return get_args_parser()


@_help_unchecked()
def answer_flag(
    loader: ConfigLoader, name: str, parser: argparse.ArgumentParser, flags: argparse.Namespace
) -> None:
    """Print what `--cfg`, `--info`, `--hydra-help` or `--shell-completion` asks for."""
    from hydra._internal.hydra import Hydra

    hydra = Hydra.create_main_hydra2("train", loader.get_search_path())
    if flags.cfg:
        hydra.show_cfg(name, flags.overrides, flags.cfg, flags.package, flags.resolve)
    elif flags.info:
        hydra.show_info(flags.info, name, flags.overrides)
    elif flags.hydra_help:
        hydra.hydra_help(name, parser, flags)
    else:
        hydra.shell_completion(name, flags.overrides)


def launch(
    loader: ConfigLoader, config: DictConfig, task: Callable[[int], Any], count: int
) -> list[Any]:
    """`task` of each number below `count`, run by the config's launcher."""
    from hydra._internal.callbacks import Callbacks
    from hydra.core.plugins import Plugins
    from hydra.core.utils import setup_globals
    from hydra.types import HydraContext

    setup_globals()
    context, numbered = HydraContext(loader, Callbacks()), partial(_with_job_number, task)
    launcher = Plugins.instance().instantiate_launcher(context, numbered, config)
    returns = launcher.launch([[] for _ in range(count)], initial_job_idx=0)
    return [returned.return_value for returned in returns]


def _with_job_number(task: Callable[[int], Any], _: DictConfig) -> Any:
    from hydra.core.hydra_config import HydraConfig

    return task(HydraConfig.get().job.num)
