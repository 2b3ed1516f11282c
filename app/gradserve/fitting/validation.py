"""A fit's errors on rows that it has not seen, in the target's own units."""

from dataclasses import dataclass
from functools import partial
from operator import add

import numpy as np

from gradserve.features.design import outcomes_of
from gradserve.features.encoding import Encoding
from gradserve.fitting.estimate import Estimate
from gradserve.fitting.progress import Report
from gradserve.fitting.reading import Encoded
from gradserve.fitting.summarising import Summarised
from gradserve.regression.design import Coefficients, Floats, Indices
from gradserve.regression.metrics import finite
from gradserve.schemas.models import Validation


@dataclass(frozen=True)
class HeldOut:
    """Sampled rows, each with the prediction of a fit that did not see it, on the fit's scale."""

    numbers: Indices
    targets: Floats
    predictions: Floats
    weights: Floats


def held_out(table: Summarised, estimate: Estimate, leverage: Floats) -> HeldOut:
    """For independent rows, leverage tells what leaving out just one would do, and that is
    closer to the model itself than any fold is."""
    sample, rows, split = table.sample, table.sample.rows, table.reader.split
    if estimate.folds and (estimate.penalty or split.by != "rows" or split.groups):
        predictions = _by_folds(estimate.folds, sample)
    else:
        residuals = rows.target - estimate.coefficients.linear(rows.design)
        predictions = rows.target - residuals / np.where(leverage < 1 - 1e-8, 1 - leverage, np.nan)
    known = np.isfinite(predictions)
    return HeldOut(
        sample.numbers[known], rows.target[known], predictions[known], rows.each_weight[known]
    )


def validate(
    table: Summarised, estimate: Estimate, report: Report
) -> tuple[Validation | None, float]:
    """The scores, and what a logged model's predictions must be multiplied by to add up."""
    encoding, split, metrics = table.reader.encoding, table.reader.split, estimate.metrics
    work = partial(_tally, encoding, estimate.coefficients, estimate.folds, split.cells)
    # The summary has all of a plain model's scores but the absolute error, for which a sample does.
    tally = table.reduce(work, add, report) if encoding.target.log else work(table.sample)
    weight, shifted, squared, fitted, absolute, errors = tally
    mean = encoding.target.mean
    smearing = (shifted.sum() + mean * weight.sum()) / fitted.sum() if encoding.target.log else 1
    if not estimate.folds or not metrics:
        return None, smearing
    tests, scored = list(estimate.folds), weight[list(estimate.folds)].sum()
    scores = {"rmse": metrics.cv_rmse, "r2": metrics.cv_r2, "baseline_rmse": metrics.baseline_rmse}
    if encoding.target.log:
        trained = {test: training for training, test in split.pairs}
        guesses = np.array([shifted[trained[t]].sum() / weight[trained[t]].sum() for t in tests])
        baseline = (
            squared[tests] - 2 * guesses * shifted[tests] + guesses**2 * weight[tests]
        ).sum()
        variation = squared[tests].sum() - shifted[tests].sum() ** 2 / scored
        scores = {
            "rmse": finite(np.sqrt(errors.sum() / scored)),
            "r2": finite(1 - errors.sum() / variation) if variation > 0 else None,
            "baseline_rmse": finite(np.sqrt(max(baseline, 0) / scored)),
        }
    rows, mae = sum(table.cells[test].rows for test in tests), finite(absolute.sum() / scored)
    return Validation(by=split.by, column=split.column, rows=rows, mae=mae, **scores), smearing


def _by_folds(folds: dict[int, Coefficients], own: Encoded) -> Floats:
    """NaN in a cell that no fold holds out."""
    intercepts, slopes = zip(*folds.values(), strict=True)
    every = own.rows.design @ np.column_stack(slopes) + intercepts
    places = np.full(max(*folds, own.cells.max(initial=0)) + 1, -1)
    places[list(folds)] = range(len(folds))
    chosen = places[own.cells]
    return np.where(chosen < 0, np.nan, every[np.arange(len(chosen)), chosen])


@np.errstate(over="ignore", invalid="ignore")
def _tally(
    encoding: Encoding, full: Coefficients, folds: dict[int, Coefficients], cells: int, own: Encoded
) -> Floats:
    """Weighted sums for each cell."""
    outcomes = outcomes_of(encoding, own.rows.target)
    misses = outcomes - outcomes_of(encoding, _by_folds(folds, own)) if folds else 0 * outcomes
    misses[np.isnan(misses)] = 0
    shifted = outcomes - encoding.target.mean  # which keeps their variance accurate
    fitted = outcomes_of(encoding, full.linear(own.rows.design))
    amounts = (1, shifted, shifted**2, fitted, abs(misses), misses**2)
    return np.array([np.bincount(own.cells, own.rows.each_weight * a, cells) for a in amounts])
