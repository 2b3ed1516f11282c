"""Scoring a file: as CSV beside its own cells, or as Arrow with the predictions alone."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
import polars as pl

from gradserve.model.answers import Column, columns_of
from gradserve.model.drift import Counts, counts_of, drift_of, training_of
from gradserve.model.findings import Findings
from gradserve.model.prediction import Predictor
from gradserve.schemas.base import Note
from gradserve.schemas.datasets import ReadOptions
from gradserve.schemas.models import Model
from gradserve.service.serving.requests import Report
from gradserve.tables import score_file, unused_name

_END_OF_STREAM = 8  # bytes
_FORMULA_START = r"^(\s*[=+\-@]|[\t\r])"
_NUMBER = r"^\s*[+-]?[\d\s.,'’\p{Sc}]*([eE][+-]?\d+)?\s*%?\s*$"


@dataclass(frozen=True)
class Output:
    file: BinaryIO
    # Given a piece's own cells, the columns added to them, and the file so far.
    write: Callable[[pl.DataFrame, list[pl.Series], BinaryIO], None]


def write_scored(
    model: Model,
    predictor: Predictor,
    file: BinaryIO,
    options: ReadOptions,
    output: Output,
    max_bytes: int,
    report: Report,
) -> list[Note]:
    training, findings = training_of(model, predictor.model), Findings()
    counts = Counts(0, {}, {})

    def each(number: int, cells: pl.DataFrame, typed: pl.DataFrame) -> None:
        nonlocal findings, counts
        if number == 0:  # the reader may start again
            findings = Findings()
            output.file.seek(0)
            output.file.truncate()
        scores = predictor.score_piece(typed)
        own = counts_of(predictor.model, training, typed)
        findings.extend(scores.findings, counts.rows if number else 0)
        counts = counts + own if number else own
        added = columns_of(predictor.model.encoding.outcome, scores)
        answers = [_series(name, values) for name, values in added.items()]
        output.write(cells, answers, output.file)

    types, like = predictor.model.encoding.types, predictor.model.encoding.conventions
    notes = score_file(file, options, types, each, max_bytes=max_bytes, like=like)
    report(counts.rows, findings)
    drift = [n for n in drift_of(model.id, training, counts, []).notes if n.code == "drift"]
    return [*drift, *predictor.notes(findings), *notes]


def _series(name: str, values: Column) -> pl.Series:
    if values.dtype == object:
        return pl.Series(name, values.tolist(), pl.String)
    return pl.Series(name, values).set(pl.Series(~np.isfinite(values)), None)


def as_arrow(_cells: pl.DataFrame, added: list[pl.Series], output: BinaryIO) -> None:
    """polars writes whole streams. A later piece joins on without its schema, over the last end."""
    stream = pl.DataFrame(added).write_ipc_stream(None).getbuffer()
    if output.tell():
        output.seek(-_END_OF_STREAM, os.SEEK_END)
        stream = stream[8 + int.from_bytes(stream[4:8], "little") :]  # a marker, then its length
    output.write(stream)


def as_csv(cells: pl.DataFrame, added: list[pl.Series], output: BinaryIO) -> None:
    if not output.tell():
        taken = set(cells.columns)
        names = [*cells.columns, *(unused_name(column.name, taken) for column in added)]
        _write([pl.Series([name]) for name in names], output)
    _write([*cells.get_columns(), *added], output)


def _write(columns: list[pl.Series], output: BinaryIO) -> None:
    """A spreadsheet shows a cell that starts with an apostrophe, and does not run it."""
    table = pl.DataFrame([column.alias(str(place)) for place, column in enumerate(columns)])
    for flag in table.select(_is_formula(pl.col(pl.String)).any()):
        if flag.item():
            cells = pl.col(flag.name)
            guarded = pl.when(_is_formula(cells)).then("'" + cells).otherwise(cells)
            table = table.with_columns(guarded.alias(flag.name))
    table.write_csv(output, include_header=False)


def _is_formula(cells: pl.Expr) -> pl.Expr:
    return cells.str.contains(_FORMULA_START) & ~cells.str.contains(_NUMBER)
