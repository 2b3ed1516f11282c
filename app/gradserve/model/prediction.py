"""Predicting: the training encoding, then a dot product. Every way to predict comes here."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from gradserve.features.cells import Cells, cells_of
from gradserve.features.design import design_of, outcomes_of
from gradserve.model.findings import Findings, inspect
from gradserve.model.fitted import FittedModel
from gradserve.regression.design import Design, Floats, chunks
from gradserve.schemas.base import Note
from gradserve.schemas.predictions import PredictOptions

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
    model: FittedModel  # with its statistics, for intervals and explanations
    options: PredictOptions = DEFAULTS

    def score_piece(self, piece: pl.DataFrame) -> Scores:
        return self.score(cells_of(self.model.encoding, piece))

    @np.errstate(all="ignore")  # whatever is not finite is refused below
    def score(self, cells: Cells) -> Scores:
        model, options, findings = self.model, self.options, Findings()
        encoding = model.encoding
        refused = inspect(encoding, cells, options.unseen == "average", findings)
        targets = self._over_rows(cells, model.linear)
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
        if options.explain:
            self._explain(cells, scores)
        return scores

    def notes(self, findings: Findings, one_row: bool = False) -> list[Note]:
        why_not = self.model.no_inference if self.options.interval else []
        return [*findings.notes(one_row), *self.model.caveats, *why_not]

    def _margins(self, cells: Cells, level: float) -> Floats:
        uncertainty = self.model.uncertainty
        if not uncertainty:
            return np.full(len(cells.numbers), np.nan)
        of_mean = self.options.interval_of == "mean"
        return self._over_rows(cells, lambda design: uncertainty.margins(design, level, of_mean))

    def _explain(self, cells: Cells, scores: Scores) -> None:
        """Each feature's part in moving the prediction away from that for the average row."""
        model, objective = self.model, self.model.objective
        owners = [":".join(columns) for columns in model.encoding.term_columns]
        places = {name: place for place, name in enumerate(dict.fromkeys(owners))}
        by_owner = np.zeros((len(owners), len(places)))
        by_owner[range(len(owners)), [places[owner] for owner in owners]] = model.slopes
        average = objective.means[:-1] @ by_owner[objective.terms]
        parts = self._over_rows(cells, lambda design: design @ by_owner) - average
        parts[np.isnan(scores.predictions)] = np.nan
        scores.baseline = model.intercept + float(average.sum())
        scores.contributions = dict(zip(places, parts.T, strict=True))

    def _over_rows(self, cells: Cells, compute: Callable[[Design], Floats]) -> Floats:
        """A row at the average level touches every level's term, so those go a few at a time."""
        encoding = self.model.encoding
        if not cells.codes.size or cells.codes.min() >= 0:
            return compute(design_of(encoding, cells))
        answers = compute(design_of(encoding, Cells(cells.numbers, cells.codes.clip(min=0))))
        averaged = np.flatnonzero((cells.codes < 0).any(axis=1))
        for run in chunks(len(averaged), 4 * len(encoding.terms)):
            rows = averaged[run]
            answers[rows] = compute(design_of(encoding, cells.rows(rows)))
        return answers
