"""How a table was read. A dataset and its models keep it, so that later rows are read alike."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from gradserve.schemas.base import Schema
from gradserve.schemas.datasets import ColumnType
from gradserve.tables.values.spellings import Speller

Epoch = Literal["days", "milliseconds"]  # since 1900 as spreadsheets count, or since 1970


@dataclass(frozen=True)
class Style:
    """How one column is written."""

    type: ColumnType
    convention: str | None = None  # a number's decimal mark, or a date's order or format
    unit: str | None = None
    # Its currency, or the form of its times. Later rows may not have another.
    notation: str | None = None
    dash_is_zero: bool | None = None  # None leaves it to the look of the cells
    epoch: Epoch | None = None  # of dates that are written as counts
    sentinels: tuple[float, ...] = ()  # numbers that stand for a blank
    spellings: dict[str, list[str]] | None = None  # each level, and its other spellings
    span: tuple[float, float] | None = field(default=None, compare=False)  # of its numbers
    # Beyond the span: numbers that occurred once, and are sentinels if they come again.
    suspects: tuple[float, ...] = field(default=(), compare=False)
    literal: bool = False  # the type was given, so nothing more is guessed of the values

    @cached_property
    def speller(self) -> Speller:
        return Speller(self.spellings or {})


class Conventions(Schema):
    """The default belongs to what release 0.1.0 stored, and reads later rows as that did."""

    columns: dict[str, Style] = {}
    missing_values: list[str] = []
    repeated: list[str] = []  # the names that the header had more than once
    sheet: str | None = None
    encoding: str | None = None  # of text that is not Unicode
    separator: str | None = None
    header: bool | None = None
    usual_decimal: str | None = None  # the mark that files of its kind mostly use

    def with_columns(self, columns: dict[str, Style]) -> "Conventions":
        """Unlike `model_copy`, this leaves the cached property behind."""
        kept: dict[str, Any] = {name: getattr(self, name) for name in Conventions.model_fields}
        return Conventions.model_validate(kept | {"columns": columns})

    def only(self, names: Iterable[str]) -> "Conventions":
        return self.with_columns(
            {name: self.columns[name] for name in names if name in self.columns}
        )

    def styles(self, types: Mapping[str, ColumnType]) -> dict[str, Style]:
        """How to read these columns of later rows."""
        return {
            name: style
            if (style := self.columns.get(name)) and style.type == type
            else Style(type, dash_is_zero=False)
            for name, type in types.items()
        }

    @cached_property
    def sentinels(self) -> list[float]:
        """Of all columns: a number that is none of these needs no reader."""
        return sorted({value for style in self.columns.values() for value in style.sentinels})


NO_CONVENTIONS = Conventions()
