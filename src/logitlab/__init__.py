"""Logistic-regression experiments on tables."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .base.version import __version__

if TYPE_CHECKING:
    from .api import compose, load, train
    from .base.errors import LogitlabError
    from .solver.estimator import LogisticRegression
    from .solver.path import lasso_path
    from .training.datamodule import DataModule
    from .training.losses import FocalLoss
    from .training.module import LogisticModule

__all__ = [
    "DataModule",
    "FocalLoss",
    "LogisticModule",
    "LogisticRegression",
    "LogitlabError",
    "__version__",
    "compose",
    "lasso_path",
    "load",
    "train",
]

# Imported on first use: torch and mlflow take seconds, and `predict` needs neither.
_HOMES = {
    "DataModule": ".training.datamodule",
    "FocalLoss": ".training.losses",
    "LogisticModule": ".training.module",
    "LogisticRegression": ".solver.estimator",
    "LogitlabError": ".base.errors",
    "compose": ".api",
    "lasso_path": ".solver.path",
    "load": ".api",
    "train": ".api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'logitlab' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
