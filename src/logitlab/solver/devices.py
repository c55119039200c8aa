"""Choosing between the CPU and a CUDA GPU."""

import torch

from ..base.errors import LogitlabError

# Below this many multiplications in a pass, starting CUDA takes longer than the whole fit.
_WORTH_A_GPU = 2e8


def choose_device(wanted: str, work: float) -> torch.device:
    if wanted == "cpu" or (wanted == "auto" and work < _WORTH_A_GPU):
        return torch.device("cpu")
    if torch.cuda.is_available():
        return torch.device("cuda", 0)
    if wanted == "auto":
        return torch.device("cpu")
    raise LogitlabError(
        "A GPU was asked for, but torch finds no CUDA device. Choose cpu or auto, or install a "
        "CUDA build of torch."
    )
