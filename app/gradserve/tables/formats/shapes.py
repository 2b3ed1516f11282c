"""The shapes in which pandas writes a table as JSON, brought to records or columns."""

import re
from collections.abc import Collection, Iterable
from itertools import chain
from typing import Any

from gradserve.errors import Invalid
from gradserve.tables.conventions import Epoch
from gradserve.tables.refusals import check_density, check_width
from gradserve.tables.rows.names import distinct_names, matching_names, unused_name
from gradserve.tables.values.cells import cell_text

_PANDAS: Epoch = "milliseconds"


def pandas_keys(document: dict[str, Any]) -> set[str]:
    """The keys under which an object holds a table in pandas' `split` or `table` form."""
    if isinstance(document.get("data"), list):
        if isinstance(document.get("columns"), list):
            return {"columns", "index", "data"} & document.keys() if _is_split(document) else set()
        if isinstance(document.get("schema"), dict):
            return {"schema", "data"}
    return set()


def plain_table(data: Any, features: Collection[str] = ()) -> tuple[object, Epoch | None]:
    """Records or columns, and how their dates are counted. Any other shape is left as it is."""
    if not isinstance(data, dict) or not data:
        return data, None
    if keys := pandas_keys(data):
        return _from_split(data) if "columns" in keys else _from_table(data), _PANDAS
    if all(isinstance(value, dict) for value in data.values()):
        return _from_nested(data, features), _PANDAS
    return data, None


def _is_split(document: dict[str, Any]) -> bool:
    return all(isinstance(row, list) for row in document["data"][:1])


def _from_split(split: dict[str, Any]) -> dict[str, list[object]]:
    names = distinct_names([cell_text(name) for name in split["columns"]])
    rows = split["data"]
    check_width(len(names))
    for number, row in enumerate(rows, start=1):
        if not isinstance(row, list) or len(row) != len(names):
            detail = (
                f"Row {number} of `data` is not a list of {len(names):,} values, as `columns` is."
            )
            raise Invalid("ragged_row", detail)
    cells = list(chain.from_iterable(rows))
    columns = {name: cells[place :: len(names)] for place, name in enumerate(names)}
    index = split.get("index")
    return _with_index(columns, index) if isinstance(index, list) else columns


def _from_table(table: dict[str, Any]) -> list[Any]:
    """Without the index that pandas adds, if that only numbers the rows."""
    records: list[Any] = table["data"]
    added = table["schema"].get("primaryKey") == ["index"]
    if added and all(isinstance(r, dict) and type(r.get("index")) is int for r in records):
        return [{key: cell for key, cell in r.items() if key != "index"} for r in records]
    return records


def _from_nested(outer: dict[str, dict[str, Any]], features: Collection[str]) -> object:
    """The default form has the columns outside, and the `index` form has them inside."""
    inner = dict.fromkeys(chain.from_iterable(outer.values()))
    check_density(len(outer) * len(inner), sum(map(len, outer.values())))
    if _has_rows_outside(outer, inner, features):
        check_width(len(inner))
        columns = {name: [row.get(name) for row in outer.values()] for name in inner}
        return _with_index(columns, list(outer))
    columns = {name: [column.get(row) for row in inner] for name, column in outer.items()}
    return _with_index(columns, list(inner))


def _has_rows_outside(
    outer: dict[str, dict[str, Any]], inner: Collection[str], features: Collection[str]
) -> bool:
    """By the first sign that tells: a model's features, keys that count, or columns of one type."""
    signs = (
        (len(matching_names(features, inner)), len(matching_names(features, outer))),
        (_count_or_date(outer), _count_or_date(inner)),
        (
            any(_is_mixed(values.values()) for values in outer.values()),
            any(_is_mixed(values.get(key) for values in outer.values()) for key in inner),
        ),
    )
    return next((rows > columns for rows, columns in signs if rows != columns), False)


def _count_or_date(keys: Iterable[str]) -> bool:
    return all(re.match(r"-?[0-9]+$|[0-9]{4}-[0-9]{2}", key) for key in keys)


def _is_mixed(values: Iterable[object]) -> bool:
    return len(set(map(type, values)) - {type(None)}) > 1


def _with_index(columns: dict[str, list[object]], index: list[object]) -> dict[str, list[object]]:
    """An index of dates or names is a column. One of small numbers only numbers the rows."""
    if all(re.fullmatch("[0-9]{1,10}", str(label)) for label in index):
        return columns
    return {unused_name("index", set(columns)): index, **columns}
