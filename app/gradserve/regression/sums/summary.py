"""The summary of a table: its count, its means, and the triangular factor of its covariance."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack

from gradserve.regression.design import Floats, Observations, triangular
from gradserve.regression.sums.doubled import exact_sum
from gradserve.regression.sums.moments import Basis, Moments

# With ‖G⁻¹‖ below this, for products G scaled to a unit diagonal, one pass keeps ten digits.
SAFE_INVERSE_NORM = 1e6
# Under this many multiplications a second pass is cheap, so one must keep fourteen.
SMALL_WORK, EXACT_INVERSE_NORM = 2_000_000, 100

# How much of a column's size may be rounding. Spreadsheets save 15 digits, so a column that was
# computed from others differs from them by 5e-15. Indicators are known only through products.
DENSE_NOISE = 2e-14
SPARSE_NOISE = 1e-10
ARITHMETIC_NOISE = 1e-15  # what a few operations on floats leave

# In a column whose mean is this many spreads from zero, 15 digits may be too rough a guess.
OFFSET = 1e6


@dataclass(frozen=True)
class Summary:
    """All that least squares needs of [X y]. Columns are the terms in turn, then y."""

    rows: int
    weight: float  # Σw; the row count if there are no weights
    log_weight: float
    means: Floats
    factor: Floats  # upper triangular R, with RᵀR the population covariance
    noise: Floats  # for each column, the spread that rounding alone could explain
    remainders: Floats  # what rounding took from each mean
    reach: Floats  # each column's size as it was multiplied, which is about its shift

    def about_origin(self) -> "Summary":
        """The summary for a model with no intercept: RᵀR holds the uncentred moments."""
        factor = triangular(np.vstack([self.means, self.factor]))
        noise = np.maximum(self.noise, ARITHMETIC_NOISE * abs(self.means))
        return replace(self, means=np.zeros_like(self.means), factor=factor, noise=noise)

    def knowing(self, sample: Observations) -> "Summary":
        """With less noise in each column of large offset whose cells show that they have less."""
        design, noise = sample.design, self.noise.copy()
        dense = [*design.order[design.sparse_width :], -1]
        for column, cells in zip(dense, [*design.dense.T, sample.target], strict=True):
            if abs(self.means[column]) > OFFSET * self.reach[column]:
                least = DENSE_NOISE * self.reach[column]
                noise[column] = np.clip(_rounding(cells), least, noise[column])
        return replace(self, noise=noise)


def _rounding(cells: Floats) -> float:
    """The most that rounding can have moved cells which all have about the same size."""
    values = np.unique(cells)
    if len(values) > 1 and (values == values.round()).all() and abs(values).max() < 2**53:
        return 0  # a float holds such whole numbers exactly
    finest_step = np.diff(values).min(initial=np.inf)
    return float(max(finest_step, ARITHMETIC_NOISE * abs(values[0])))


def quick_summary(total: Moments, basis: Basis) -> Summary | None:
    """The summary from a first pass, or None unless the products prove that they suffice."""
    small = total.rows * len(basis.columns) ** 2 < SMALL_WORK
    limit = EXACT_INVERSE_NORM if small else SAFE_INVERSE_NORM
    gram, size = _equilibrated(total.gram()[np.ix_(basis.columns, basis.columns)])
    try:
        upper = np.linalg.cholesky(gram, upper=True)
    except np.linalg.LinAlgError:
        return None
    reciprocal, _ = lapack.dpocon(upper, 1.0)
    return _summary(upper * size, total, basis) if reciprocal * limit > 1 else None


def refined_summary(total: Moments, basis: Basis) -> Summary:
    """The summary from a second pass, as accurate as a QR factorisation of the rows."""
    gram, size = _equilibrated(total.gram())
    packed, pivots, rank, _ = lapack.dpstrf(gram, tol=1e-14 * len(gram))
    root = np.zeros_like(gram)
    root[:rank, pivots - 1] = np.triu(packed)[:rank]
    return _summary(triangular(np.asarray((root * size) @ basis.change())), total, basis)


def _equilibrated(gram: Floats) -> tuple[Floats, Floats]:
    size = np.sqrt(np.diag(gram))
    divisor = np.where(size > 0, size, 1)
    return gram / np.outer(divisor, divisor), size


def _summary(upper: Floats, total: Moments, basis: Basis) -> Summary:
    """Read off a factor of [1 X y]: its first row holds the means, and the rest is centred."""
    root_weight = upper[0, 0]
    means = exact_sum(basis.shifts, upper[0, 1:] / root_weight)
    factor = upper[1:, 1:] / abs(root_weight)
    reach = np.linalg.norm(upper[:, 1:] / root_weight, axis=0)
    size = np.maximum(np.hypot(means.high, np.linalg.norm(factor, axis=0)), reach)
    sparse_width = basis.constant if basis.shear is None else len(basis.shear)
    noise = size * np.where(basis.columns[1:] < sparse_width, SPARSE_NOISE, DENSE_NOISE)
    weight = float(root_weight**2)
    return Summary(
        total.rows, weight, total.log_weight, means.high, factor, noise, means.low, reach
    )
