"""The cost as a function of the coefficients, and its exact minimum."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import lapack, solve_triangular

from gradserve.regression.design import Floats, Indices, triangular
from gradserve.regression.optima.bounded import solve_bounded
from gradserve.regression.optima.dependence import independent
from gradserve.regression.optima.lasso import solve_lasso
from gradserve.regression.sums.summary import Summary


@dataclass(frozen=True)
class Penalty:
    """strength·(r‖w‖₁ + (1 − r)‖w‖²/2), on standardised slopes w."""

    strength: float = 0
    l1_ratio: float = 0

    @property
    def l1(self) -> float:
        return self.strength * self.l1_ratio

    @property
    def l2(self) -> float:
        return self.strength * (1 - self.l1_ratio)


NO_PENALTY = Penalty()


@dataclass(frozen=True)
class Objective:
    """J(b, β) = ((b + x̄·β − ȳ)² + ‖R·(β, −1)‖²)/2 plus the penalty, over `terms`.

    That equals ‖y − b − Xβ‖²/2n. With no intercept, b and the means are 0 and R is uncentred.
    """

    terms: Indices
    intercept: bool
    means: Floats  # x̄, then ȳ
    factor: Floats  # R
    scales: Floats  # what standardising divides each term by
    penalty: Penalty = NO_PENALTY
    bounds: Floats | None = None  # rows of each slope's lowest and highest value
    shrinkage: Floats | None = None  # the rows of `ridge` that smooth curves and pool levels
    spared: float = 0  # degrees of freedom: those that it takes back, less those of large pools

    @property
    def is_smooth(self) -> bool:
        """If not, the coordinates must not mix terms."""
        return not self.penalty.l1 and self.bounds is None

    @cached_property
    def spreads(self) -> Floats:
        """The size of each term, then of y, about the means."""
        return np.linalg.norm(self.factor, axis=0)  # type: ignore[no-any-return]

    @cached_property
    def ridge(self) -> Floats:
        """S, such that the penalty's smooth part is ‖Sβ‖²/2."""
        rows = np.empty((0, len(self.terms))) if self.shrinkage is None else self.shrinkage
        if not self.penalty.l2:
            return rows
        return np.vstack([rows, np.diag(math.sqrt(self.penalty.l2) * self.scales)])

    @property
    def parameters(self) -> float:
        """How many coefficients are fitted. One that is shrunk counts for as much as is left."""
        return len(self.terms) + self.intercept - self.spared

    @cached_property
    def smooth_factor(self) -> Floats:
        """R for the squared error and the ridge penalty together, which is only more rows."""
        if not len(self.ridge):
            return self.factor
        return triangular(np.vstack([self.factor, np.pad(self.ridge, [(0, 0), (0, 1)])]))

    @cached_property
    def inverse(self) -> Floats:
        """The inverse of the terms' block of `smooth_factor`."""
        upper = self.smooth_factor[:-1, :-1]
        return lapack.dtrtri(upper)[0] if upper.size else upper

    def mean_squared_error(self, intercept: float, slopes: Floats) -> float:
        errors = self.factor @ np.append(slopes, -1)
        offset = intercept - self.means[-1] + self.means[:-1] @ slopes
        return float(offset**2 + errors @ errors)

    def optimum(self, near: Floats) -> Floats:
        """The best slopes, solved for directly. Of several, those closest to `near`."""
        upper, target = self.smooth_factor[:-1, :-1], self.smooth_factor[:-1, -1]
        if self.is_smooth:
            return solve_triangular(upper, target)
        scaled = upper / self.scales
        l1 = np.full(len(target), self.penalty.l1)
        if self.bounds is not None:
            box, start = self.bounds * self.scales, near * self.scales
            best = solve_bounded(scaled.T @ scaled, scaled.T @ target, l1, box, start)
            return (best / self.scales).clip(*self.bounds)
        best = solve_lasso(scaled.T @ scaled, scaled.T @ target, l1, near * self.scales)
        return best / self.scales


def objective_of(
    summary: Summary, intercept: bool, penalised: bool, shrunk: Sequence[int] = ()
) -> tuple[Objective, dict[int, list[int]]]:
    """The objective over the terms that can be fitted, and what determines each other column.

    Terms that are to be `shrunk` always can be, so they take no part in that.
    """
    if len(shrunk):
        plain = np.delete(np.arange(len(summary.means)), shrunk)
        own = {"means": summary.means[plain], "noise": summary.noise[plain]}
        rest = replace(summary, factor=triangular(summary.factor[:, plain]), **own)  # type: ignore[arg-type]
        objective, among = objective_of(rest, intercept, penalised)
        causes = {int(plain[term]): plain[others].tolist() for term, others in among.items()}
        return over_terms(summary, intercept, np.union1d(plain[objective.terms], shrunk)), causes
    scales = _scales(summary)
    if not intercept:
        summary = summary.about_origin()
    if penalised:
        # A penalty shares a slope among dependent terms, so only those that never vary must go.
        varies = np.linalg.norm(summary.factor, axis=0)[:-1] > summary.noise[:-1]
        terms, factor = np.flatnonzero(varies), summary.factor
        causes = {int(term): [] for term in np.flatnonzero(~varies)}
        if causes:
            factor = triangular(factor[:, np.append(terms, -1)])
    else:
        found = independent(summary.factor, summary.noise)
        terms, factor, causes = found.terms, found.factor, found.causes
    means = summary.means[np.append(terms, -1)]
    return Objective(terms, intercept, means, factor, scales[terms]), causes


def over_terms(summary: Summary, intercept: bool, terms: Indices) -> Objective:
    """The objective over terms that are known to be fit for it."""
    scales, columns = _scales(summary)[terms], np.append(terms, -1)
    own = summary if intercept else summary.about_origin()
    whole = len(columns) == len(own.factor)
    factor = own.factor if whole else triangular(own.factor[:, columns])
    return Objective(terms, intercept, own.means[columns], factor, np.where(scales, scales, 1))


def _scales(summary: Summary) -> Floats:
    deviations = np.linalg.norm(summary.factor, axis=0)
    return np.where(deviations > summary.noise, deviations, abs(summary.means))
