"""Cells before they have a type, and their reading as text.

A column of cells is a Series of text, numbers or datetimes. One that mixes real numbers with text,
as JSON and workbooks can, is a struct of `text` and `number`: a real 1.234 must never be mistaken
for a spelling of 1234.
"""

import math
from collections.abc import Sequence

import polars as pl

# Blanks among numbers and dates only: as a category, NA is Namibia.
BLANK_WORDS = (
    *("na", "n/a", "n.a.", "<na>", "nan", "-nan", "nat", "null", "(null)", "none", "nil", "\\n"),
    *("missing", "unknown", "(blank)", "?", ".", "..", "-", "--", "---", "–", "—"),
    *("#n/a", "#nv", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),
    *("#spill!", "#calc!", "#field!", "#blocked!", "#connect!", "#busy!", "#unknown!", "#python!"),
    *("#getting_data", "#error!", "#wert!", "#bezug!", "#zahl!", "#valeur!"),
)
TRUTHS = ("true", "false")  # levels that match in any letter case
DATETIME = pl.Datetime("us")
_UNTIDY = r"^$|^\s|\s$|[^\x01-\x7f]|^(?i:true|false)$"
_NONE = type(None)
_FULL_WIDTH = {chr(code + 0xFEE0): chr(code) for code in range(0x21, 0x7F)} | {"\uffe5": "¥"}


def cell_label(value: float) -> str:
    """The label that a number has as a category level: 3.0 is "3"."""
    value = float(value)
    return str(int(value)) if value.is_integer() and abs(value) < 1e16 else repr(value)


def cell_text(value: object) -> str:
    """One cell of a workbook or of JSON, as text."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return cell_label(value)
    return "" if value is None else str(value)


def from_values(values: Sequence[object], kinds: set[type]) -> pl.Series:
    """A column of Python values, whose types are `kinds`."""
    kinds = kinds - {_NONE}
    if kinds <= {str}:
        return pl.Series(values=values, dtype=pl.String)
    try:
        if kinds == {int}:  # a Float64 would merge the labels of long IDs
            return pl.Series(values=values, dtype=pl.Int128)
        if kinds <= {int, float}:
            return pl.Series(values=values, dtype=pl.Float64)
        return _mixed(values, kinds)
    except (OverflowError, TypeError):  # JSON's whole numbers have no limit
        return _mixed(values, {str})


def _mixed(values: Sequence[object], kinds: set[type]) -> pl.Series:
    text = pl.Series(values=[cell_text(value) for value in values], dtype=pl.String)
    if not kinds & {int, float}:
        return text
    real = [value if type(value) in (int, float) else None for value in values]
    number = pl.Series(values=real, dtype=pl.Float64)
    return pl.DataFrame({"text": text, "number": number}).to_struct("")


def split(cells: pl.Series) -> tuple[pl.Series | None, pl.Series | None]:
    """The cells that are finite numbers already, and the others as text. None stands for none."""
    if cells.dtype == pl.Struct:
        number = cells.struct.field("number")
        return number, where(number.is_null(), cells.struct.field("text"))
    if not cells.dtype.is_numeric():
        return None, as_text(cells)
    number = cells if cells.dtype == pl.Float64 else cells.cast(pl.Float64)
    if math.isfinite(number.sum()):
        return number, None
    finite = number.is_finite()
    return where(finite, number), where(~finite, number.cast(pl.String))


def as_text(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.String:
        return cells
    if cells.dtype == pl.Struct:
        return cells.struct.field("text")
    if cells.dtype == DATETIME:
        return cells.dt.to_string("%Y-%m-%d %H:%M:%S%.f").str.strip_suffix(" 00:00:00")
    if cells.dtype.is_float():
        cells = cells.fill_nan(None)
        values = cells.drop_nulls().unique()
        if len(values):
            return cells.replace_strict(values, [cell_label(value) for value in values])
    return cells.cast(pl.String)


def stripped(text: pl.Series, missing_values: Sequence[str]) -> pl.Series:
    """Text without its padding, and null where nothing or one of the user's blanks is left."""
    # Fixed-width exports pad with NUL.
    bare = pl.first().str.strip_chars().str.strip_chars_end("\0 ")
    blanks = ["", *(value.strip() for value in missing_values)]
    return text.to_frame().select(pl.when(~bare.is_in(blanks)).then(bare)).to_series()


def value_text(text: pl.Series) -> pl.Series:
    """Stripped text as it counts among numbers and dates: ASCII digits, and no blank words."""
    if text.str.contains("[\uff01-\uffe5]").any():
        text = text.str.replace_many(_FULL_WIDTH)
    return where(~text.str.to_lowercase().is_in(BLANK_WORDS), text)


def labels(cells: pl.Series, missing_values: Sequence[str]) -> pl.Series:
    """Cells as category levels, so that two that look the same are the same."""
    text = as_text(cells)
    distinct = text.unique()
    if not missing_values and not distinct.str.contains(_UNTIDY).any():
        return text
    level = stripped(distinct, missing_values).str.normalize("NFC")
    lower = level.str.to_lowercase()
    level = lower.zip_with(lower.is_in(TRUTHS).fill_null(False), level)
    return text if level.equals(distinct) else text.replace_strict(distinct, level)


def to_frame(columns: dict[str, pl.Series], height: int) -> pl.DataFrame:
    """A frame that keeps its height even without columns, as for a model with no features."""
    return pl.DataFrame(columns) if columns else pl.DataFrame(height=height)


def where(keep: pl.Series, values: pl.Series) -> pl.Series:
    """`values`, with null wherever `keep` is not true."""
    return values.zip_with(keep, values.clear(1))


def filled_rows(columns: Sequence[pl.Series]) -> pl.Series | None:
    """Marks the rows that hold anything. None, found quickly, when all of them do."""
    filled = None
    for cells in columns:
        if cells.dtype in (pl.String, pl.Struct):
            holds = as_text(cells).str.contains(r"\S").fill_null(False)
        else:
            holds = cells.is_not_null()
        filled = holds if filled is None else filled | holds
        if filled.all():
            return None
    return filled
