"""Standard errors, tests and intervals for a least-squares fit.

In whitened coordinates, z = (1, (x − x̄)·R⁻¹), the rows are orthonormal. So the estimates'
covariance there is σ²/Σw times I, or a sandwich whose bread is I.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy import special

from gradserve.regression.design import Design, Floats, chunks
from gradserve.regression.optima.objective import Objective
from gradserve.schemas.training import ErrorKind

NORMAL = 10**15  # degrees of freedom at which Student's t is the normal distribution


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

    def apply(self, design: Design) -> Floats:
        return design @ self.matrix + self.offset

    def squared_lengths(self, design: Design) -> Floats:
        if len(runs := chunks(len(design.dense), 2 * len(self.offset))) > 1:
            return np.concatenate([self.squared_lengths(design[rows]) for rows in runs])
        whitened = self.apply(design)
        return np.einsum("ij,ij->i", whitened, whitened)  # type: ignore[no-any-return]


@dataclass(frozen=True)
class Covariance:
    kind: ErrorKind
    why: str  # it is of that kind; or, with no freedom, why there is none
    freedom: int  # of its t tests
    sigma: float  # the residual standard error
    root: Floats | None = None  # root·rootᵀ is the covariance; None for σ²/Σw times I
    clusters: int | None = None
    lags: int | None = None
    withheld: Sequence[int] = ()  # terms whose errors would mean nothing


@dataclass(frozen=True)
class Uncertainty:
    objective: Objective
    width: int  # terms, fitted or not
    weight: float
    covariance: Covariance

    @cached_property
    def _spread(self) -> Whitener:
        """x ↦ a vector whose length is the standard error of the mean prediction at x."""
        plain = Whitener.of(self.objective, self.width)
        if self.covariance.root is None:
            scale = self.covariance.sigma / self.weight**0.5
            return Whitener(plain.matrix * scale, plain.offset * scale)
        return Whitener(plain.matrix @ self.covariance.root, plain.offset @ self.covariance.root)

    def standard_errors(self) -> Floats:
        """Of the intercept, then of every term."""
        return np.linalg.norm(np.vstack([self._spread.offset, self._spread.matrix]), axis=1)  # type: ignore[no-any-return]

    def p_values(self, t: Floats) -> Floats:
        return 2 * special.stdtr(self.covariance.freedom, -abs(t))

    def reach(self, level: float) -> float:
        """How many standard errors a two-sided interval spans on each side."""
        return _reach(self.covariance.freedom, level)

    def margins(self, design: Design, level: float, of_mean: bool) -> Floats:
        variances = self._spread.squared_lengths(design) + (
            0 if of_mean else self.covariance.sigma**2
        )
        return self.reach(level) * np.sqrt(variances)

    def remoteness(self, design: Design) -> Floats:
        """The standard error that a row has beyond that of a typical training row."""
        return np.sqrt(np.maximum(self._spread.squared_lengths(design) - self._typical, 0))

    @cached_property
    def _typical(self) -> float:
        if (root := self.covariance.root) is not None:
            return float((root**2).sum())
        return self.objective.parameters * self.covariance.sigma**2 / self.weight

    def f_test(self, slopes: Floats) -> tuple[float, float]:
        """Wald's test that every slope is zero: the statistic and its p-value."""
        if not len(slopes) or not self.covariance.sigma or self.objective.shrinkage is not None:
            return np.nan, np.nan
        scores = self.objective.factor[:-1, :-1] @ slopes
        if self.covariance.root is None:
            scores *= self.weight**0.5 / self.covariance.sigma
        else:
            solved, _, rank, _ = np.linalg.lstsq(self.covariance.root[1:], scores, rcond=1e-7)
            scores = np.where(rank == len(slopes), solved, np.nan)
        statistic = float(scores @ scores) / len(slopes)
        return statistic, float(special.fdtrc(len(slopes), self.covariance.freedom, statistic))


@lru_cache(64)
def _reach(freedom: int, level: float) -> float:
    return -float(special.stdtrit(freedom, (1 - level) / 2))


def variance_inflation(objective: Objective) -> Floats:
    """For each fitted term, 1/(1 − R²) of its regression on the others."""
    return (np.linalg.norm(objective.inverse, axis=1) * objective.spreads[:-1]) ** 2  # type: ignore[no-any-return]
