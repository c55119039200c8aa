"""Runs whose trials are still training: their curves go to the store as they come."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ..base.errors import LogitlabError
from ..base.news import News
from ..base.types import Curves
from . import writing
from .metrics import curve_points, log_points, stored_epochs, with_copies
from .records import Begun

CHECKPOINT_SECONDS = 60.0
_FIRST_CHECKPOINT_SECONDS = 10.0


@dataclass
class _Training:
    started: float
    begun: Begun | None = None
    curves: Curves = field(default_factory=dict)


class Live:
    """News comes on another thread than outcomes do. A later write makes up for a failed one."""

    def __init__(
        self, submit: Callable[..., Future[Any]], begin: Callable[[str, float], Begun]
    ) -> None:
        """`begin` gives the run of the trial with this key, which started at this time."""
        self._submit, self._begin = submit, begin
        self._training: dict[str, _Training] = {}
        self._ended: set[str] = set()
        self._lock = threading.Lock()
        self._checkpoint: tuple[str, bytes] | None = None  # with its trial, until it is stored
        self._checkpoint_due = time.monotonic() + _FIRST_CHECKPOINT_SECONDS
        self.has_stored_checkpoint = False

    def hear(self, news: Sequence[News]) -> None:
        with self._lock:
            for item in news:
                if item.trial not in self._ended:
                    self._take_in(item)
            self._write(time.monotonic() > self._checkpoint_due)

    def end(self, trial: str) -> Begun | None:
        """Its run, if it has one yet. Later news of it is stale."""
        with self._lock:
            self._ended.add(trial)
            training = self._training.pop(trial, None)
        return training.begun if training else None

    def stop(self) -> list[str]:
        """Store all that has been heard. Gives the runs that were still training."""
        with self._lock:
            self._write(with_checkpoint=True)
            return [training.begun.run_id for training in self._training.values() if training.begun]

    def _take_in(self, news: News) -> None:
        curves = self._training.setdefault(news.trial, _Training(news.started)).curves
        for name, values in news.curves.items():
            curve = curves.setdefault(name, [])
            curve += [float("nan")] * (news.after_epoch - len(curve))
            curve[news.after_epoch : news.after_epoch + len(values)] = values
        if news.checkpoint:
            self._checkpoint = news.trial, news.checkpoint

    def _write(self, with_checkpoint: bool) -> None:
        with suppress(LogitlabError):
            self._write_curves()
            if with_checkpoint and self._checkpoint:
                trial, checkpoint = self._checkpoint
                if (training := self._training.get(trial)) and training.begun:
                    self._submit(
                        writing.keep_checkpoint, training.begun.run_id, checkpoint
                    ).result()
                    self._checkpoint, self.has_stored_checkpoint = None, True
                    self._checkpoint_due = time.monotonic() + CHECKPOINT_SECONDS

    def _write_curves(self) -> None:
        points, afterwards = {}, []
        for trial, training in self._training.items():
            training.begun = run = training.begun or self._begin(trial, training.started)
            stored = run.stored
            if stored is None:
                stored = self._submit(stored_epochs, run.run_id).result()
            points[run.run_id] = list(curve_points(training.curves, stored))
            lengths = {name: len(values) for name, values in with_copies(training.curves).items()}
            afterwards.append(
                (run, stored | {n: max(k, stored.get(n, 0)) for n, k in lengths.items()})
            )
            run.stored = None  # a write that fails may have stored a part
        if any(points.values()):
            self._submit(log_points, points).result()
        for run, stored in afterwards:
            run.stored = stored
