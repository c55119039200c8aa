"""Choosing between the CPU and a CUDA GPU."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import torch

from ..base.errors import LogitlabError

# Below this many multiplications in a pass, starting CUDA takes longer than the whole fit.
_WORTH_A_GPU = 2e8
_BYTES_A_CELL = 3 * 8  # the rows, and room for a working set and for what is computed from them


def choose_device(wanted: str, cells: int = 0, outputs: int = 1) -> torch.device:
    """For rows of so many cells in all, with so many logits each."""
    if wanted == "cpu" or (wanted == "auto" and cells * outputs < _WORTH_A_GPU):
        return torch.device("cpu")
    needed, free = _BYTES_A_CELL * cells, _free_gpu_bytes()
    if free is not None and needed <= free:
        return torch.device("cuda:0")
    if wanted == "auto":
        return torch.device("cpu")
    if free is None:
        raise LogitlabError(
            "A GPU was asked for, but torch finds no CUDA device that works. Choose cpu or auto, "
            "or install a CUDA build of torch."
        )
    raise LogitlabError(
        f"These rows need {needed / 1e9:.1f} GB on the GPU, which has {free / 1e9:.1f} GB free. "
        "Choose cpu or auto."
    )


def _free_gpu_bytes() -> int | None:
    with suppress(RuntimeError, AssertionError):  # a GPU may be counted and still not work
        if torch.cuda.is_available():
            torch.zeros(1, device="cuda:0")
            torch.cuda.empty_cache()  # what earlier fits have left
            return torch.cuda.mem_get_info(0)[0]
    return None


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
