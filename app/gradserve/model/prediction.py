"""Predicting: the training encoding, then a dot product. Every way to predict comes here."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl
from scipy.special import ndtri

from gradserve.features.cells import Cells, cells_of
from gradserve.features.design import design_of, outcomes_of
from gradserve.model.findings import Findings, below_zero, inspect
from gradserve.model.fitted import FittedModel
from gradserve.regression.design import Design, Floats, chunks
from gradserve.schemas.base import Note, gathered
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

    def score_every_row(self, piece: pl.DataFrame) -> Scores:
        """So that any two models are judged on the same rows: the average stands in for whatever
        a prediction would refuse."""
        encoding = self.model.encoding
        cells = cells_of(encoding, piece)
        for slot in encoding.layout.logged:
            cells.numbers[cells.numbers[:, slot] <= 0, slot] = np.nan
        model = self.model
        if not encoding.fills_blanks:
            model = replace(model, encoding=encoding.changed(fills_blanks=True))
        return Predictor(model, self.options.model_copy(update={"unseen": "average"})).score(cells)

    @np.errstate(all="ignore")  # whatever is not finite is refused below
    def score(self, cells: Cells) -> Scores:
        model, options, findings = self.model, self.options, Findings()
        encoding = model.encoding
        refused = inspect(encoding, cells, options.unseen == "average", findings)
        targets = self._over_rows(cells, model.linear)
        scores = Scores(outcomes_of(encoding, targets), findings)
        if options.estimate == "mean":
            scores.predictions = scores.predictions * model.smearing
        if refused is not None or not math.isfinite(scores.predictions.sum()):
            refused = np.zeros(len(targets), dtype=bool) if refused is None else refused
            overflows = ~np.isfinite(scores.predictions)
            findings.add("overflow", None, overflows & ~refused)
            targets[refused | overflows] = scores.predictions[refused | overflows] = np.nan
        if (impossible := below_zero(encoding, scores.predictions)) is not None:
            findings.add("below_zero", encoding.target.column, impossible)
        if options.interval:
            scores.bounds = self._bounds(cells, targets, options.interval)
        if options.explain:
            self._explain(cells, scores)
        return scores

    def notes(self, findings: Findings, one_row: bool = False) -> list[Note]:
        model, options = self.model, self.options
        calibrated = model.calibration and options.interval_of == "observation"
        why_not = model.no_inference if options.interval and not calibrated else []
        return gathered([*findings.notes(one_row), *model.caveats, *why_not])

    def _bounds(self, cells: Cells, targets: Floats, level: float) -> tuple[Floats, Floats]:
        model, of_mean = self.model, self.options.interval_of == "mean"
        below = above = np.full(len(targets), np.nan)
        if model.calibration and not of_mean:
            below, above = model.calibration.margins(targets, level)
            if model.uncertainty:
                more = ndtri((1 + level) / 2) * self._over_rows(cells, model.uncertainty.remoteness)
                below, above = np.hypot(below, more), np.hypot(above, more)
        elif model.uncertainty:
            margins = partial(model.uncertainty.margins, level=level, of_mean=of_mean)
            below = above = self._over_rows(cells, margins)
        factor = model.smearing if of_mean and self.options.estimate == "mean" else 1
        lower, upper = (
            outcomes_of(model.encoding, end) for end in (targets - below, targets + above)
        )
        return lower * factor, upper * factor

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
