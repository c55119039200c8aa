"""Keeping a library's chatter from the user."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def quiet_loggers(*names: str, level: int = logging.ERROR) -> Iterator[None]:
    loggers = {logging.getLogger(name): logging.getLogger(name).level for name in names}
    for logger in loggers:
        logger.setLevel(level)
    try:
        yield
    finally:
        for logger, before in loggers.items():
            logger.setLevel(before)
