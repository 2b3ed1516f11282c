"""Evaluating a model on an upload or a stored dataset."""

from functools import partial

import polars as pl

from gradserve.errors import Invalid, quoted
from gradserve.features.cells import retyped
from gradserve.fitting.rows import Readable, Rows
from gradserve.model.evaluation import Errors, errors_of, evaluation_of
from gradserve.model.prediction import Predictor
from gradserve.schemas.datasets import ColumnType
from gradserve.schemas.predictions import Evaluation
from gradserve.service.backend import Backend
from gradserve.service.datasets.stored import get_contents, unless_deleted
from gradserve.service.datasets.uploads import Upload
from gradserve.service.jobs.passes import stored_rows
from gradserve.tables import score_file, typed_json


def evaluate(
    backend: Backend, model_id: str, predictor: Predictor, rows: Upload | str
) -> Evaluation:
    """On an upload, or on a stored dataset by its id. The predictor's options give the level."""
    encoding = predictor.model.encoding
    types: dict[str, ColumnType] = {**encoding.types, encoding.target.column: "number"}
    errors, notes = Errors(), []

    def each(number: int, _cells: pl.DataFrame, typed: pl.DataFrame) -> None:
        nonlocal errors
        errors = (errors if number else Errors()) + errors_of(predictor, typed)

    if isinstance(rows, str):
        work = partial(_errors_of_piece, predictor, types)
        with unless_deleted(backend, rows):
            errors = _stored(backend, rows, types).reduce(list(types), work, Errors.__add__)
    elif rows.file:
        limit = backend.settings.max_upload_bytes
        notes = score_file(rows.file, rows.options, types, each, max_bytes=limit)
    else:
        errors = errors_of(predictor, typed_json(rows.data, types))
    return evaluation_of(model_id, predictor, errors, notes)


def _stored(backend: Backend, dataset_id: str, types: dict[str, ColumnType]) -> Rows:
    contents = get_contents(backend, dataset_id)
    profiles = {profile.name: profile for profile in contents.profiles}
    for name, kind in types.items():
        if name not in profiles:
            raise Invalid("missing_feature", f"The dataset has no column {quoted(name)}.")
        if (problem := profiles[name].problem) and kind != "category":
            raise Invalid("unreadable_column", problem)
    return stored_rows(backend, contents)


def _errors_of_piece(predictor: Predictor, types: dict[str, ColumnType], piece: Readable) -> Errors:
    return errors_of(predictor, retyped(piece.read(), types))
