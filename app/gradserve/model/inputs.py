"""What a model asks for, described so that a form can be built from it."""

from typing import Any

from pydantic import Field

from gradserve.features.encoding import Encoding
from gradserve.schemas.base import Schema
from gradserve.schemas.datasets import ColumnType


class Feature(Schema):
    name: str
    type: ColumnType
    typical: float | str | None = Field(None, description="The mean, or the commonest level.")
    min: float | str | None = None
    max: float | str | None = None
    levels: list[str | None] | None = Field(None, description="null stands for blanks.")


class Features(Schema):
    features: list[Feature]


def features_of(encoding: Encoding) -> Features:
    known: dict[str, dict[str, Any]] = {name: {} for name in encoding.types}
    for variable in encoding.variables:
        known[variable.column] |= variable.described(encoding.types[variable.column])
    return Features(
        features=[Feature(name=n, type=kind, **known[n]) for n, kind in encoding.types.items()]
    )
