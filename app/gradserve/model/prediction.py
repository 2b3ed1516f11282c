"""Predicting: the training encoding, then a dot product. Every way to predict comes here."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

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
    """NaN stands where a row has no answer. A multinomial model predicts the number of a class."""

    predictions: Floats
    linear: Floats  # η
    findings: Findings
    bounds: tuple[Floats, Floats] | None = None
    probabilities: Floats | None = None  # with a column for each class
    baseline: Any = None  # for a multinomial model, one for each row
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
        means = encoding.outcome.family.mean(targets)
        scores = Scores(outcomes_of(encoding, means), targets, findings)
        if options.estimate == "mean":
            scores.predictions = scores.predictions * model.smearing
        if refused is not None or not math.isfinite(scores.predictions.sum()):
            refused = np.zeros(len(targets), dtype=bool) if refused is None else refused
            overflows = ~np.isfinite(scores.predictions).reshape(len(targets), -1).all(axis=1)
            findings.add("overflow", None, overflows & ~refused)
            targets[refused | overflows] = scores.predictions[refused | overflows] = np.nan
        if means.ndim > 1:
            scores.probabilities = means
            scores.predictions = means.argmax(axis=1) + 0 * means[:, 0]
        elif encoding.outcome.classes:
            scores.probabilities = np.array([1 - means, means]).T
        if (impossible := below_zero(encoding, scores.predictions)) is not None:
            findings.add("below_zero", encoding.target.column, impossible)
        if options.interval and means.ndim == 1:
            scores.bounds = self._bounds(cells, targets, options.interval)
        if options.explain:
            self._explain(cells, scores)
        return scores

    def notes(self, findings: Findings, one_row: bool = False) -> list[Note]:
        model, options = self.model, self.options
        if not (findings.found or model.caveats or options.interval):
            return []
        calibrated = model.calibration and options.interval_of == "observation"
        why_not = model.no_inference if options.interval and not calibrated else []
        if options.interval and model.encoding.outcome.name == "multinomial":
            message = "There are no intervals for a label. Its probabilities say how sure it is."
            why_not = [Note(code="no_inference", message=message)]
        return gathered([*findings.notes(one_row), *model.caveats, *why_not])

    def _bounds(self, cells: Cells, targets: Floats, level: float) -> tuple[Floats, Floats]:
        model, of_mean = self.model, self.options.interval_of == "mean"
        outcome = model.encoding.outcome
        of_mean = of_mean or outcome.name == "binomial"  # its outcomes are only ever 0 or 1
        if model.calibration and not of_mean:
            ends = self._calibrated(cells, outcome.family.mean(targets), level)
        else:
            margins = np.full(len(targets), np.nan)
            if model.uncertainty and (of_mean or outcome.name == "gaussian"):
                reach = partial(model.uncertainty.margins, level=level, of_mean=of_mean)
                margins = np.hypot(self._over_rows(cells, reach), self._of_new_levels(cells, level))
            ends = outcome.family.mean(np.array([targets - margins, targets + margins]))
        factor = model.smearing if of_mean and self.options.estimate == "mean" else 1
        ends = outcomes_of(model.encoding, ends) * factor
        return ends[0], ends[1]

    def _calibrated(self, cells: Cells, means: Floats, level: float) -> Floats:
        model, outcome = self.model, self.model.encoding.outcome
        assert model.calibration
        below, above = model.calibration.margins(means, level)
        if outcome.name == "quantile":  # which is not the middle that its interval widens about
            means, below = means + (above - below) / 2, (above + below) / 2
            above = below
        by_log = outcome.family.link == "log"
        if model.uncertainty:
            more = ndtri((1 + level) / 2) * self._over_rows(cells, model.uncertainty.remoteness)
            more = np.hypot(more, self._of_new_levels(cells, level))
            below = np.hypot(below, -means * np.expm1(-more) if by_log else more)
            above = np.hypot(above, means * np.expm1(more) if by_log else more)
        lower, target = means - below, model.encoding.target
        if target.low >= 0 and not target.log:
            lower = np.maximum(lower, np.minimum(means, 0))
        # A count at the lower limit, above all a zero, must not be missed by a fraction.
        return np.array([np.floor(lower) if outcome.name == "poisson" else lower, means + above])

    def _of_new_levels(self, cells: Cells, level: float) -> Floats | float:
        """The margin for not knowing the effect of a pooled level that training never saw."""
        assert self.model.statistics
        if not (known := self.model.statistics.std_devs):
            return 0
        variances = [known.get(each.name, 0) ** 2 for each in self.model.encoding.layout.categories]
        return ndtri((1 + level) / 2) * np.sqrt((cells.codes < 0) @ variances)  # type: ignore[no-any-return]

    def _explain(self, cells: Cells, scores: Scores) -> None:
        """Each feature's part in moving η away from that of the average row.

        For a multinomial model, η is the likeliest class's, less the mean over the classes.
        """
        model = self.model
        if model.slopes.ndim == 1:
            scores.baseline, names, parts = self._parts(cells, model.intercept, model.slopes)
        else:
            intercepts, slopes = (
                own - own.mean(-1, keepdims=True) for own in (model.intercept, model.slopes)
            )
            scores.baseline, names, parts = self._parts(cells, np.nan, slopes[:, 0])
            scores.baseline = np.full(len(parts), np.nan)
            for label in np.unique(scores.predictions[~np.isnan(scores.predictions)]).astype(int):
                rows = np.flatnonzero(scores.predictions == label)
                own = self._parts(cells.rows(rows), intercepts[label], slopes[:, label])
                scores.baseline[rows], _, parts[rows] = own
        parts[np.isnan(scores.predictions)] = np.nan
        scores.contributions = dict(zip(names, parts.T, strict=True))

    def _parts(
        self, cells: Cells, intercept: float, slopes: Floats
    ) -> tuple[float, list[str], Floats]:
        encoding, objective = self.model.encoding, self.model.objective
        owners = [":".join(dict.fromkeys(columns)) for columns in encoding.term_columns]
        places = {name: place for place, name in enumerate(dict.fromkeys(owners))}
        by_owner = np.zeros((len(owners), len(places)))
        by_owner[range(len(owners)), [places[owner] for owner in owners]] = slopes
        average = objective.means[:-1] @ by_owner[objective.terms]
        parts = self._over_rows(cells, lambda design: design @ by_owner) - average
        names, effects = list(places), self.model.effects
        if encoding.offset is not None:
            offsets = self._over_rows(cells, lambda design: np.array(design.offset))
            names, parts = [*names, encoding.offset], np.column_stack([parts, offsets])
        if effects is not None:
            pooled = self._over_rows(cells, lambda design: design.pooled(effects))
            names += [category.column for category in encoding.pooled]
            parts = np.column_stack([parts, pooled])
        return intercept + float(average.sum()), names, parts

    def _over_rows(self, cells: Cells, compute: Callable[[Design], Floats]) -> Floats:
        """A row at the average level touches every level's term, so those go a few at a time."""
        encoding = self.model.encoding
        if encoding.shrunk and len(runs := chunks(len(cells.codes), 8 * len(encoding.blocks))) > 1:
            return np.concatenate([self._over_rows(cells.rows(run), compute) for run in runs])
        if not cells.codes.size or not np.count_nonzero(cells.codes < 0):
            return compute(design_of(encoding, cells))
        spread = (cells.codes < 0) & [not each.pooled for each in encoding.layout.categories]
        answers = compute(design_of(encoding, Cells(cells.numbers, cells.codes * ~spread)))
        averaged = np.flatnonzero(spread.any(axis=1))
        for run in chunks(len(averaged), 4 * len(encoding.terms)):
            rows = averaged[run]
            answers[rows] = compute(design_of(encoding, cells.rows(rows)))
        return answers
