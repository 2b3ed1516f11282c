"""How far the coefficients could be off, by the kind of standard error that the residuals allow."""

from dataclasses import dataclass, replace
from functools import partial
from operator import add

import numpy as np

from gradserve.errors import quoted
from gradserve.fitting.progress import Report
from gradserve.fitting.reading import Encoded
from gradserve.fitting.splits import REPEATS, no_groups
from gradserve.fitting.summarising import Summarised
from gradserve.regression import diagnostics, sandwich
from gradserve.regression.design import Coefficients, Floats
from gradserve.regression.inference import Covariance, Whitener
from gradserve.regression.moments import Basis, Moments, centring, moments
from gradserve.regression.objective import Objective
from gradserve.schemas.training import StandardErrors


@dataclass(frozen=True)
class Influence:
    """What each row does to a fit."""

    coefficients: Coefficients
    whitener: Whitener
    weight: float  # of all rows
    sigma: float

    def scores(self, own: Encoded) -> Floats:
        rows = own.rows
        return rows.each_weight * (rows.target - self.coefficients.linear(rows.design))

    def leverage(self, own: Encoded) -> Floats:
        return own.rows.each_weight * self.whitener.squared_lengths(own.rows.design) / self.weight


def covariance_of(
    table: Summarised,
    objective: Objective,
    influence: Influence,
    asked: StandardErrors,
    uneven: bool,
    report: Report,
) -> Covariance:
    split, rows = table.reader.split, table.summary.rows
    parameters = len(objective.terms) + objective.intercept
    auto, why = asked == "auto", "the options say so"
    classical = Covariance("classical", why, rows - parameters, influence.sigma)

    def by_bins(name: str, count: int) -> tuple[Floats, Floats, Floats]:
        """Summed scores and weights, each times z, and the bins' own figures."""
        work = partial(_binned, influence, name, count)
        sums, figures = table.reduce(work, lambda a, b: (a[0] + b[0], a[1] + b[1]), report)
        filled = figures[-1] > 0
        scores, weights = sandwich.whitened(sums[:, filled], influence.whitener)
        return scores / influence.weight, weights, figures[:, filled]

    if split.times and (asked == "hac" or (auto and split.by == "time")):
        scores, _, (sums, squares, _, counts) = by_bins("times", len(split.times))
        if len(sums) > 1 and (not auto or diagnostics.correlated_in_time(sums, squares, counts)):
            why = (
                f"residuals are correlated in the order of {quoted(split.column)}" if auto else why
            )
            root, freedom, lags = sandwich.newey_west(scores, sums, rows, parameters)
            return Covariance("hac", why, freedom, influence.sigma, root, lags=lags)
    if asked == "cluster" or (auto and split.groups and not 1 < split.copies < REPEATS):
        if not split.groups or len(split.groups) < 2:
            if not auto:
                raise no_groups()
        else:
            scores, weighted, (_, _, weights, _) = by_bins("groups", len(split.groups))
            leverage = ((weighted**2).sum(axis=1) / weights).mean() / influence.weight
            shared = f"share a value of {quoted(*split.groups.columns)}"
            why = f"rows {'are repeated' if split.copies > 1 else shared}" if auto else why
            root, freedom, clusters = sandwich.clustered(scores, leverage, rows, parameters)
            return Covariance("cluster", why, freedom, influence.sigma, root, clusters=clusters)
    if asked == "hc3" or (auto and uneven):
        filling = table.reduce(partial(_filling, influence, table.basis), add, report)
        columns = centring(table.basis, objective.terms, objective.means, objective.inverse)[:, :-1]
        root = sandwich.root_of(filling.gram_of(columns) / influence.weight**2)
        why = "the residuals' spread clearly varies" if auto else why
        return replace(classical, kind="hc3", why=why, root=root)
    return replace(classical, why="the residuals show no sign against them" if auto else why)


def _binned(influence: Influence, name: str, count: int, own: Encoded) -> tuple[Floats, Floats]:
    scores, weights, bins = influence.scores(own), own.rows.each_weight, getattr(own, name)
    sums = sandwich.binned_sums(own.rows.design, np.column_stack([scores, weights]), bins, count)
    figures = [np.bincount(bins, each, count) for each in (scores, scores**2, weights, None)]
    return sums, np.array(figures, dtype=float)


def _filling(influence: Influence, basis: Basis, own: Encoded) -> Moments:
    typical = own.rows.each_weight * influence.sigma**2
    weights = sandwich.hc3_weights(influence.scores(own), influence.leverage(own), typical)
    return moments(replace(own.rows, weights=weights), basis)[0]
