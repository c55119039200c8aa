"""What a job tells of itself while it trains: its curves so far, and a single run's checkpoint."""

import io
import pickle
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import Callback, Trainer

from ..base.arrays import Floats
from ..base.errors import LogitlabError
from ..base.news import News, Send
from ..base.processes import signals_deferred
from ..base.types import CURVES, Curves, Tree
from ..config.sameness import trial_key
from ..config.schema import Config
from .stopping import Stopping
from .values import OnEpoch

NEWS_SECONDS = 2.0
_CHECKPOINT_SHARE = 0.01  # of the time, at most
_OURS = "logitlab"  # the key in Lightning's checkpoint


class Watcher(Callback):
    """Follows each fit of one job. A job that ends within `NEWS_SECONDS` sends nothing."""

    def __init__(
        self,
        send: Send | None = None,
        on_epoch: OnEpoch | None = None,
        keeps_checkpoints: bool = False,
        checkpoint: bytes | None = None,
    ) -> None:
        self.send, self.on_epoch, self.keeps_checkpoints = send, on_epoch, keeps_checkpoints
        self.started = time.time()
        self.fold: int | None = None  # that is being fitted; None in the final fit
        self._checkpoint, self._earlier = checkpoint, saved_state(checkpoint) or {}
        # A single run's finished folds: the epoch that each kept, and its weights.
        self.folds: dict[int, tuple[int, Floats]] = {
            fold: (epoch, weights.numpy())
            for fold, (epoch, weights) in self._earlier.get("folds", {}).items()
        }
        self._sent: dict[tuple[Stopping, int], int] = {}  # epochs, of each trial's final fit
        self._news_due = self._checkpoint_due = time.monotonic() + NEWS_SECONDS
        self._is_saving = False

    @contextmanager
    def following(self, stopping: Stopping) -> Iterator[Path | None]:
        """Around one fit. Gives the checkpoint that it continues from, if there is one."""
        self._stopping, configs = stopping, stopping.learner.configs
        if self.fold is None:
            self._sent |= {(stopping, trial): 0 for trial in range(len(configs))}
        # The exact solver's state is not saved, so it repeats its few iterations.
        self._resumes = (
            self._earlier.get("fold", -1) == self.fold and not configs[0].optimizer.exact
        )
        try:
            if not self._resumes:
                yield None
            else:
                stopping.restore(self._earlier["stopping"])
                with tempfile.TemporaryDirectory() as folder:
                    (path := Path(folder, "last.ckpt")).write_bytes(self._checkpoint or b"")
                    yield path
        except KeyboardInterrupt, SystemExit:
            self._tell()
            raise
        if time.monotonic() > self._news_due or any(self._sent.values()):
            self._tell()

    def curves_of(self, config: Config) -> Curves:
        """Those of its final fit, as far as that got."""
        for stopping, trial in self._sent:
            if stopping.learner.configs[trial] is config:
                return stopping.curves(trial)
        return {}

    def on_train_start(self, trainer: Trainer, *_: Any) -> None:
        if self._resumes:
            # It was saved between two epochs. Lightning would treat the next as half done, and
            # not step a scheduler that watches a metric.
            trainer.fit_loop.restarting = False

    def on_train_epoch_start(self, trainer: Trainer, *_: Any) -> None:
        """Only now is all of the last epoch's work done, by every callback and scheduler."""
        stopping = self._stopping
        if self.on_epoch and stopping.history:
            loss = stopping.history[-1][CURVES.index("train/loss"), 0]
            self.on_epoch(len(stopping.history), stopping.total, loss)
        if self.send and trainer.is_global_zero and time.monotonic() > self._news_due:
            self._tell(self._saved(trainer))

    def on_save_checkpoint(self, _: Trainer, __: Any, checkpoint: Tree) -> None:
        if not self._is_saving:  # a user's own checkpoint
            return
        folds = {
            fold: (at, torch.from_numpy(weights)) for fold, (at, weights) in self.folds.items()
        }
        checkpoint[_OURS] = {
            "fold": self.fold,
            "folds": folds,
            "stopping": self._stopping.progress(),
        }
        checkpoint.pop("hyper_parameters", None)  # a subclass may have put anything there
        for count in checkpoint["loops"]["fit_loop"]["epoch_progress"].values():
            count["ready"] = count["started"]  # as if the next epoch had not been announced

    def _saved(self, trainer: Trainer) -> bytes | None:
        began = time.monotonic()
        if not self.keeps_checkpoints or trainer.world_size > 1 or began < self._checkpoint_due:
            return None
        self._is_saving, saved = True, None
        # Without room, or with a callback whose state cannot be saved, the run must still go on.
        with suppress(Exception), tempfile.TemporaryDirectory() as folder:
            trainer.save_checkpoint(path := Path(folder, "last.ckpt"), weights_only=False)
            saved = path.read_bytes()
        self._is_saving = False
        self._checkpoint_due = began + (time.monotonic() - began) / _CHECKPOINT_SHARE
        return saved

    @signals_deferred()  # or points could count as sent and never arrive
    def _tell(self, checkpoint: bytes | None = None) -> None:
        sent_before = dict(self._sent)
        news = [item for key in self._sent if (item := self._news_of(*key))]
        if checkpoint:
            trial = trial_key(self._stopping.learner.configs[0])
            news.append(News(trial, self.started, 0, {}, checkpoint))
        if self.send and news:
            try:
                self.send(news)
            except LogitlabError:  # a full disk must not end the training
                self._sent = sent_before
        self._news_due = time.monotonic() + NEWS_SECONDS

    def _news_of(self, stopping: Stopping, trial: int) -> News | None:
        sent, last = self._sent[stopping, trial], int(stopping.last_epoch[trial])
        if last == sent:
            return None
        # One that is diverging would flatten the charts of all others. It tells if it recovers.
        if stopping.is_hopeless(stopping.history[last - 1][CURVES.index("train/objective"), trial]):
            return None
        self._sent[stopping, trial] = last
        logged = {name: values[sent:last] for name, values in stopping.logged.items()}
        curves = logged | stopping.curves(trial, sent)
        return News(trial_key(stopping.learner.configs[trial]), self.started, sent, curves)

    def __getstate__(self) -> Tree:
        """For the processes of DDP, which have no progress bar."""
        return self.__dict__ | {"on_epoch": None}


def saved_state(checkpoint: bytes | None) -> Tree | None:
    """Our part of a checkpoint. None if it is damaged, or if loading it would run code."""
    if checkpoint is None:
        return None
    try:
        return torch.load(io.BytesIO(checkpoint), "cpu", weights_only=True)[_OURS]
    except (
        pickle.UnpicklingError,
        RuntimeError,
        LookupError,
        EOFError,
        TypeError,
        OSError,
        ValueError,
    ):
        return None
