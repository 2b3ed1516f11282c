"""Cross-validation from each fold's moments, with no further pass over the rows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add

import numpy as np
from scipy.linalg import lu_factor, lu_solve

from gradserve.regression.design import Floats, Indices
from gradserve.regression.lasso import solve_lasso
from gradserve.regression.moments import Basis, Moments, Transform, centring
from gradserve.regression.objective import Objective, Penalty

# Where the other folds say nothing, as for a level that only one fold has, a ridge this slight
# decides: the row is predicted as the average level.
RIDGE = 1e-8
PATH_LENGTH = 60
PATIENCE = 10  # a search ends this many strengths after its best one


def fold_of(row_numbers: Indices, folds: int, seed: int) -> Indices:
    """Deal each run of `folds` rows to all the folds, starting from a random one.

    So folds are even, and depend on nothing but the row's number and the seed.
    """
    runs = row_numbers // folds
    mixed = runs.astype(np.uint64) + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # SplitMix64's
        mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(multiplier)
    return (row_numbers + (mixed >> np.uint64(40)).astype(np.intp)) % folds


@dataclass(frozen=True)
class Trial:
    strength: float
    error: float  # mean squared, on held-out rows
    nonzero: int


@dataclass(frozen=True)
class Folds:
    moments: list[Moments]
    basis: Basis

    @cached_property
    def total(self) -> Moments:
        return reduce(add, self.moments)

    def suffice(self, parameters: int) -> bool:
        """Whether there is a row for each fold, and each leaves enough rows to fit."""
        left = self.total.rows - max(fold.rows for fold in self.moments)
        return self.total.rows >= len(self.moments) and left >= max(parameters, 1)

    def baseline_error(self, mean: float) -> float:
        """The same for predicting the other folds' mean. `mean` is y's, over all rows."""
        columns = centring(self.basis, np.arange(0), np.array([mean]), np.ones(0))
        total, squares = self.total.gram_of(columns), 0.0
        for fold in self.moments:
            (weight, own), (_, own_squares) = fold.gram_of(columns)
            guess = (total[0, 1] - own) / (total[0, 0] - weight)
            squares += own_squares - 2 * guess * own + guess**2 * weight
        return max(float(squares / total[0, 0]), 0)

    def error(self, objective: Objective) -> float:
        """The mean squared error, on each fold, of the objective's optimum for the others."""
        columns = self._columns(objective)
        refits = self._refits(columns, objective.intercept)  # made one at a time: each is large
        return self._error(columns, (refit(objective.penalty) for refit in refits))

    def search(self, objective: Objective, l1_ratio: float) -> Iterator[Trial]:
        """Try ever weaker penalties, each fit starting from the last."""
        gradient = objective.factor[:, -1] @ objective.factor[:, :-1] / objective.scales
        # Above this an L1 penalty zeroes every slope. A ridge is measured against curvatures of 1.
        zeroing = (float(abs(gradient).max(initial=0)) or 1) / l1_ratio if l1_ratio else np.inf
        flattening = 1e3 / (1 - l1_ratio) if l1_ratio < 1 else np.inf
        strongest, weakest = min(zeroing, flattening), min(1e-4 * zeroing, 1e-8 * flattening)
        columns, errors = self._columns(objective, penalised=True), []
        refits, total = (
            list(self._refits(columns, objective.intercept)),
            self.total.gram_of(columns),
        )
        whole = _Refit(total, total, objective.intercept)
        for strength in np.geomspace(strongest, weakest, PATH_LENGTH).tolist():
            penalty = Penalty(strength, l1_ratio)
            error = self._error(columns, (refit(penalty) for refit in refits))
            yield (trial := Trial(strength, error, int(np.count_nonzero(whole(penalty)[1:]))))
            errors.append(trial.error)
            if min(errors[-PATIENCE:]) > 1.01 * min(errors):
                return

    def _columns(self, objective: Objective, penalised: bool = False) -> Transform:
        # A basis is refined when products of the raw terms are too ill-conditioned to solve with.
        whiten = self.basis.triangle is not None or not objective.intercept
        apart = penalised or objective.penalty.strength or not whiten
        scaling = 1 / objective.scales if apart else objective.inverse
        return centring(self.basis, objective.terms, objective.means, scaling)

    def _refits(self, columns: Transform, intercept: bool) -> Iterator["_Refit"]:
        total = self.total.gram_of(columns)
        return (_Refit(total - fold.gram_of(columns), total, intercept) for fold in self.moments)

    def _error(self, columns: Transform, fits: Iterable[Floats]) -> float:
        """Taken in the pass's own basis, where even a near-perfect fit is resolved."""
        squares = 0.0
        for fold, fitted in zip(self.moments, fits, strict=True):
            residual = columns @ np.append(-fitted, 1)
            squares += max(float(residual @ fold.gram() @ residual), 0)
        return squares / float(self.total.gram_of(columns[:, :1])[0, 0])


class _Refit:
    """Fits to some rows, each from the last. A penalty is on slopes standardised on those rows."""

    def __init__(self, gram: Floats, total: Floats, intercept: bool) -> None:
        second, means = gram[1:, 1:] / gram[0, 0], gram[0, 1:] / gram[0, 0]
        squares = np.diag(second)[:-1]
        variances = squares - means[:-1] ** 2
        constant = variances <= 1e-12 * (1 + squares)
        self.scales = np.sqrt(np.where(constant, squares.clip(min=0) * (not intercept), variances))
        self.means = means * intercept
        second -= np.outer(self.means, self.means)
        self.ridge = RIDGE * total[1:-1, 1:-1] / total[0, 0]
        self.hessian, self.linear = second[:-1, :-1], second[:-1, -1]
        self.slopes = np.zeros_like(self.linear)

    def __call__(self, penalty: Penalty) -> Floats:
        """The level, then the slopes."""
        hessian = self.hessian + self.ridge
        hessian.flat[:: len(hessian) + 1] += penalty.l2 * self.scales**2
        solver = None if penalty.l1 else lu_factor(hessian, check_finite=False)
        # The ridge is about the last slopes, so a second round takes it back wherever rows speak.
        for _ in range(1 if self.slopes.any() else 2):
            linear, l1 = self.linear + self.ridge @ self.slopes, penalty.l1 * self.scales
            self.slopes = (
                lu_solve(solver, linear)
                if solver
                else solve_lasso(hessian, linear, l1, self.slopes)
            )
        return np.append(self.means[-1] - self.means[:-1] @ self.slopes, self.slopes)
