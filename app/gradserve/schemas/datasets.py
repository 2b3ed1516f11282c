"""Datasets, and the overrides for reading a file."""

import re
from datetime import datetime
from typing import Any, Literal

from pydantic import Field, field_validator

from gradserve.schemas.base import Failure, Input, Note, Schema

ColumnType = Literal["number", "category", "date"]


class ReadOptions(Input):
    """Overrides for what the reader would work out from the file."""

    separator: str | None = Field(None, description="One character, or `tab`.")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark.")
    encoding: str | None = Field(None, description="Such as `utf-8` or `cp1250`.")
    header: bool | None = Field(None, description="Whether the first row names the columns.")
    header_row: int | None = Field(
        None, ge=1, le=10_000, description="The line or row on which the table starts, from 1."
    )
    keep_totals: bool = Field(False, description="Read totals and averages as data.")
    sheet: str | None = Field(None, description="A workbook's sheet, by name.")
    date_format: str | None = Field(None, description="Such as `%d/%m/%Y`.")
    missing_values: list[str] = Field([], description="More spellings of a blank.")
    types: dict[str, ColumnType] = Field({}, description="Column types, by name.")

    @field_validator("separator")
    @classmethod
    def _one_character(cls, separator: str | None) -> str | None:
        named = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
        if separator is None:
            return None
        separator = named.get(separator, separator)
        if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
            raise ValueError("must be `tab`, or one ASCII character that is no quote or line end")
        return separator

    @field_validator("encoding")
    @classmethod
    def _text_encoding(cls, encoding: str | None) -> str | None:
        try:
            if encoding is not None:
                "a".encode(encoding)
        except (LookupError, ValueError):
            raise ValueError("is not a known encoding, such as utf-8 or cp1250") from None
        return encoding

    @field_validator("date_format")
    @classmethod
    def _date_format(cls, pattern: str | None) -> str | None:
        if pattern is None:
            return None
        parts = set(re.findall("%(.?)", pattern, re.DOTALL))
        if not parts <= set("YymbBdejaAHIMSfpzFTs%") or not parts & set("YyFs"):
            raise ValueError(
                "must hold a year and use only %Y %y %m %b %B %d %e %j %a %A %H %I %M %S %f %p %z "
                "%F %T %s, as in %d/%m/%Y"
            )
        if "%f" in pattern.replace(".%f", ""):
            raise ValueError("must give a fraction of a second as .%f")
        hour = bool(parts & set("HI"))
        if (
            hour != ("M" in parts)
            or ("S" in parts and not hour)
            or ("I" in parts) != ("p" in parts)
        ):
            raise ValueError("must give a time as %H and %M, or as %I, %M and %p; the month is %m")
        return pattern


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
    appended_to: str | None = Field(None, description="The dataset whose rows come first in it.")
    rows: int = 0
    columns: list[Column] = []
    notes: list[Note] = []

    @property
    def ended(self) -> bool:
        return self.status not in ("queued", "importing")


class Preview(Schema):
    rows: list[dict[str, Any]]
