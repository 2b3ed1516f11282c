"""Predicting: the training encoding, then a dot product. Every way to predict comes here."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from gradserve.errors import Invalid
from gradserve.features.cells import Cells, cells_of
from gradserve.features.plain import json_cells, query_cells
from gradserve.features.terms import design_of, outcomes_of
from gradserve.regression.design import Design, Floats, chunks
from gradserve.schemas.base import Note
from gradserve.schemas.predictions import PredictOptions
from gradserve.schemas.training import RowsRequest
from gradserve.service.datasets.json_rows import array_names, inline_rows
from gradserve.service.registry.cache import Analysis, Fitted, ModelCache
from gradserve.service.serving.findings import Findings, inspect, refuses
from gradserve.tables import typed_json

DEFAULTS = PredictOptions()


@dataclass(slots=True)
class Scores:
    """NaN stands where a row has no answer."""

    predictions: Floats
    findings: Findings
    bounds: tuple[Floats, Floats] | None = None
    baseline: float | None = None
    contributions: dict[str, Floats] | None = None


@dataclass(frozen=True, slots=True)
class Predictor:
    fitted: Fitted
    options: PredictOptions = DEFAULTS
    analysis: Analysis | None = None  # needed for intervals and explanations

    @classmethod
    def of(cls, cache: ModelCache, reference: str, options: PredictOptions) -> "Predictor":
        fitted = cache.get(reference)
        analysis = cache.analysis(fitted) if options.interval or options.explain else None
        return cls(fitted, options, analysis)

    def score_piece(self, piece: pl.DataFrame) -> Scores:
        return self.score(cells_of(self.fitted.encoding, piece), piece)

    @np.errstate(all="ignore")  # whatever is not finite is refused below
    def score(self, cells: Cells, piece: pl.DataFrame | None = None) -> Scores:
        """`piece` is where the cells came from. Without it, every level must be a known one."""
        fitted, options, findings = self.fitted, self.options, Findings()
        encoding = fitted.encoding
        refused = inspect(encoding, cells, piece, options.unseen == "average", findings)
        targets = self._over_rows(cells, lambda design: design @ fitted.slopes) + fitted.intercept
        scores = Scores(outcomes_of(encoding, targets), findings)
        if refused is not None or not math.isfinite(scores.predictions.sum()):
            refused = np.zeros(len(targets), dtype=bool) if refused is None else refused
            overflows = ~np.isfinite(scores.predictions)
            findings.add("overflow", None, overflows & ~refused)
            targets[refused | overflows] = scores.predictions[refused | overflows] = np.nan
        if options.interval:
            margins = self._margins(cells, options.interval)
            scores.bounds = (
                outcomes_of(encoding, targets - margins),
                outcomes_of(encoding, targets + margins),
            )
        if options.explain and self.analysis:
            self._explain(cells, self.analysis, scores)
        return scores

    def notes(self, findings: Findings, one_row: bool = False) -> list[Note]:
        why_not = self.analysis and self.options.interval and self.analysis.why_not
        return [*findings.notes(one_row), *self.fitted.caveats, *([why_not] if why_not else [])]

    def _margins(self, cells: Cells, level: float) -> Floats:
        uncertainty = self.analysis and self.analysis.uncertainty
        if not uncertainty:
            return np.full(len(cells.numbers), np.nan)
        of_mean = self.options.interval_of == "mean"
        return self._over_rows(cells, lambda design: uncertainty.margins(design, level, of_mean))

    def _explain(self, cells: Cells, analysis: Analysis, scores: Scores) -> None:
        """Each feature's part in moving the prediction away from that for the average row."""
        fitted, objective = self.fitted, analysis.geometry.objective
        owners = [":".join(columns) for columns in fitted.encoding.term_columns]
        places = {name: place for place, name in enumerate(dict.fromkeys(owners))}
        by_owner = np.zeros((len(owners), len(places)))
        by_owner[range(len(owners)), [places[owner] for owner in owners]] = fitted.slopes
        average = objective.means[:-1] @ by_owner[objective.terms]
        parts = self._over_rows(cells, lambda design: design @ by_owner) - average
        parts[np.isnan(scores.predictions)] = np.nan
        scores.baseline = fitted.intercept + float(average.sum())
        scores.contributions = dict(zip(places, parts.T, strict=True))

    def _over_rows(self, cells: Cells, compute: Callable[[Design], Floats]) -> Floats:
        """A row at the average level touches every level's term, so those go a few at a time."""
        encoding = self.fitted.encoding
        if not cells.codes.size or cells.codes.min() >= 0:
            return compute(design_of(encoding, cells))
        answers = compute(design_of(encoding, Cells(cells.numbers, cells.codes.clip(min=0))))
        averaged = np.flatnonzero((cells.codes < 0).any(axis=1))
        for run in chunks(len(averaged), 4 * len(encoding.terms)):
            rows = averaged[run]
            few = Cells(cells.numbers[rows], cells.codes[rows])
            answers[rows] = compute(design_of(encoding, few))
        return answers


def predict_record(predictor: Predictor, record: Mapping[str, str]) -> dict[str, Any]:
    """One row of text values. The answer has the shape of `schemas.Prediction`."""
    encoding = predictor.fitted.encoding
    if cells := query_cells(encoding, record):
        scores = predictor.score(cells)
    else:
        scores = predictor.score_piece(typed_json([record], encoding.types))
    notes = predictor.notes(scores.findings, one_row=True)
    if notes and refuses(notes[0]):
        raise Invalid(notes[0].code, notes[0].message)
    answer = {"prediction": scores.predictions[0], **_about(predictor, notes)}
    if scores.bounds:
        answer |= {"lower": scores.bounds[0][0], "upper": scores.bounds[1][0]}
    if scores.contributions is not None:
        contributions = {name: parts[0] for name, parts in scores.contributions.items()}
        answer |= {"baseline": scores.baseline, "contributions": contributions}
    return answer


def predict_rows(
    predictor: Predictor, body: bytes, parse: Callable[[], RowsRequest]
) -> dict[str, Any]:
    """A JSON body of records, columns or `X`. The answer has the shape of `schemas.Predictions`."""
    encoding = predictor.fitted.encoding
    if cells := json_cells(encoding, body):
        scores = predictor.score(cells)
    else:
        source = parse()
        rows = inline_rows(source, array_names(encoding, len(source.X[0])) if source.X else None)
        scores = predictor.score_piece(typed_json(rows, encoding.types))
    notes = predictor.notes(scores.findings)
    answer = {"predictions": scores.predictions, **_about(predictor, notes)}
    if scores.bounds:
        answer |= {"lower": scores.bounds[0], "upper": scores.bounds[1]}
    if (parts := scores.contributions) is not None:
        table = np.reshape(list(parts.values()), (len(parts), len(scores.predictions))).T.tolist()
        contributions = [dict(zip(parts, row, strict=True)) for row in table]
        answer |= {"baseline": scores.baseline, "contributions": contributions}
    return answer


def _about(predictor: Predictor, notes: list[Note]) -> dict[str, Any]:
    return {"model_id": predictor.fitted.model.id, "notes": [note.model_dump() for note in notes]}
