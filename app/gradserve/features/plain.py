"""A request's values as cells. Plain ones have only one reading, and skip the table reader."""

import re
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from itertools import chain
from math import inf, nan
from typing import Any

import numpy as np

from gradserve.features.cells import BLANK, Cells, cells_of
from gradserve.features.encoding import Encoding
from gradserve.features.terms.category import FILLED_LEVEL, Category
from gradserve.regression.design import Floats
from gradserve.tables import cell_label, typed_json

_DIGITS = re.compile(r"[-+.0-9eE]*")  # Python's float also takes 1_0, nan and other scripts' digits
_ISO = re.compile(r"[12][0-9]{3}-[0-9]{2}-[0-9]{2}([T ][0-9]{2}:[0-9]{2}(:[0-9]{2})?)?")
_EPOCH, _DAY = datetime(1970, 1, 1), timedelta(days=1)
_PARTS = {"month": "%m", "weekday": "%u", "hour": "%H"}
_FEW_DATES = 300  # rows; for more, the reader is quicker


def request_cells(encoding: Encoding, data: Any) -> Cells:
    """From records, or from columns as lists or arrays, however a request brought them."""
    if isinstance(data, dict):
        try:
            return _plain_cells(encoding, data)
        except (KeyError, TypeError, ValueError, OverflowError):
            data = {n: c.tolist() if isinstance(c, np.ndarray) else c for n, c in data.items()}
    return cells_of(encoding, typed_json(data, encoding.types, encoding.conventions))


def _plain_cells(encoding: Encoding, columns: Mapping[str, Any]) -> Cells:
    """Raises for anything but bare numbers, ISO dates, known labels and empty cells."""
    layout, conventions = encoding.layout, encoding.conventions
    own = list(map(columns.__getitem__, encoding.types))
    [rows] = set(map(len, own))
    if not rows or not {list, np.ndarray}.issuperset(map(type, own)):
        raise ValueError
    numbers = list(map(columns.__getitem__, layout.columns))
    if "date" in encoding.types.values():
        if rows > _FEW_DATES or conventions.missing_values:
            raise ValueError
        for slot, quantity in enumerate(layout.quantities):
            if encoding.types[quantity.column] == "date":
                numbers[slot] = [at and (at - _EPOCH) / _DAY for at in _moments(numbers[slot])]
    bare = _bare_numbers(numbers)
    if conventions.sentinels and np.isin(bare, conventions.sentinels).any():
        raise ValueError
    codes = [_codes(category, columns[category.column]) for category in layout.categories]
    return Cells(bare.reshape(-1, rows).T, np.array(codes, dtype=np.intp).reshape(-1, rows).T)


def _bare_numbers(columns: list[Any]) -> Floats:
    if all(type(column) is np.ndarray and column.dtype.kind in "fiu" for column in columns):
        return np.array(columns, dtype=float)
    values = list(chain.from_iterable(columns))
    kinds = set(map(type, values))
    if str in kinds:
        texts = values if len(kinds) == 1 else [value for value in values if type(value) is str]
        if len(kinds) > 1 or "" in texts:
            values = [nan if value in ("", None) else value for value in values]
        values = list(map(float, values))
        if not _DIGITS.fullmatch("".join(texts)) or inf in values or -inf in values:
            raise ValueError
    if not kinds <= {str, float, int, type(None)}:
        raise ValueError
    return np.array(values, dtype=float)


def _moments(values: list[Any]) -> Iterator[datetime | None]:
    for value in values:
        if value not in ("", None) and not _ISO.fullmatch(value):
            raise ValueError
        yield datetime.fromisoformat(value) if value else None


def _codes(category: Category, values: list[Any]) -> list[int]:
    known = category.codes
    if category.part == "blank":
        values = [None if v in ("", None) or v != v else FILLED_LEVEL for v in values]
    elif category.part:
        values = [at and str(int(at.strftime(_PARTS[category.part]))) for at in _moments(values)]
    return [known[value] if value in known else _other_code(known, value) for value in values]


def _other_code(known: dict[str | None, int], value: object) -> int:
    if value in ("", None):
        return known.get(None, BLANK)
    if isinstance(value, bool):
        return known[str(value).lower()]
    # Past this size a float would merge the labels of different whole numbers.
    if isinstance(value, int | float) and abs(value) < 1e15:
        return known[cell_label(value)]
    raise ValueError
