"""How Postgres and SQLite each spell a name, a text, and the reading of a cell."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from gradserve.regression.design import Floats
from gradserve.schemas.datasets import ColumnType
from gradserve.schemas.training import DatePart
from gradserve.tables import CLOCK, Style, unit_spellings

SqlDialectName = Literal["postgres", "sqlite"]
Inner = Callable[[Floats], str]  # the rest of a product, for some of its coefficients


@dataclass(frozen=True)
class SqlDialect:
    """In the templates, {0} is the quoted column."""

    quote: str
    identity: Callable[[bytes], bytes]  # names for which this agrees are one column
    escaped: Callable[[str], str]  # a literal for text that cannot stand between plain quotes
    blank: Mapping[ColumnType, str]
    value: Mapping[ColumnType | DatePart, str]  # a date is in days since 1970
    seconds: str  # in a time of day or a duration
    truths: Mapping[str, str]  # how a boolean column reads as text, if not as true and false
    least: str
    greatest: str
    at_least_zero: str  # which leaves NULL as it is

    def name(self, name: str) -> str:
        return self.quote + name.replace(self.quote, 2 * self.quote) + self.quote

    def text(self, text: str) -> str:
        # What a backslash means between plain quotes depends on a setting in Postgres.
        plain = text.isprintable() and "\\" not in text
        return "'" + text.replace("'", "''") + "'" if plain else self.escaped(text)

    def null_unless_above(self, value: str, limit: float) -> str:
        """Writes `value` only once. In Postgres a clamp makes NULL the limit: that is undone."""
        return f"NULLIF({self.greatest}({value}, {limit}), {limit})"

    def null_unless_below(self, value: str, limit: float) -> str:
        return f"NULLIF({self.least}({value}, {limit}), {limit})"


@dataclass(frozen=True)
class SqlColumn:
    """A feature's column, as a query reads it."""

    dialect: SqlDialect
    name: str
    style: Style
    missing_values: Sequence[str]
    fills_blanks: bool

    @property
    def kind(self) -> ColumnType:
        return self.style.type

    @cached_property
    def cell(self) -> str:
        """The column with no unit, and NULL for the spellings that training took for a blank."""
        cell, unit = self.dialect.name(self.name), self.style.unit
        text = self.dialect.value["category"].format(cell)
        if unit == CLOCK:
            seconds = f"CAST({self.dialect.seconds.format(text)} AS text)"
            cell = f"CASE WHEN {text} LIKE '%:%' THEN COALESCE({seconds}, {text}) ELSE {text} END"
        elif unit:
            ending = f"LTRIM({text}, '0123456789.+- ')"
            size = f"TRIM(SUBSTR({text}, 1, LENGTH({text}) - LENGTH({ending})))"
            known = self._among(f"LOWER({ending})", unit_spellings(unit))
            cell = f"CASE WHEN {known} THEN {size} ELSE {text} END"
        if blanks := [value.strip() for value in self.missing_values]:
            cell = f"(CASE WHEN {self._among(text, blanks)} THEN NULL ELSE {cell} END)"
        return cell

    def value(self, part: DatePart | None = None) -> str:
        return self.dialect.value[part or self.kind].format(self.cell)

    def unless_blank(self, value: str, average: str, own: str | None = None) -> str:
        """A blank takes a value of its `own`, or else the average if the model fills blanks."""
        blank = self.dialect.blank[self.kind].format(self.cell)
        if self.style.sentinels:
            blank += f" OR {self.value()} IN ({', '.join(map(repr, self.style.sentinels))})"
        instead = own or (average if self.fills_blanks else "NULL")
        return f"CASE WHEN {blank} THEN {instead} ELSE {value} END"

    def _among(self, text: str, choices: Sequence[str]) -> str:
        return f"{text} IN ({', '.join(map(self.dialect.text, choices))})"


