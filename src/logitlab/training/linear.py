"""The weights of a module. Only those are stored and served, so they must be all that it does."""

from typing import Any

import torch
from torch import Tensor

from ..base.errors import LogitlabError
from .batches import Examples
from .datamodule import DataModule

_CHECKED_ROWS = 64


def linear_weights(module: Any, data: DataModule) -> Tensor:
    """outputs x width. A subclass may scale or constrain its weights in `forward`."""
    if type(module).forward.__module__.startswith(f"{__package__}."):
        return module.weights.detach().double()
    rows = data.train_rows
    sample = Examples(rows).__getitems__(range(0, len(rows), max(1, len(rows) // _CHECKED_ROWS)))
    features = sample[0].to_dense().to(next(module.parameters()))
    modes = {part: part.training for part in module.modules()}
    module.eval()
    try:
        origin = torch.zeros_like(features[:1])
        slopes = torch.autograd.functional.jacobian(module, origin)[0, :, 0]
        with torch.no_grad():
            intercepts, logits = module(origin)[0], module(features)
    finally:
        for part, was_training in modes.items():
            part.training = was_training

    family = data.objective_of(data.config).family
    if len(intercepts) != family.classes:
        raise LogitlabError(f"{type(module).__name__}.forward must give a logit for each class.")
    weights = torch.cat([intercepts[:, None], slopes], 1)
    # Adding one amount to all of a row's logits changes no probability.
    misses = (features @ slopes.T + intercepts).log_softmax(1) - logits.log_softmax(1)
    tolerance = torch.finfo(logits.dtype).eps ** 0.5 * (1 + logits.abs().max())
    if misses.abs().max() > tolerance:
        raise LogitlabError(
            f"{type(module).__name__}.forward is not linear in the features, so it cannot be "
            "stored as a logistic regression. For curved effects, choose features=piecewise."
        )
    return (weights[1:] - weights[:1] if family.outputs == 1 else weights).double()
