"""Building what a config names by `_target_`, and showing the user where their code failed."""

import importlib
import inspect
import logging
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import TracebackType
from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import get_object, instantiate

from ..base.errors import LogitlabError, describe, first_line
from ..base.quiet import quiet_loggers
from ..base.secrets import without_secrets
from ..base.wording import suggest
from .interpolation import OUTPUT_DIR, escaped
from .schema import Component, Config
from .trees import mappings, with_texts
from .trust import code_named

_LIBRARIES = {"logitlab", "torch", "lightning", "lightning_utilities", "hydra", "omegaconf"}


@contextmanager
def own_code(config: Config) -> Iterator[None]:
    """Modules in the working folder can be imported, and an error carries the user's traceback."""
    folders = [str(Path.cwd())] if code_named(config.tree()) else []
    sys.path[:0] = folders
    importlib.invalidate_caches()
    try:
        yield
    except LogitlabError:
        raise
    except Exception as error:
        raise _explained(error) from None
    finally:
        for folder in folders:
            sys.path.remove(folder)


def check_importable(config: Config) -> None:
    """All but the data function, which has run by now."""
    with own_code(config):
        for component in mappings(config.tree() | {"dataset": None}):
            if component.get("_target_"):
                _find(str(component["_target_"]))


def maker(component: Component, folder: str = "") -> partial[Any]:
    """Its class or function, with the config's arguments bound. Call this within `own_code`."""
    keys = with_texts(component.arguments, lambda text: text.replace(OUTPUT_DIR, folder))
    positional: tuple[Any, ...] = ()
    if any(str(key).startswith("_") for mapping in mappings(keys) for key in mapping):
        gather = {"_target_": f"{__name__}._gathered"}
        positional, keys = instantiate(escaped(keys) | gather, _convert_="all")
    return partial(_find(str(component.target_)), *positional, **keys)


def function_for(component: Component, folder: str = "") -> Callable[..., Any]:
    """A loss or a metric. A class is built, and so is a function that needs no more arguments."""
    bound = maker(component, folder)
    if inspect.isclass(bound.func):
        return bound()
    inspect.signature(bound.func).bind_partial(*bound.args, **bound.keywords)  # names a wrong key
    parameters = inspect.signature(bound).parameters.values()
    awaits_more = any(p.default is p.empty and p.kind is not p.VAR_KEYWORD for p in parameters)
    return bound if awaits_more else bound()


def _gathered(*positional: Any, **named: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    return positional, named


def _find(target: str) -> Callable[..., Any]:
    try:
        with quiet_loggers("hydra.utils", level=logging.CRITICAL):
            found = get_object(target)
    except (ImportError, ValueError) as error:
        cause = error.__cause__ or error
        module, _, name = target.rpartition(".")
        if getattr(cause, "name", None) == target and module in sys.modules:
            known = [own for own in vars(sys.modules[module]) if not own.startswith("_")]
            raise LogitlabError(f"Cannot import {target}. {suggest(name, known)}") from None
        raise _explained(cause, f"Cannot import {target}. ") from None
    if not callable(found):
        raise LogitlabError(f"{target} is not a class or a function.")
    return found


def _explained(error: BaseException, opening: str = "") -> LogitlabError:
    while isinstance(error, InstantiationException) and error.__cause__:
        error = error.__cause__
    if "Traceback (most recent call last)" in (text := without_secrets(str(error).strip())):
        explained = LogitlabError(text.splitlines()[-1])  # of another process
        explained.add_note(text)
        return explained
    if (frames := _from_first_own_frame(error.__traceback__)) is None:
        return LogitlabError(opening + without_secrets(describe(error)))
    place = traceback.extract_tb(frames, limit=1)[0]
    where = f"{Path(place.filename).name}, in {place.name}"
    explained = LogitlabError(
        without_secrets(f"{opening}{type(error).__name__} from {where}: {first_line(error)}")
    )
    explained.add_note(without_secrets("".join(traceback.format_exception(None, error, frames))))
    return explained


def _from_first_own_frame(frames: TracebackType | None) -> TracebackType | None:
    while frames:
        package = frames.tb_frame.f_globals.get("__name__", "").partition(".")[0]
        if package not in _LIBRARIES and package not in sys.stdlib_module_names:
            break
        frames = frames.tb_next
    return frames
