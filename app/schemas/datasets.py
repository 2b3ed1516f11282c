"""Datasets, and the overrides for reading a file."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from app.schemas.base import Failure, Input, Note, Schema

ColumnType = Literal["number", "category", "date"]


class ReadOptions(Input):
    """Overrides for what the reader would work out from the file."""

    separator: str | None = Field(None, description="One character, or `tab`.")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark.")
    encoding: str | None = Field(None, description="Such as `utf-8` or `cp1250`.")
    header: bool | None = Field(None, description="Whether the first row names the columns.")
    sheet: str | None = Field(None, description="A workbook's sheet, by name.")
    date_format: str | None = Field(None, description="Such as `%d/%m/%Y`.")
    missing_values: list[str] = Field([], description="More spellings of a blank.")
    types: dict[str, ColumnType] = Field({}, description="Column types, by name.")


class Level(Schema):
    value: str
    rows: int


class Column(Schema):
    name: str
    type: ColumnType
    missing: int = Field(description="Blank cells.")
    min: float | str | None = None
    max: float | str | None = None
    mean: float | None = None
    distinct: int | None = Field(None, description="A category's levels; estimated past 5,000.")
    levels: list[Level] | None = Field(None, description="A category's commonest levels.")
    problem: str | None = Field(None, description="Why no model can use the column as it is.")


class Dataset(Schema):
    id: str
    name: str | None
    created_at: datetime
    status: Literal["queued", "importing", "ready", "failed", "cancelled"]
    progress: float
    error: Failure | None
    rows: int = 0
    columns: list[Column] = []
    notes: list[Note] = []


class Rows(Schema):
    rows: list[dict[str, Any]]
