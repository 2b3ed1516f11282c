"""Predicting for a request: one record, a JSON body, or tensors. All become columns first."""

import struct
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import starmap
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import astuple
from numpy.typing import NDArray

from gradserve.errors import Invalid, quoted
from gradserve.features.encoding import Encoding
from gradserve.features.plain import request_cells
from gradserve.model.answers import many_rows, one_row
from gradserve.model.findings import Findings, refuses
from gradserve.model.prediction import Predictor, Scores
from gradserve.schemas.models import Model
from gradserve.schemas.predictions import PredictOptions
from gradserve.schemas.training import RowsRequest
from gradserve.service.datasets.json_rows import array_names, inline_rows
from gradserve.service.registry.cache import ModelCache
from gradserve.tables import count, key_bound, parse_json

Tensor = NDArray[Any]
Report = Callable[[int, Findings], None]  # is told how many rows were scored, and what was found

# `estimate` is not among them: it is a likely name for a column that a model does not use.
_BARE_OPTIONS = frozenset(PredictOptions.model_fields) - {"estimate"}


def refuse_bare_options(names: Iterable[str]) -> None:
    for name in _BARE_OPTIONS.intersection(names):
        detail = (
            f"The model has no feature {quoted(name)}. The option is _{name}, with an underscore."
        )
        raise Invalid("invalid_request", detail)


def predictor_for(
    cache: ModelCache, reference: str, options: PredictOptions
) -> tuple[Model, Predictor]:
    ready = cache.find(reference)
    model, fitted = cache.whole(ready) if options.interval or options.explain else ready
    return model, Predictor(fitted, options)


def predict_record(
    predictor: Predictor, record: Mapping[str, str], report: Report
) -> dict[str, Any]:
    """One row of text values. With `model_id`, the answer is a `schemas.Prediction`."""
    encoding = predictor.model.encoding
    columns = {name: [value] for name, value in record.items()}
    scores = predictor.score(request_cells(encoding, columns or [{}]))
    report(1, scores.findings)
    notes = predictor.notes(scores.findings, one_row=True)
    if notes and refuses(notes[0]):
        raise Invalid(notes[0].code, notes[0].message)
    return one_row(encoding.outcome, scores) | {"notes": [note.model_dump() for note in notes]}


def predict_rows(
    predictor: Predictor, body: bytes, parse: Callable[[], RowsRequest], report: Report
) -> dict[str, Any]:
    """A JSON body of records, columns or `X`. With `model_id`, a `schemas.Predictions`."""
    encoding = predictor.model.encoding
    rows: object = _record_columns(encoding, body)
    if not rows:
        source = parse()
        rows = inline_rows(source, array_names(encoding, len(source.X[0])) if source.X else None)
    scores = predictor.score(request_cells(encoding, rows))
    report(len(scores.predictions), scores.findings)
    notes = predictor.notes(scores.findings)
    return many_rows(encoding.outcome, scores) | {"notes": [note.model_dump() for note in notes]}


def score_tensors(predictor: Predictor, tensors: Mapping[str, Tensor]) -> Scores:
    """One for each feature, or one matrix."""
    encoding = predictor.model.encoding
    return predictor.score(request_cells(encoding, _tensor_columns(encoding, tensors)))


def _tensor_columns(encoding: Encoding, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    features = encoding.types
    (name, first), *others = tensors.items()
    if features and not others and first.ndim == 2 and (name not in features or first.shape[1] > 1):
        return dict(zip(array_names(encoding, first.shape[1]), first.T, strict=True))
    if wide := [name for name, t in tensors.items() if name in features and t.size > len(t)]:
        detail = f"A feature's input has the shape [N] or [N, 1], and {quoted(*wide)} has not."
        raise Invalid("bad_tensor", detail)
    return {name: tensor.reshape(len(tensor), -1)[:, 0] for name, tensor in tensors.items()}


def _record_columns(encoding: Encoding, body: bytes) -> dict[str, Any] | None:
    """From `{"data": [records]}`, with no dictionary for each record, if their types are usual."""
    try:
        records = _decoder(tuple(encoding.types.items())).decode(body).data
    except (ValueError, RecursionError, msgspec.MsgspecError):
        return None
    keys = 1 + len(records) * len(encoding.types)
    if count(body, ":") > keys and key_bound(body) > keys:
        parse_json(body)  # to refuse a key that is repeated, and not merely of no use
    if len(records) == 1:
        return {
            name: [value] for name, value in zip(encoding.types, astuple(records[0]), strict=True)
        }
    return _arrays(encoding, records) if records and encoding.types else None


def _arrays(encoding: Encoding, records: list[Any]) -> dict[str, Any]:
    """Packing a record at a time is three times as quick as gathering a column at a time."""
    kinds = list(encoding.types.items())
    if all(kind == "number" for _, kind in kinds):
        with suppress(struct.error):  # a blank
            packed = b"".join(starmap(struct.Struct(f"{len(kinds)}d").pack, map(astuple, records)))
            return dict(
                zip(encoding.types, np.frombuffer(packed).reshape(len(records), -1).T, strict=True)
            )
    columns: dict[str, Any] = {}
    for place, (name, kind) in enumerate(kinds):
        values = map(attrgetter(f"f{place}"), records)
        columns[name] = np.fromiter(values, float, len(records)) if kind == "number" else [*values]
    return columns


@lru_cache(64)
def _decoder(types: tuple[tuple[str, str], ...]) -> msgspec.json.Decoder[Any]:
    fields: dict[str, Any] = {
        f"f{place}": float | None if kind == "number" else str | None
        for place, (_, kind) in enumerate(types)
    }
    names = dict(zip(fields, dict(types), strict=True))
    record: Any = msgspec.defstruct("Record", list(fields.items()), rename=names, gc=False)
    request = msgspec.defstruct("Request", [("data", list[record])], forbid_unknown_fields=True)
    return msgspec.json.Decoder(request)
