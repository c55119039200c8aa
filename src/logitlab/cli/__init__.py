"""The `logitlab` command. Each command is a module with `run(arguments)`."""

import atexit
import gc
import multiprocessing
import os
import signal
import stat
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from ..base.errors import describe, reraise_if_debugging, traceback_of
from ..base.processes import STOP_SIGNALS
from ..base.version import __version__
from ..base.wording import suggest

COMMANDS = {
    "train": "train a model, or with -m a sweep",
    "ui": "browse the runs in MLflow",
    "runs": "rank the stored runs",
    "compare": "test whether one run beats another",
    "explore": "profile and plot a table",
    "predict": "score a table with a model",
    "evaluate": "check a model on a new labelled table",
    "report": "write a run's HTML report",
    "export": "write a run's model.json and MLflow model to a folder",
}


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    # Imports make millions of objects and no garbage; collecting meanwhile takes 40% of their time.
    gc.disable()
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    stopped_by = [signal.SIGINT]

    def stop(number: int, _: object) -> NoReturn:
        stopped_by[0] = signal.Signals(number)
        if stopped_by[0].name == "SIGHUP":
            _leave_terminal(number)
        raise KeyboardInterrupt

    for number in STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as it is under nohup
            signal.signal(number, stop)
    try:
        status = _dispatch(list(sys.argv[1:] if arguments is None else arguments))
        sys.stdout.flush()
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        status = 128 + stopped_by[0]
        for helper in multiprocessing.active_children():  # one just started would be waited for
            helper.kill()
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        status = 141
    except Exception as error:
        reraise_if_debugging(error)
        from ..reporting.terminal import tell, tell_traceback

        tell_traceback(traceback_of(error))
        tell(f"Error: {describe(error)}")
        status = 1
    # Tearing down torch and mlflow object by object takes most of a second.
    atexit._run_exitfuncs()
    sys.stderr.flush()
    os._exit(status)


def _leave_terminal(hangup: int) -> None:
    """Its shell passes the signal on once more, and writing to it would fail."""
    signal.signal(hangup, signal.SIG_IGN)
    for stream in (sys.stdout, sys.stderr):
        if stat.S_ISCHR(os.fstat(stream.fileno()).st_mode):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def resume_collecting() -> None:
    gc.freeze()
    gc.enable()


def _dispatch(arguments: list[str]) -> int:
    name = arguments[0] if arguments else "--help"
    if name in COMMANDS:
        return import_module(f".{name}", __name__).run(arguments[1:]) or 0
    if name in ("-sc", "--shell-completion"):  # the shell asks the program, whatever its command
        return _dispatch(["train", *arguments])
    if name == "--version":
        print(f"logitlab {__version__}")
    elif name in ("--help", "-h"):
        print("Logistic-regression experiments on tables.\n\nusage: logitlab COMMAND [--help]\n")
        print("\n".join(f"  {name:10}{purpose}" for name, purpose in COMMANDS.items()))
    else:
        print(f"Error: {name} is not a command. {suggest(name, COMMANDS)}", file=sys.stderr)
        return 2
    return 0
