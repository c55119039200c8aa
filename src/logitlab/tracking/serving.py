"""What a served model must say about its requests. MLflow reads CSV with pandas' defaults."""

import re
from collections.abc import Sequence
from typing import Any

from ..base.wording import listing
from ..model.fitted import Model
from ..tables.labels import LevelIndex

_LOST = ("NA", "None")  # to pandas, in any column of any type


def needs_signature(model: Model) -> bool:
    """Without one, CSV requests would confuse codes such as 007 and 7."""
    return any(_misread_as_numbers(term.texts) for term in model.encoder.inputs.values())


def signature_of(model: Model) -> Any:
    """A `double` column would refuse whole numbers, and a `string` one only missing values."""
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, Schema
    from mlflow.types.schema import AnyType

    inputs: list[Any] = [
        ColSpec("string", name, required=False)
        if _misread_as_numbers(term.texts)
        else ColSpec(AnyType(), name)
        for name, term in model.encoder.inputs.items()
    ]
    identifiers = [column.name for column in model.columns if column.kind == "identifier"]
    inputs += [ColSpec(AnyType(), name, required=False) for name in identifiers]
    probabilities = [ColSpec("double", f"probability_{name}") for name in model.classes]
    return ModelSignature(Schema(inputs), Schema([ColSpec("string", "prediction"), *probabilities]))


def _misread_as_numbers(levels: Sequence[str]) -> bool:
    index = LevelIndex(levels)
    numerals = (level for level in levels if re.fullmatch(r"[+-]?\d+(\.\d+)?([eE]\d+)?", level))
    return any(index.find(f"{float(level):.15g}") != index.find(level) for level in numerals)


def advice_on(model: Model) -> str:
    inputs = model.encoder.inputs
    if not (lost := [name for name, term in inputs.items() if set(_LOST) & set(term.texts)]):
        return ""
    return (
        f"Send JSON, not CSV: MLflow reads the level NA or None of {listing(lost)} as missing "
        "in a CSV request."
    )
