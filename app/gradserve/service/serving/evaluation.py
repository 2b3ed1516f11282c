"""Scoring a model on other rows whose outcomes are known."""

import math
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import polars as pl

from gradserve.errors import Invalid, quoted
from gradserve.features.cells import numbers_in
from gradserve.regression.metrics import finite
from gradserve.schemas.base import Note
from gradserve.schemas.datasets import ColumnType
from gradserve.schemas.predictions import Evaluation
from gradserve.service.backend import Backend
from gradserve.service.datasets.stored import get_contents
from gradserve.service.datasets.uploads import Upload
from gradserve.service.jobs.passes import run_pass
from gradserve.service.serving.findings import Findings
from gradserve.service.serving.prediction import Predictor
from gradserve.store.pieces import Piece
from gradserve.tables import score_file, typed_json


@dataclass(frozen=True)
class _Errors:
    """Sums over some rows, which add up across pieces."""

    seen: int = 0
    rows: int = 0  # that have an outcome and a prediction
    squared: float = 0
    absolute: float = 0
    covered: int = 0
    shifted: float = 0  # outcomes less the training mean, which keeps their variance accurate
    shifted_squared: float = 0
    findings: Findings = field(default_factory=Findings)

    def __add__(self, later: "_Errors") -> "_Errors":
        findings = Findings()
        findings.extend(self.findings, 0)
        findings.extend(later.findings, self.seen)
        sums = {
            name: value + vars(later)[name]
            for name, value in vars(self).items()
            if name != "findings"
        }
        return _Errors(**sums, findings=findings)


def evaluate(backend: Backend, predictor: Predictor, rows: Upload | str) -> Evaluation:
    """On an upload, or on a stored dataset by its id. The predictor's options give the level."""
    encoding = predictor.fitted.encoding
    types: dict[str, ColumnType] = {**encoding.types, encoding.target.column: "number"}
    errors, notes = _Errors(), []

    def each(number: int, _cells: pl.DataFrame, typed: pl.DataFrame) -> None:
        nonlocal errors
        errors = (errors if number else _Errors()) + _errors(predictor, typed)

    if isinstance(rows, str):
        work = partial(_errors_of_piece, predictor, types)
        errors = run_pass(backend.settings, work, _pieces(backend, rows, types), _Errors.__add__)
    elif rows.file:
        limit = backend.settings.max_upload_bytes
        notes = score_file(rows.file, rows.options, types, each, max_bytes=limit)
    else:
        errors = _errors(predictor, typed_json(rows.data, types))
    notes = [*predictor.notes(errors.findings), *notes]
    if not errors.rows:
        why = f" {notes[0].message}" if notes else ""
        raise Invalid("no_rows", f"No row has both an outcome and a prediction.{why}")
    if skipped := errors.seen - errors.rows:
        message = f"Dropped {skipped:,} of {errors.seen:,} rows, with no outcome or no prediction."
        notes.append(Note(code="rows_dropped", message=message))
    variation = errors.shifted_squared - errors.shifted * (errors.shifted / errors.rows)
    varies = variation > 1e-14 * errors.shifted_squared
    has_interval = predictor.analysis and predictor.analysis.uncertainty
    return Evaluation(
        model_id=predictor.fitted.model.id,
        rows=errors.rows,
        rmse=finite(math.sqrt(errors.squared / errors.rows)),
        mae=finite(errors.absolute / errors.rows),
        r2=finite(1 - errors.squared / variation) if varies else None,
        level=predictor.options.interval or 0,
        interval_coverage=errors.covered / errors.rows if has_interval else None,
        notes=notes,
    )


def _pieces(backend: Backend, dataset_id: str, types: dict[str, ColumnType]) -> list[Piece]:
    contents = get_contents(backend, dataset_id)
    profiles = {profile.name: profile for profile in contents.profiles}
    for name, kind in types.items():
        if name not in profiles:
            raise Invalid("missing_feature", f"The dataset has no column {quoted(name)}.")
        if (problem := profiles[name].problem) and kind != "category":
            raise Invalid("unreadable_column", problem)
    return contents.pieces(backend.storage, list(types))


def _errors_of_piece(predictor: Predictor, types: dict[str, ColumnType], piece: Piece) -> _Errors:
    """A dataset was typed with no model in mind. Where it differs, the model's type holds."""
    table, stored = piece.read(), {"number": pl.Float64, "category": pl.String, "date": pl.Datetime}
    for place, column in enumerate(table.get_columns()):
        if column.dtype != stored[kind := types[column.name]]:
            cells = column.alias("cells")
            values = (cells if cells.dtype == pl.Float64 else cells.cast(pl.String)).to_list()
            retyped = typed_json({column.name: values}, {column.name: kind})
            table.replace_column(place, retyped.to_series())
    return _errors(predictor, table)


@np.errstate(over="ignore", invalid="ignore")
def _errors(predictor: Predictor, piece: pl.DataFrame) -> _Errors:
    target, scores = predictor.fitted.encoding.target, predictor.score_piece(piece)
    outcomes = numbers_in(piece.get_column(target.column))
    known = ~np.isnan(outcomes - scores.predictions)
    misses, shifted = (outcomes - scores.predictions)[known], outcomes[known] - target.mean
    lower, upper = scores.bounds or (np.nan, np.nan)
    return _Errors(
        seen=piece.height,
        rows=len(misses),
        squared=float(misses @ misses),
        absolute=float(abs(misses).sum()),
        covered=int(((lower <= outcomes) & (outcomes <= upper)).sum()),
        shifted=float(shifted.sum()),
        shifted_squared=float(shifted @ shifted),
        findings=scores.findings,
    )
