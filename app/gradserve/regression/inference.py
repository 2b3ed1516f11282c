"""Standard errors, tests and intervals for a least-squares fit.

In whitened coordinates, z = (1, (x − x̄)·R⁻¹), the rows are orthonormal. So the estimates'
covariance there is σ²/Σw times I, or for HC3 a sandwich whose bread is I.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from gradserve.regression.design import Design, Floats, Observations, chunks
from gradserve.regression.moments import Basis, Moments, centring
from gradserve.regression.objective import Objective


@dataclass(frozen=True)
class Whitener:
    """x ↦ z, for all terms, fitted or not: z = x·matrix + offset."""

    matrix: Floats
    offset: Floats

    @classmethod
    def of(cls, objective: Objective, width: int) -> "Whitener":
        matrix = np.zeros((width, len(objective.terms) + 1))
        matrix[objective.terms, 1:] = objective.inverse
        return cls(
            matrix, np.append(objective.intercept, -objective.means[:-1] @ objective.inverse)
        )

    def squared_lengths(self, design: Design) -> Floats:
        lengths = np.empty(len(design.dense))
        for rows in chunks(len(lengths), len(self.offset) * (1 + design.places.shape[1])):
            whitened = design[rows] @ self.matrix + self.offset
            lengths[rows] = np.einsum("ij,ij->i", whitened, whitened)
        return lengths


def hc3_weighted(
    rows: Observations, whitener: Whitener, weight: float, predictions: Floats
) -> Observations:
    """The rows, weighted so that their moments are the sandwich's filling: (w·e/(1 − h))²."""
    weights = 1 if rows.weights is None else rows.weights
    room = 1 - weights * whitener.squared_lengths(rows.design) / weight
    # A row that alone decides a coefficient has h = 1, and then HC3 does not exist.
    room[room < 1e-8] = np.nan
    return replace(rows, weights=(weights * (rows.target - predictions) / room) ** 2)


def hc3_root(filling: Moments, basis: Basis, objective: Objective, weight: float) -> Floats | None:
    """A square root of the whitened covariance, or None if it does not exist."""
    columns = centring(basis, objective.terms, objective.means, objective.inverse)[:, :-1]
    covariance = filling.gram_of(columns) / weight**2
    if not np.isfinite(covariance).all():
        return None
    values, vectors = np.linalg.eigh(covariance)
    return vectors * np.sqrt(values.clip(min=0))  # type: ignore[no-any-return]


@dataclass(frozen=True)
class Uncertainty:
    objective: Objective
    width: int  # terms, fitted or not
    weight: float
    freedom: int  # residual degrees of freedom
    sigma: float  # the residual standard error
    robust_root: Floats | None = None

    @cached_property
    def _spread(self) -> Whitener:
        """x ↦ a vector whose length is the standard error of the mean prediction at x."""
        plain = Whitener.of(self.objective, self.width)
        if self.robust_root is None:
            scale = self.sigma / self.weight**0.5
            return Whitener(plain.matrix * scale, plain.offset * scale)
        return Whitener(plain.matrix @ self.robust_root, plain.offset @ self.robust_root)

    def standard_errors(self) -> Floats:
        """Of the intercept, then of every term."""
        return np.linalg.norm(np.vstack([self._spread.offset, self._spread.matrix]), axis=1)  # type: ignore[no-any-return]

    def p_values(self, t: Floats) -> Floats:
        return 2 * special.stdtr(self.freedom, -abs(t))

    def reach(self, level: float) -> float:
        """How many standard errors a two-sided interval spans on each side."""
        return -float(special.stdtrit(self.freedom, (1 - level) / 2))

    def margins(self, design: Design, level: float, of_mean: bool) -> Floats:
        variances = self._spread.squared_lengths(design) + (0 if of_mean else self.sigma**2)
        return self.reach(level) * np.sqrt(variances)

    def f_test(self, slopes: Floats) -> tuple[float, float]:
        """Wald's test that every slope is zero: the statistic and its p-value."""
        if not len(slopes) or not self.sigma:
            return np.nan, np.nan
        scores = self.objective.factor[:-1, :-1] @ slopes
        if self.robust_root is None:
            scores *= self.weight**0.5 / self.sigma
        else:
            solved, _, rank, _ = np.linalg.lstsq(self.robust_root[1:], scores, rcond=1e-7)
            scores = np.where(rank == len(slopes), solved, np.nan)
        statistic = float(scores @ scores) / len(slopes)
        return statistic, float(special.fdtrc(len(slopes), self.freedom, statistic))


def variance_inflation(objective: Objective) -> Floats:
    """For each fitted term, 1/(1 − R²) of its regression on the others."""
    return (np.linalg.norm(objective.inverse, axis=1) * objective.spreads[:-1]) ** 2  # type: ignore[no-any-return]
