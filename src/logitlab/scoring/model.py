"""A fitted model, and the model.json that holds it."""

import json
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal

import numpy as np
from pydantic import ConfigDict, TypeAdapter, ValidationError, with_config

from .. import limits
from ..errors import LogitlabError, first_line
from .encoder import Design, Encoder, Floats, Ints

FORMAT_VERSION = 1
Kind = Literal["number", "category", "date", "identifier", "text", "constant", "target", "unused"]


@dataclass(frozen=True)
class Column:
    """What a column of the training table was taken to be, and why."""

    name: str
    kind: Kind
    reason: str = ""


@with_config(ConfigDict(allow_inf_nan=False))
@dataclass(frozen=True, kw_only=True)
class Model:
    format_version: int = FORMAT_VERSION
    target: str
    classes: tuple[str, ...]  # of two, the second is the event
    threshold: float | None  # with two classes, the probability above which the event is called
    offsets: tuple[float, ...]  # with more, added to the logits before the largest is called
    columns: tuple[Column, ...]
    blanks: tuple[str, ...]  # the user's own words for a blank
    encoder: Encoder
    weights: tuple[tuple[float, ...], ...]  # one row for a binary model, else one for each class

    @cached_property
    def class_weights(self) -> Floats:
        return for_each_class(np.array(self.weights))

    def logits(self, design: Design) -> Floats:
        """classes x rows"""
        return design.times(self.class_weights)

    def decide(self, logits: Floats) -> Ints:
        if self.threshold is None:
            return (logits + np.array(self.offsets)[:, None]).argmax(axis=0)
        return (probabilities(logits)[1] > self.threshold).astype(np.intp)

    def pushes(self, design: Design, towards: Ints) -> dict[str, Floats]:
        """How far each column moves each row's log odds for a class from an average row's."""
        weights, count = self.class_weights, len(self.classes)
        against_rest = (weights - weights.mean(axis=0)) * count / (count - 1)
        level_codes = dict(zip((c.name for c in self.encoder.categories), design.codes))
        level_rows = {category.name: category.rows for category in self.encoder.categories}
        pushes = {}
        for name, block in self.encoder.blocks.items():
            if isinstance(name, str) and name in level_codes:
                average = np.average(against_rest[:, block], axis=1, weights=level_rows[name])
                positions = level_codes[name] + 1 + design.dense.shape[1]
                push = against_rest[towards, positions] - average[towards]
            else:
                values = design.dense[:, block.start - 1 : block.stop - 1]
                push = (values * against_rest[:, block][towards]).sum(axis=1)
            pushes[name if isinstance(name, str) else " × ".join(name)] = push
        return pushes

    def to_json(self) -> bytes:
        return _adapter().dump_json(self, indent=1)


def for_each_class(outputs: Floats) -> Floats:
    """Weights or logits with a row for each class: a binary model's first has the logit 0."""
    return outputs if len(outputs) > 1 else np.vstack([np.zeros_like(outputs), outputs])


def log_probabilities(logits: Floats) -> Floats:
    shifted = logits - logits.max(axis=0)
    return shifted - np.log(np.exp(shifted).sum(axis=0))


def probabilities(logits: Floats) -> Floats:
    return np.exp(log_probabilities(logits))


@cache
def _adapter() -> TypeAdapter[Model]:
    return TypeAdapter(Model)


def model_from_json(data: bytes, origin: object = "model.json") -> Model:
    try:
        version = json.loads(data)["format_version"]
    except (ValueError, KeyError, TypeError, RecursionError):
        raise LogitlabError(
            f"{origin} is not a whole model.json: it is cut off or damaged."
        ) from None
    if version != FORMAT_VERSION:
        raise LogitlabError(
            f"{origin} has format version {version}, and this logitlab reads version "
            f"{FORMAT_VERSION}. Upgrade logitlab."
        )
    try:
        model = _adapter().validate_json(data)
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"]))
        raise LogitlabError(f"{origin} is damaged at {place}: {problem['msg']}.") from None
    except ValueError as error:
        raise LogitlabError(f"{origin} is damaged: {first_line(error)}") from None
    if not _is_consistent(model):
        raise LogitlabError(f"{origin} is damaged: its columns, classes and weights do not agree.")
    return model


def _is_consistent(model: Model) -> bool:
    encoder, count = model.encoder, len(model.classes)
    scales = [rule.scale for number in encoder.numbers for rule in (number, *number.pieces)]  # type: ignore[attr-defined]
    return (
        2 <= len(set(model.classes)) == count == len(model.offsets) <= limits.CLASSES
        and len(model.weights) in ((1, 2) if count == 2 else (count,))
        and (model.threshold is None or (count == 2 and 0 <= model.threshold <= 1))
        and 0 < len(encoder.inputs) == len(encoder.numbers) + len(encoder.categories)
        and {name for pair in encoder.interactions for name in pair} <= encoder.inputs.keys()
        and len(set(encoder.interactions)) == len(encoder.interactions)
        and all(scale > 0 for scale in scales)
        and all(
            len(c.rows) == len(c.levels) > 1
            and all(0 < rows < 2**53 for rows in c.rows)
            and all(0 <= code < len(c.levels) for code in (c.reference, c.blank, c.other))
            for c in encoder.categories
        )
        and all(len(row) == encoder.width for row in model.weights)
    )
