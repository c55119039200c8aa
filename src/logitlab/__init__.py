"""Logistic-regression experiments on tables."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api import compose, load, train
    from .data.datamodule import DataModule
    from .errors import LogitlabError
    from .training.estimator import LogisticRegression
    from .training.module import LogisticModule

__version__ = "0.1.0"
__all__ = [
    "DataModule",
    "LogisticModule",
    "LogisticRegression",
    "LogitlabError",
    "compose",
    "load",
    "train",
]

# Imported on first use: torch and mlflow take seconds, and `predict` needs neither.
_HOMES = {
    "DataModule": ".data.datamodule",
    "LogisticModule": ".training.module",
    "LogisticRegression": ".training.estimator",
    "LogitlabError": ".errors",
    "compose": ".api",
    "load": ".api",
    "train": ".api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'logitlab' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
