"""Rows that a request holds as JSON, and the names of a matrix's columns."""

from typing import Any

from pydantic import BaseModel

from gradserve.errors import Invalid, quoted
from gradserve.features.encoding import Encoding
from gradserve.schemas.predictions import PredictOptions
from gradserve.schemas.training import Inline, RowsRequest, numbered_columns
from gradserve.tables import check_width, pandas_keys

# Where TensorFlow Serving and MLflow have their clients put the rows.
_WRAPPERS = ("instances", "dataframe_split", "dataframe_records")
_PREDICT_OPTIONS = {field.alias for field in PredictOptions.model_fields.values()}


def as_request(document: dict[str, Any], schema: type[BaseModel]) -> dict[str, Any]:
    """A JSON body with its rows under `data` or `X`, wherever another tool has put them."""
    if not issubclass(schema, Inline) or not document:
        return document
    if keys := pandas_keys(document):
        rest = {key: value for key, value in document.items() if key not in keys}
        return rest | {"data": {key: document[key] for key in keys}}
    for wrapper in _WRAPPERS:
        if (
            isinstance(rows := document.get(wrapper), list | dict)
            and not {"data", "X"} & document.keys()
        ):
            rest = {key: value for key, value in document.items() if key != wrapper}
            if isinstance(rows, dict) or not rows or isinstance(rows[0], dict):
                return rest | {"data": rows}
            return rest | {"X": [row if isinstance(row, list) else [row] for row in rows]}
    kinds = set(map(type, document.values()))
    if kinds == {dict} and "data" not in document and document.keys() - schema.model_fields.keys():
        return {"data": document}
    is_record = not kinds & {list, dict} and _PREDICT_OPTIONS.isdisjoint(document)
    return {"data": [document]} if schema is Inline and is_record else document


def inline_rows(source: RowsRequest, names: list[str] | None = None, target: str = "y") -> object:
    """A request's `data`, or its `X` and `y` as columns."""
    if sum(part is not None for part in (source.data, source.X, source.dataset_id)) != 1:
        raise Invalid("no_data", "Send the rows in exactly one way: a file, data, X or dataset_id.")
    if source.X is None:
        if source.y is not None:
            raise Invalid("bad_arrays", "y goes with X. With data, name the column in target.")
        return source.data
    width = len(source.X[0]) if source.X else 0
    check_width(width)
    for number, row in enumerate(source.X, 1):
        if len(row) != width:
            raise Invalid("bad_arrays", f"Row {number} of X has {len(row)} values, not {width}.")
    if names is None:
        names = numbered_columns(width)
    columns = dict(zip(names, map(list, zip(*source.X, strict=True)), strict=False))
    if source.y is not None and len(source.y) != len(source.X):
        raise Invalid("bad_arrays", f"X has {len(source.X)} rows, but y has {len(source.y)}.")
    return columns if source.y is None else {**columns, target: source.y}


def array_names(encoding: Encoding, width: int) -> list[str]:
    """The columns of an unnamed matrix."""
    features = list(encoding.types)
    for names in (features, *encoding.matrices):
        if len(names) == width:
            return names
    needed = f"{len(features)}: {quoted(*features)}"
    raise Invalid("bad_arrays", f"Each row has {width} values, but the model needs {needed}.")
