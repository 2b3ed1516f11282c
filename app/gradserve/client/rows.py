"""Rows in any form, as the body of a request; and predictions, in the form that the rows had."""

import io
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import IO, Any

from pydantic import BaseModel

from gradserve.errors import Invalid
from gradserve.limits import MIB
from gradserve.schemas.datasets import Dataset, ReadOptions
from gradserve.schemas.predictions import Predictions

Rows = Any  # a path, an open file, a frame, an array, records, columns, or a stored Dataset
Options = Mapping[str, Any]

IN_MEMORY = 256 * MIB

_SINGULAR = {"predictions": "prediction", "labels": "label"}
_PREFIXES = {"contributions": "contribution", "probabilities": "probability"}


@dataclass(frozen=True)
class Payload:
    """A file, or else a JSON document."""

    document: dict[str, Any] = field(default_factory=dict)
    file: IO[bytes] | None = None
    filename: str = "frame"
    categories: list[str] = field(default_factory=list)
    target: str = "y"  # the column that a separate `y` became

    def parts(self, options: Options, query: Options) -> dict[str, Any]:
        """For httpx. A form cannot hold an empty value, so None goes in the query."""
        if self.categories and isinstance(types := options.get("types") or {}, dict):
            options = {**options, "types": dict.fromkeys(self.categories, "category") | types}
        if self.file:
            fields = as_fields({n: v for n, v in options.items() if v is not None})
            unset = {name: "" for name, value in options.items() if value is None}
            files = {"file": (self.filename, self.file)}
            return {"params": as_fields(query) | unset, "data": fields, "files": files}
        # Only a query reads a,b as a list, which the command line needs when it sends no rows.
        in_query = {
            name: value
            for name, value in options.items()
            if name in ReadOptions.model_fields or (isinstance(value, str) and not self.document)
        }
        document = {n: v for n, v in options.items() if n not in in_query} | self.document
        return {
            "params": as_fields({**query, **in_query}),
            "content": _as_json(document),
            "headers": {"Content-Type": "application/json"},
        }


@contextmanager
def payload_of(rows: Rows, y: Any = None, *, new_table: bool = False) -> Iterator[Payload]:
    """An array's columns are numbered in a `new_table`. Otherwise a model gives them names."""
    if _is_numpy(rows) and rows.ndim == 1 and not rows.dtype.names:
        rows = rows[:, None]
    is_matrix = _is_numpy(rows) and not rows.dtype.names
    if is_matrix and rows.ndim != 2:
        raise Invalid("bad_arrays", f"X must have two dimensions, not {rows.ndim}.")
    with ExitStack() as stack:
        if (is_matrix and not new_table) or _is_nested_list(rows):
            yield Payload({"X": rows} if y is None else {"X": rows, "y": y})
        elif is_table(rows):
            from gradserve.client.frames import table_of, write_arrow

            table = table_of(rows, y)
            is_small = table.estimated_size() < IN_MEMORY
            file = io.BytesIO() if is_small else stack.enter_context(tempfile.TemporaryFile())
            target = "y" if y is None else table.columns[-1]
            yield Payload(file=file, categories=write_arrow(table, file), target=target)
        elif y is not None:
            raise Invalid(
                "bad_arrays", "y goes with an array or a frame. Name the target's column."
            )
        elif isinstance(rows, str | os.PathLike):
            yield _file_payload(stack.enter_context(Path(rows).open("rb")), stack)
        elif hasattr(rows, "read"):
            yield _file_payload(rows, stack)
        elif isinstance(rows, Dataset):
            yield Payload({"dataset_id": rows.id})
        elif isinstance(rows, Mapping | list | tuple):
            yield Payload({"data": [rows] if _is_record(rows) else rows})
        elif rows is None:
            yield Payload()
        else:
            kinds = "a path, a binary file, a frame, an array, records, columns or a Dataset"
            raise TypeError(f"Rows are {kinds}, not {type(rows).__name__}.")


def as_fields(options: Options) -> dict[str, str]:
    """Text stays as it is, and all else is JSON. None is left out."""
    texts = {n: json.dumps(v, default=_plain) for n, v in options.items() if v is not None}
    return {name: json.loads(text) if text[0] == '"' else text for name, text in texts.items()}


def predictions_like(rows: Rows, answer: Predictions) -> Any:
    """A JSON answer, under the names that a scored file's columns have."""
    count = len(answer.predictions)
    columns: dict[str, list[Any]] = {}
    for name, values in answer.model_dump(exclude={"model_id", "notes"}).items():
        if name in _PREFIXES and values:
            keys: dict[str, Any] = next(filter(None, values), {})
            columns |= {f"{_PREFIXES[name]}:{k}": [v and v[k] for v in values] for k in keys}
        elif values is not None:
            columns[_SINGULAR.get(name, name)] = (
                values if type(values) is list else [values] * count
            )
    if _is_numpy(rows):
        from gradserve.client.frames import array_of

        return array_of(columns)
    if isinstance(rows, Mapping) and not _is_record(rows):
        return columns
    records = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return records[0] if isinstance(rows, Mapping) else records


def _as_json(document: object) -> str:
    """NaN is a blank, as in pandas. Infinity goes as text, for the server to refuse by column."""
    text = json.dumps(document, default=_plain)
    if "NaN" in text or "Infinity" in text:
        return json.dumps(json.loads(text, parse_constant=lambda c: None if c == "NaN" else c))
    return text


def _file_payload(file: IO[bytes], stack: ExitStack) -> Payload:
    name = Path(str(getattr(file, "name", "table"))).name
    if isinstance(file.read(0), str):
        raise TypeError("A file must be binary: open it with 'rb', or use io.BytesIO.")
    # A form states its length, and a retry starts over: a pipe or a decompressor allows neither.
    if not (isinstance(file, io.BufferedReader | io.BytesIO) and file.seekable()) or file.tell():
        copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(file, copy)
        copy.flush()
        file = copy
    return Payload(file=file, filename="".join(c if c.isprintable() else "?" for c in name))


def _is_numpy(rows: Rows) -> bool:
    return "numpy" in sys.modules and isinstance(rows, sys.modules["numpy"].ndarray)


def is_table(rows: Rows) -> bool:
    """An array, or a frame or a series of pandas or polars."""
    return _is_numpy(rows) or any(hasattr(rows, n) for n in ("collect_schema", "iloc", "to_frame"))


def _is_nested_list(rows: Rows) -> bool:
    return isinstance(rows, list | tuple) and any(map(_is_column, rows[:1]))


def _is_record(rows: Rows) -> bool:
    return isinstance(rows, Mapping) and not any(map(_is_column, rows.values()))


def _is_column(value: object) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str | Mapping)


def _plain(value: Any) -> object:
    """What `json` cannot write by itself."""
    if type(value).__name__ in ("NAType", "NaTType"):  # pandas' blanks
        return None
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, BaseModel):
        return value.model_dump()
    if isinstance(value, Mapping):
        return dict(value)
    if _is_numpy(value) or type(value).__module__ == "numpy":
        return (value.astype("M8[us]") if value.dtype.kind == "M" else value).tolist()
    return list(value) if _is_column(value) else str(value)
