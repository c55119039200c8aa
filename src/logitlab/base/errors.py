"""The errors that users see."""

import os

from .wording import shorten


class LogitlabError(ValueError):
    """Something that the user can put right. The message says what and how."""


def first_line(error: BaseException) -> str:
    return shorten(next(iter(str(error).strip().splitlines()), type(error).__name__), 400)


def describe(error: BaseException) -> str:
    if isinstance(error, LogitlabError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else f"{error.strerror}."
    if isinstance(error, MemoryError):
        return "Out of memory. Use fewer rows or columns."
    return f"{type(error).__name__}: {first_line(error)}"


def reraise_if_debugging(error: Exception) -> None:
    """With LOGITLAB_DEBUG set, a fault of our own shows its traceback."""
    if os.environ.get("LOGITLAB_DEBUG") and not isinstance(error, LogitlabError):
        raise error


def traceback_of(error: BaseException) -> str:
    """That of the user's own code, if the error came from there."""
    return "".join(getattr(error, "__notes__", ())) if isinstance(error, LogitlabError) else ""
