"""A random intercept for each of very many levels, from sums for each level.

Their block of the normal equations is diagonal, so it is eliminated: with each level's weight w and
sums s of the other columns, those columns' products lose Σ ssᵀ/(w + λ), and λ is σ²/σᵤ².
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular
from scipy.sparse import csr_array, hstack

from gradserve.regression.design import Floats, Indices, Observations, chunks
from gradserve.regression.optima.shrinkage import RANGE
from gradserve.regression.sums.moments import Basis, Moments, Transform, basis_columns, moments


@dataclass(frozen=True)
class LevelSums:
    """The moments of some rows, and each level's weighted sums of the same columns. They add up."""

    total: Moments
    by_level: csr_array[np.float64]
    weights: Floats

    @classmethod
    def of(cls, rows: Observations, basis: Basis, codes: Indices, levels: int) -> "LevelSums":
        sparse, dense = basis_columns(rows, basis)
        gather = csr_array((rows.each_weight, (codes, np.arange(len(rows)))), (levels, len(rows)))
        columns = (
            csr_array(dense.T) if sparse is None else hstack([sparse, csr_array(dense.T)], "csr")
        )
        weights = np.bincount(codes, rows.each_weight, levels).astype(float)
        return cls(moments(rows, basis)[0], csr_array(gather @ columns), weights)

    def __add__(self, other: "LevelSums") -> "LevelSums":
        return LevelSums(*(value + vars(other)[name] for name, value in vars(self).items()))

    def eliminated(self, strength: float, columns: Transform) -> Floats:
        """The products of these columns, less what the levels explain."""
        gram = self.total.gram().copy()
        for run in chunks(len(self.weights), len(gram)):
            sums = self.by_level[run].toarray() / np.sqrt(self.weights[run, None] + strength)
            gram -= sums.T @ sums
        return np.asarray(columns.T @ (columns.T @ gram).T)

    def effects(self, strength: float, residual: Floats) -> Floats:
        """Each level's, where `residual` is the combination of columns that is left to explain."""
        sums: Floats = np.asarray(self.by_level @ residual)
        return sums / (self.weights + strength)


def pooling_strength(
    sums: LevelSums, columns: Transform, precision: Floats, freedom: float, dispersion: float | None
) -> float:
    """λ by REML. The last of `columns` is the target, and `precision` penalises the others."""
    from scipy.optimize import minimize_scalar  # 8 MiB that few processes need

    def criterion(log_strength: float) -> float:
        gram = sums.eliminated(strength := np.exp(log_strength), columns)
        lower = np.linalg.cholesky(gram[:-1, :-1] + precision)
        explained = solve_triangular(lower, gram[:-1, -1], lower=True)
        left = max(gram[-1, -1] - explained @ explained, 1e-300)
        misfit = left / dispersion if dispersion else freedom * np.log(left)
        return float(
            misfit + 2 * np.log(np.diag(lower)).sum() + np.log1p(sums.weights / strength).sum()
        )

    middle, reach = np.log(sums.weights.mean()), np.log(RANGE)
    found = minimize_scalar(
        criterion, bounds=(middle - reach, middle + reach), options={"xatol": 1e-4}
    )
    return float(np.exp(found.x))
