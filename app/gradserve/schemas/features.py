"""What a model asks for."""

from pydantic import Field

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
