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
    return any(map(_misread_as_numbers, _texts_by_column(model).values()))


def _texts_by_column(model: Model) -> dict[str, tuple[str, ...]]:
    """The columns that a request needs, and the words that are told apart in each."""
    inputs = model.pruned.encoder.inputs
    return {name: inputs[name].texts if name in inputs else () for name in model.pruned.sources}


def signature_of(model: Model) -> Any:
    """A `double` column would refuse whole numbers, and a `string` one only missing values."""
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, Schema
    from mlflow.types.schema import AnyType

    inputs: list[Any] = [
        ColSpec("string", name, required=False)
        if _misread_as_numbers(texts)
        else ColSpec(AnyType(), name)
        for name, texts in _texts_by_column(model).items()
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
    columns = _texts_by_column(model)
    if not (lost := [name for name, texts in columns.items() if set(_LOST) & set(texts)]):
        return ""
    return (
        f"Send JSON, not CSV: MLflow reads the level NA or None of {listing(lost)} as missing "
        "in a CSV request."
    )