def _postgres_escaped(text: str) -> str:
    if "\0" in text:
        return "NULL"  # no text in Postgres holds one, so this rightly equals none
    spelt = (c if c.isprintable() and c not in "'\\" else f"\\U{ord(c):08x}" for c in text)
    return f"E'{''.join(spelt)}'"


_POSTGRES_NUMBER = "CAST({0} AS double precision)"
_POSTGRES_TEXT = r"BTRIM(CAST({0} AS text), E' \t\r\n')"
# A time that names its zone is moved to UTC. One that does not must not take the session's.
# Text that is not ISO would be read in the session's order of day and month. A date's JSON is ISO.
_POSTGRES_TIME = (
    "CASE WHEN CAST(TO_JSON({0}) AS text) !~ '^\" *[0-9][0-9][0-9][0-9]' THEN NULL "
    "WHEN CAST({0} AS text) ~ ':.*[A-Z+-]' THEN CAST({0} AS timestamptz) AT TIME ZONE 'UTC' "
    "ELSE CAST({0} AS timestamp) END"
)
_POSTGRES = SqlDialect(
    quote='"',
    identity=lambda name: name[:63],
    escaped=_postgres_escaped,
    blank={
        "number": f"COALESCE({_POSTGRES_NUMBER}, 'NaN') = 'NaN'",
        "category": f"COALESCE({_POSTGRES_TEXT}, '') = ''",
        "date": f"COALESCE({_POSTGRES_TEXT}, '') = ''",
    },
    value={
        "number": _POSTGRES_NUMBER,
        "category": _POSTGRES_TEXT,
        "date": f"DATE_PART('epoch', {_POSTGRES_TIME}) / 86400",
        "month": f"DATE_PART('month', {_POSTGRES_TIME})",
        "weekday": f"DATE_PART('isodow', {_POSTGRES_TIME})",
        "hour": f"DATE_PART('hour', {_POSTGRES_TIME})",
    },
    seconds="DATE_PART('epoch', CAST({0} AS interval))",
    truths={},
    least="LEAST",
    greatest="GREATEST",
    at_least_zero="FLOAT8LARGER({0}, 0)",
)

_SQLITE_TEXT = "TRIM({0}, CHAR(32, 9, 13, 10))"
# Unguarded, SQLite takes any number for a Julian day, and any text for the number 0.
_SQLITE_TIME = "CASE WHEN {0} GLOB '????-*' THEN {0} END"
_SQLITE_NUMBER = "CASE WHEN CAST({0} AS NUMERIC) = {0} THEN CAST({0} AS REAL) END"
_SQLITE = SqlDialect(
    quote="`",  # in double quotes, the name of a column that is absent would pass for text
    identity=bytes.lower,
    escaped=lambda text: f"CAST(x'{text.encode().hex()}' AS TEXT)",
    blank={
        "number": "COALESCE({0}, '') = ''",
        "category": f"COALESCE({_SQLITE_TEXT}, '') = ''",
        "date": "COALESCE({0}, '') = ''",
    },
    value={
        "number": _SQLITE_NUMBER,
        "category": _SQLITE_TEXT,
        # SQLite counts whole milliseconds, which rounding gets back from its Julian day.
        "date": f"ROUND((JULIANDAY({_SQLITE_TIME}) - 2440587.5) * 86400000) / 86400000",
        "month": f"STRFTIME('%m', {_SQLITE_TIME}) + 0",
        "weekday": f"(STRFTIME('%w', {_SQLITE_TIME}) + 6) % 7 + 1",
        "hour": f"STRFTIME('%H', {_SQLITE_TIME}) + 0",
    },
    seconds="ROUND((JULIANDAY({0}) - JULIANDAY('00:00')) * 86400, 3)",
    truths={"1": "true", "0": "false"},
    least="MIN",
    greatest="MAX",
    at_least_zero="MAX({0}, 0.0)",
)

DIALECTS: Mapping[SqlDialectName, SqlDialect] = {"postgres": _POSTGRES, "sqlite": _SQLITE}
