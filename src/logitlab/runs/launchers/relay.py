"""Carrying news from jobs, wherever they run, to the driver."""

import pickle
import tempfile
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from ...base.files import replacing
from ...base.news import News

_POLL_SECONDS = 0.5


class Mailbox(Protocol):
    def put(self, news: list[News]) -> None: ...

    def take(self) -> list[News]: ...


@dataclass(frozen=True)
class Folder:
    """A mailbox for all processes that see one disk. Only its owner can write to the folder."""

    path: Path

    def put(self, news: list[News]) -> None:
        name = f"{time.time_ns()}-{uuid.uuid4().hex}.news"
        with replacing(self.path / name) as draft:
            draft.write_bytes(pickle.dumps(news))

    def take(self) -> list[News]:
        news = []
        for file in sorted(self.path.glob("*.news")):
            news += pickle.loads(file.read_bytes())
            file.unlink()
        return news


@contextmanager
def folder_mailbox(within: str | None = None) -> Iterator[Folder]:
    with tempfile.TemporaryDirectory(
        None, ".logitlab-", within, ignore_cleanup_errors=True
    ) as path:
        yield Folder(Path(path).resolve())


@contextmanager
def relayed(mailbox: Mailbox, hear: Callable[[list[News]], None]) -> Iterator[None]:
    """On a thread, since a launcher may block until all its jobs are done."""
    is_over = threading.Event()

    def relay() -> None:
        while not is_over.wait(_POLL_SECONDS):
            if news := mailbox.take():
                hear(news)

    thread = threading.Thread(target=relay, daemon=True)
    with warnings.catch_warnings():  # two threads that each set filters may put back the wrong ones
        thread.start()
        try:
            yield
        finally:
            is_over.set()
            thread.join()
            hear(mailbox.take())
