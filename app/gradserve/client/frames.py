"""Frames and arrays to Arrow, and back. Importing this imports polars, but never pandas."""

from numbers import Real
from typing import IO, Any

import numpy as np
import polars as pl

from gradserve.errors import Invalid, quoted, repeats
from gradserve.schemas.training import numbered_columns

# How a number or a date may begin, unlike Zone 1, Q3 and 1st Class.
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_VALUE = rf"^\W*(?:[A-Z]{{3}}|[A-Z]+\$|kr|zł|Kč|{_MONTH}[A-Za-z]*|Q\d)?\W*\d"
_ORDINAL = r"^\d+(?i:st|nd|rd|th)\b"


def table_of(rows: Any, y: Any = None) -> pl.DataFrame:
    """A frame or an array, with `y` beside it as "y", or beside a frame under its own name."""
    columns: list[Any]
    if isinstance(rows, pl.LazyFrame):
        rows = rows.collect()
    if not isinstance(rows, np.ndarray) and len(rows.shape) == 1:  # a series is one column
        rows = rows.to_frame()
    if isinstance(rows, np.ndarray):
        names = rows.dtype.names or numbered_columns(rows.shape[1])
        columns = [rows[name] for name in names] if rows.dtype.names else list(rows.T)
    elif isinstance(rows, pl.DataFrame):
        names, columns = rows.columns, rows.get_columns()
    else:
        names, columns = map(str, rows.columns), [column for _, column in rows.items()]
    series = [_series(column).alias(name) for name, column in zip(names, columns, strict=True)]
    if y is not None:
        series.append(_target(rows, y))
    if twice := repeats(column.name for column in series):
        raise Invalid("duplicate_column", f"More than one column is named {quoted(*twice)}.")
    return pl.DataFrame(series)


def write_arrow(table: pl.DataFrame, file: IO[bytes]) -> list[str]:
    """Returns the columns that are categories, though the server might take them for numbers.

    Digits that are kept as text are codes, unless the whole table was loaded as text. Words are
    left to the server, since a given type would keep it from matching `yes` to `Yes`.
    """
    table.write_ipc(file)
    is_typed = any(kind != pl.String for kind in table.dtypes)
    return [
        column.name
        for column in table
        if _has_levels_like_values(column) or (is_typed and _is_digits(column))
    ]


def read_arrow(content: bytes, like: Any) -> Any:
    """A table, as the kind of thing that `like` is. A pandas frame keeps its index."""
    table = pl.read_ipc_stream(content)
    if hasattr(like, "shape") and table.height != like.shape[0]:
        detail = f"Of {like.shape[0]:,} rows, {table.height:,} were scored. Remove any header rows."
        raise Invalid("rows_dropped", detail)
    if hasattr(like, "iloc"):
        import pandas as pd

        return pd.DataFrame({c.name: c.to_numpy(writable=True) for c in table}, index=like.index)
    return table.to_numpy(structured=True) if isinstance(like, np.ndarray) else table


def array_of(columns: dict[str, list[Any]]) -> Any:
    """With named fields. A column of nothing but blanks is one of numbers."""
    table = pl.DataFrame(columns).with_columns(pl.col(pl.Null).cast(pl.Float64))
    return table.to_numpy(structured=True)


def _target(rows: Any, y: Any) -> pl.Series:
    values = y if hasattr(y, "dtype") else np.asarray(y, dtype=object)
    if values.shape[1:] == (1,):
        values = values[:, 0]
    if values.shape != (len(rows),):
        raise Invalid("bad_arrays", f"X has {len(rows):,} rows, but y's shape is {values.shape}.")
    if hasattr(rows, "iloc") and hasattr(y, "iloc") and not rows.index.equals(y.index):
        raise Invalid("bad_arrays", "X and y have different indexes. Align them first.")
    name = None if isinstance(rows, np.ndarray) else getattr(y, "name", None)
    return _series(values).alias(name if name and isinstance(name, str) else "y")


def _series(column: Any) -> pl.Series:
    """polars' own conversion from pandas needs pyarrow."""
    if isinstance(column, pl.Series):
        return _from_objects(column.to_list()) if column.dtype == pl.Object else column
    if hasattr(column, "iloc"):
        if column.dtype == "category":
            return _from_codes(_series(column.cat.categories.to_series()), column.cat.codes)
        if str(column.dtype).startswith("period"):
            column = column.dt.to_timestamp()
        if getattr(column.dtype, "tz", None):
            column = column.dt.tz_convert(None)  # to UTC, as the server does
        is_plain = isinstance(column.dtype, np.dtype) and column.dtype.kind != "O"
        column = column.to_numpy() if is_plain else column.to_numpy(object, na_value=None)
    if column.dtype.kind in "mM":
        return pl.Series(column.astype(f"{column.dtype.kind}8[us]"))
    if column.dtype.kind in "biuf":
        return pl.Series(column, nan_to_null=True)
    return _from_objects([None if _is_nan(value) else value for value in column.tolist()])


def _has_levels_like_values(column: pl.Series) -> bool:
    """Whether half of its cells with digits may be numbers or dates. Others may be blanks."""
    if column.dtype not in (pl.Categorical, pl.Enum):
        return False
    levels, rows = column.alias("level").value_counts().cast({"level": pl.String})
    values = rows.filter(levels.str.contains(_VALUE) & ~levels.str.contains(_ORDINAL)).sum()
    return 0 < 2 * values >= rows.filter(levels.str.contains(r"\d")).sum()


def _is_digits(column: pl.Series) -> bool:
    if column.dtype != pl.String or not column.count():
        return False
    return bool(column.alias("text").str.contains("^[0-9]+$").all())


def _is_nan(value: object) -> bool:
    return isinstance(value, float) and value != value


def _from_codes(levels: pl.Series, codes: Any) -> pl.Series:
    text = levels.cast(pl.String)
    if levels.dtype.is_float():  # as the server labels a number: 3.0 is "3"
        text = text.str.strip_suffix(".0")
    return text.gather(pl.Series(codes.to_numpy()).replace(-1, None)).cast(pl.Categorical)


def _from_objects(values: list[Any]) -> pl.Series:
    """Whatever is not of one kind goes as text, for the server to read or to refuse."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {str} or kinds == {bool}:
        return pl.Series(values)
    if kinds == {int} and all(abs(value or 0) < 2**63 for value in values):
        return pl.Series(values)
    if bool not in kinds and all(issubclass(kind, Real) for kind in kinds):
        return pl.Series([None if value is None else float(value) for value in values])
    return pl.Series([None if value is None else str(value) for value in values])
