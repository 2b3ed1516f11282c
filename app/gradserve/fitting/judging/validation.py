"""A fit's errors on its own rows and on rows that it has not seen, in the target's own units."""

import math
from dataclasses import dataclass
from functools import partial
from operator import add

import numpy as np
import polars as pl
from scipy.special import gammaln

from gradserve.features.design import outcomes_of
from gradserve.features.encoding import Encoding
from gradserve.fitting.passes.baselines import Baselines
from gradserve.fitting.passes.reading import Encoded
from gradserve.fitting.passes.summarising import Summarised
from gradserve.fitting.progress import Report
from gradserve.fitting.rows import add_each
from gradserve.fitting.solvers.estimate import Estimate
from gradserve.regression.design import Coefficients, Floats, Indices
from gradserve.regression.families import Family, Huber
from gradserve.regression.judging.metrics import finite
from gradserve.regression.judging.scores import Tally, tally
from gradserve.schemas.models import Metrics, Validation

Folds = dict[int, Coefficients]  # by the cell that each never saw


@dataclass(frozen=True)
class HeldOut:
    """Sampled rows, each with the mean that a fit without it predicts. A log is not undone."""

    numbers: Indices
    targets: Floats
    predictions: Floats
    weights: Floats
    table: pl.DataFrame  # the columns that the fit read


def held_out(table: Summarised, estimate: Estimate, leverage: Floats) -> HeldOut:
    """For independent rows, leverage tells what leaving out just one would do to least squares,
    and that is closer to the model itself than any fold is."""
    sample, rows, split = table.sample, table.sample.rows, table.reader.split
    family = table.reader.encoding.outcome.family
    linear = (
        not (estimate.optimum or estimate.penalty or estimate.shrunk)
        and estimate.objective.bounds is None
    )
    if estimate.folds and not (linear and split.by == "rows" and not split.groups):
        predictions = family.mean(_by_folds(estimate.folds, sample))
    else:
        predictions = family.mean(estimate.coefficients.linear(rows.design))
        if family.link == "identity":
            room = np.where(leverage < 1 - 1e-8, 1 - leverage, np.nan)
            predictions = rows.target - (rows.target - predictions) / room
    known = np.isfinite(predictions).reshape(len(rows), -1).all(axis=1)
    return HeldOut(
        sample.numbers[known],
        rows.target[known],
        predictions[known],
        rows.each_weight[known],
        table.sampled[np.flatnonzero(known)],
    )


@dataclass(frozen=True)
class Validated:
    metrics: Metrics
    validation: Validation | None
    smearing: float = 1  # what a logged model's predictions must be multiplied by to add up


def validate(
    table: Summarised, estimate: Estimate, baselines: Baselines | None, report: Report
) -> Validated:
    """With no `baselines`, the summary has given every score but the absolute error."""
    encoding, split, metrics = table.reader.encoding, table.reader.split, estimate.metrics
    assert metrics
    family = estimate.optimum.family if estimate.optimum else Family()
    folds, rows = estimate.folds, sum(table.cells[test].rows for test in estimate.folds)
    about = partial(Validation, by=split.by, column=split.column, rows=rows)
    if baselines is None:
        if not folds:
            return Validated(metrics, None)
        [sampled] = _tallies(encoding, family, [folds], table.sample)
        mae = finite(sampled.mae) if sampled.rows else None
        own = {"rmse": metrics.cv_rmse, "r2": metrics.cv_r2, "baseline_rmse": metrics.baseline_rmse}
        return Validated(metrics, about(mae=mae, **own))
    nulls = {test: baselines.fitted_to(cells) for cells, test in split.pairs if test in folds}
    fits: list[Coefficients | Folds] = [estimate.coefficients, *filter(None, (folds, nulls))]
    work = partial(_tallies, encoding, family, fits)
    fitted, *others = table.reduce(work, add_each, report)
    validation = None
    if others:
        unseen, baseline = others
        scores = {
            "rmse": unseen.rmse,
            "mae": unseen.mae,
            "r2": unseen.r2,
            "baseline_rmse": baseline.rmse,
        }
        validation = about(**{name: finite(value) for name, value in scores.items()})
    outcomes = float(np.sum(fitted.shifted)) + encoding.target.mean * fitted.weight
    smearing, tallies = outcomes / fitted.predicted if encoding.target.log else 1, [fitted, *others]
    if estimate.optimum and encoding.target.log:  # whose metrics, as ever, are of the log
        as_fitted = encoding.changed(
            target=encoding.target.model_copy(update={"log": False, "mean": 0})
        )
        tallies = table.reduce(partial(_tallies, as_fitted, family, fits), add_each, report)
    if estimate.optimum:
        metrics = _family_metrics(table, estimate, family, tallies, report)
    if family.robust and folds:
        metrics = metrics.model_copy(update=_median_errors(table.sample, estimate, nulls))
    return Validated(metrics, validation, smearing)


