"""Choosing between the CPU and a CUDA GPU."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import torch

from ..base.errors import LogitlabError

# Below this many multiplications in a pass, starting CUDA takes longer than the whole fit.
_WORTH_A_GPU = 2e8


def choose_device(wanted: str, work: float) -> torch.device:
    if wanted == "cpu" or (wanted == "auto" and work < _WORTH_A_GPU):
        return torch.device("cpu")
    with suppress(RuntimeError, AssertionError):  # a GPU may be counted and still not work
        if torch.cuda.is_available():
            return torch.zeros(1, device="cuda:0").device
    if wanted == "auto":
        return torch.device("cpu")
    raise LogitlabError(
        "A GPU was asked for, but torch finds no CUDA device that works. Choose cpu or auto, or "
        "install a CUDA build of torch."
    )


@contextmanager
def only_on(device: torch.device) -> Iterator[None]:
    """For the CPU, hide any GPU: Lightning would start CUDA just to save its random state."""
    if device.type != "cpu":
        yield
        return
    usual = torch.cuda.is_available
    torch.cuda.is_available = lambda: False
    try:
        yield
    finally:
        torch.cuda.is_available = usual
