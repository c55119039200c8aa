"""What a served model must say about its requests. MLflow reads CSV with pandas' defaults."""

import re
from collections.abc import Sequence
from typing import Any

from ..base.wording import listing
from ..model.fitted import Model
from ..tables.labels import LevelIndex

_LOST = ("NA", "None")  # to pandas, in any column of any type


def signature_of(model: Model) -> Any:
    """Only where a code such as 007 would be misread, since a signature refuses other input."""
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, Schema
    from mlflow.types.schema import AnyType

    inputs = model.encoder.inputs
    texts = {name for name, term in inputs.items() if _misread_as_numbers(term.texts)}
    if not texts:
        return None
    identifiers = [column.name for column in model.columns if column.kind == "identifier"]
    return ModelSignature(
        Schema(
            [
                ColSpec("string" if name in texts else AnyType(), name, required=False)
                for name in (*identifiers, *inputs)
            ]
        )
    )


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