def _median_errors(sample: Encoded, estimate: Estimate, nulls: Folds) -> dict[str, float | None]:
    """Unlike any mean, these can still tell models apart where some outcomes are wild."""
    own = estimate.coefficients.linear(sample.rows.design)
    fits = {
        "": own,
        "cv_": _by_folds(estimate.folds, sample),
        "baseline_": _by_folds(nulls, sample),
    }
    return {
        f"{prefix}median_error": finite(np.nanmedian(abs(sample.rows.target - linear)))
        for prefix, linear in fits.items()
    }


def _family_metrics(
    table: Summarised, estimate: Estimate, family: Family, tallies: list[Tally], report: Report
) -> Metrics:
    own, outcome = tallies[0], table.reader.encoding.outcome
    figures = {"cost": own.loss / own.weight, "sse": own.squared, "mse": own.rmse**2}
    for prefix, each in zip(("", "cv_", "baseline_"), tallies, strict=False):
        scores = each.of_family(family, own.weight) | {"rmse": each.rmse, "r2": each.r2}
        figures |= {prefix + name: value for name, value in scores.items()}
    if not family.has_dispersion and not estimate.penalty:
        likelihood = -own.loss + (0 if outcome.classes else table.reduce(_saturated, add, report))
        count = estimate.objective.parameters * max(len(outcome.classes) - 1, 1)
        figures |= {"log_likelihood": likelihood, "aic": 2 * count - 2 * likelihood}
        figures["bic"] = math.log(own.rows) * count - 2 * likelihood
    if isinstance(family, Huber):
        figures["scale"] = family.scale
    if "baseline_auc" in figures:  # a constant ranks nothing, though the folds' constants differ
        figures["baseline_auc"] = 0.5
    figures.pop("baseline_r2", None)
    return Metrics(rows=own.rows, **{name: finite(value) for name, value in figures.items()})


def _saturated(own: Encoded) -> float:
    """Poisson's log-likelihood where each mean is its outcome."""
    counts, places = np.unique(own.rows.target, return_inverse=True)
    each = counts * (np.log(np.where(counts > 0, counts, 1)) - 1) - gammaln(counts + 1)
    return float(own.rows.each_weight @ each[places])


def _by_folds(folds: Folds, own: Encoded) -> Floats:
    """NaN in a cell that no fold holds out."""
    design, shape = own.rows.design, np.shape(next(iter(folds.values())).intercept)
    linear = np.full((len(own.rows), *shape), np.nan)
    for cell, fold in folds.items():
        inside = own.cells == cell
        if fold.slopes.any() or design.offset is not None or fold.effects is not None:
            linear[inside] = fold.linear(design)[inside]
        else:
            linear[inside] = fold.intercept
    return linear


@np.errstate(over="ignore", invalid="ignore")
def _tallies(
    encoding: Encoding, family: Family, fits: list[Coefficients | Folds], own: Encoded
) -> list[Tally]:
    tallies, rows = [], own.rows
    outcomes, weights = outcomes_of(encoding, rows.target), rows.each_weight
    for fit in fits:
        scored: Indices | slice = slice(None)
        if isinstance(fit, dict):
            linear = _by_folds(fit, own)
            if not (inside := np.isin(own.cells, list(fit))).all():
                scored = np.flatnonzero(inside)
        else:
            linear = fit.linear(rows.design)
        linear = outcomes_of(encoding, linear[scored])
        tallies.append(
            tally(family, outcomes[scored], linear, weights[scored], encoding.target.mean)
        )
    return tallies
