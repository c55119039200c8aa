"""The Lightning Trainer of a tracked fit, for a stack and for the plain module."""

import signal
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock
from lightning.fabric.plugins.environments.lightning import LightningEnvironment
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.callbacks import Checkpoint, ProgressBar
from lightning.pytorch.loggers import Logger
from lightning.pytorch.utilities.seed import isolate_rng

from ..base.errors import LogitlabError
from ..base.quiet import quiet_loggers
from ..base.types import Tree
from ..config.own_code import maker, own_code
from ..config.schema import Component, Config
from ..solver.devices import only_on
from .batches import batch_size
from .datamodule import DataModule
from .plain import CurveLogger, Plain
from .stack import Stack
from .stopping import Stopping
from .watcher import Watcher


def fit_stack(stack: Stack, stopping: Stopping, watcher: Watcher) -> None:
    with _quietly(stack.data), watcher.following(stopping) as checkpoint:
        callbacks = [watcher, stopping]
        trainer = Trainer(**_usual(stack.data, stopping), callbacks=callbacks, barebones=True)
        trainer.fit(stack, ckpt_path=checkpoint, weights_only=True)


def fit_plain(
    config: Config, data: DataModule, optimum: float, epochs: int | None, watcher: Watcher
) -> tuple[Stopping, Sequence[Logger]]:
    """Callbacks take part in every fit, and the user's loggers only in the final one."""
    if watcher.fold is not None:
        folder = str(Path(config.folder, f"fold_{watcher.fold + 1}"))
        config = config.model_copy(update={"folder": folder, "logger": {}})
    with own_code(config), _quietly(data), isolate_rng(), tempfile.TemporaryDirectory() as scratch:
        plain = Plain(config, data)
        stopping = Stopping(plain, [optimum], [epochs])
        ending = _Ending(plain, stopping, Path(scratch, "progress.pt"))
        callbacks = [watcher, *_callbacks(config, data), plain, stopping, ending]
        loggers, curves = _loggers(config), CurveLogger(stopping, config)
        rows = len(data.train_rows)
        settings = _usual(data, stopping) | {
            "callbacks": callbacks,
            "logger": [*loggers, curves],
            "default_root_dir": config.folder or None,
            "enable_checkpointing": any(isinstance(c, Checkpoint) for c in callbacks),
            "enable_progress_bar": any(isinstance(c, ProgressBar) for c in callbacks),
            "enable_model_summary": False,
            "num_sanity_val_steps": 0,
            "log_every_n_steps": min(50, rows // batch_size(config, rows, 0)),
        }
        curves.trainer = trainer = _trainer(config, settings)
        with watcher.following(stopping) as checkpoint:
            trainer.fit(plain.module, data, ckpt_path=checkpoint, weights_only=True)
        if ending.path.exists():
            stopping.restore(torch.load(ending.path, weights_only=True))
            loggers = []  # the other processes wrote to their own copies
    if not stopping.history:
        raise LogitlabError("The Trainer ran no epoch. Check its limits.")
    return stopping, loggers


def log_scores(loggers: Sequence[Logger], scores: dict[str, float], config: Config) -> None:
    """The finished model's, for the loggers beside MLflow."""
    scores = {name: v for name, v in scores.items() if name.startswith(("test/", "val/", "cv/"))}
    for logger in loggers:
        with own_code(config):
            logger.log_metrics(scores)
            logger.finalize("success")


def watches_validation(callback: Component) -> bool:
    return str(callback.arguments.get("monitor")).startswith("val")


def _usual(data: DataModule, stopping: Stopping) -> Tree:
    return {
        "accelerator": data.train_rows.labels.device.type,
        "devices": 1,
        "max_epochs": int(stopping.limits.max()),
        "plugins": [LightningEnvironment()],  # never join a SLURM job that we happen to be in
    }


def _callbacks(config: Config, data: DataModule) -> list[Callback]:
    """After folds the final fit has no validation rows, and runs for their median epochs."""
    after_folds = config.split.folds and not data.val_rows
    wanted = (c for c in config.callbacks.values() if not (after_folds and watches_validation(c)))
    return [_built(callback, config, Callback) for callback in wanted]


def _loggers(config: Config) -> list[Logger]:
    if not config.logger:
        return []
    # A logger takes the next free folder, so two workers must not look at once.
    with FileLock(Path(tempfile.gettempdir(), f"logitlab-loggers-{Path.home().name}.lock")):
        loggers = [_built(logger, config, Logger) for logger in config.logger.values()]
        for logger in loggers:
            getattr(logger, "experiment", None)
    return loggers


def _built(component: Component, config: Config, kind: type) -> Any:
    if not isinstance(built := maker(component, config.folder)(), kind):
        raise LogitlabError(f"{component.target_} is not a Lightning {kind.__name__}.")
    return built


def _trainer(config: Config, settings: Tree) -> Trainer:
    target = config.trainer.target_ or "lightning.pytorch.Trainer"
    make = maker(config.trainer.model_copy(update={"target_": target}), config.folder)
    settings |= make.keywords
    if settings.get("barebones"):
        settings |= {"logger": False, "log_every_n_steps": 0}
    trainer = make.func(**settings)
    # Plain DDP starts its processes by running the whole command again, store and all.
    if "Subprocess" in type(trainer.strategy.launcher).__name__:
        strategy = str(settings.get("strategy", "auto")).replace("auto", "ddp")
        if not strategy.startswith("ddp") or trainer.num_nodes > 1:
            raise LogitlabError(
                "A tracked run starts its own processes, on one machine. Set "
                "trainer.strategy=ddp_spawn, or use LogisticModule in a script of your own."
            )
        trainer = make.func(**settings | {"strategy": strategy.replace("ddp", "ddp_spawn", 1)})
    return trainer


class _Ending(Callback):
    """The last callback of all. Under DDP it also brings back what the other processes saw."""

    def __init__(self, plain: Plain, stopping: Stopping, path: Path) -> None:
        self.plain, self.stopping, self.path = plain, stopping, path

    def on_fit_end(self, trainer: Trainer, *_: Any) -> None:
        stopping = self.stopping
        # The user's code may have stopped the module, or given it its final weights.
        if stopping.history and (not stopping.keeps_best[0] or self.plain.has_moved()):
            stopping.keep_last()
        if trainer.strategy.launcher and trainer.is_global_zero:
            torch.save(stopping.progress(), self.path)


@contextmanager
def _quietly(data: DataModule) -> Iterator[None]:
    """Without tips for deep networks, and with Ctrl-C as it is anywhere else."""
    interrupt_handler = signal.getsignal(signal.SIGINT)
    try:
        with (
            quiet_loggers("lightning.pytorch", "lightning.fabric"),
            warnings.catch_warnings(),
            only_on(data.train_rows.labels.device),
        ):
            warnings.filterwarnings("ignore", module=r"(lightning|torch|logitlab)\b")
            yield
    except SystemExit as error:  # which Lightning makes of a signal
        if interrupt_handler and signal.getsignal(signal.SIGINT) is not interrupt_handler:
            signal.signal(signal.SIGINT, interrupt_handler)
        if isinstance(error.__context__, KeyboardInterrupt) or type(error) is not SystemExit:
            raise KeyboardInterrupt from None
        raise RuntimeError(f"the training called exit({error.code!r})") from error
