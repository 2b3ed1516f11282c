"""Cross-validation from each fold's moments, with no further pass over the rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add

import numpy as np
from scipy.linalg import lu_factor, lu_solve

from gradserve.regression.design import Floats, Indices
from gradserve.regression.lasso import solve_lasso
from gradserve.regression.moments import Basis, Moments, Recipes, recipes
from gradserve.regression.objective import Objective, Penalty

# Where the other folds say nothing, as for a level that only one fold has, a pull this slight
# towards the mean decides: the row is predicted as the average level.
PULL = 1e-8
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

    def error(self, objective: Objective) -> float:
        """The mean squared error, on each fold, of least squares fitted to the others."""
        size = len(objective.terms)
        # A basis is refined when products of the raw terms are too ill-conditioned to solve with.
        whiten = self.basis.triangle is not None or not objective.intercept
        scaling = objective.inverse if whiten else 1 / objective.scales
        columns = recipes(self.basis, objective.terms, objective.means, scaling)
        total = self.total.gram_of(columns)
        free = slice(0 if objective.intercept else 1, size + 1)
        pull = PULL * total
        pull[0] = 0  # the level is free
        squares = 0.0
        for fold in self.moments:
            rest = total - fold.gram_of(columns)
            solver = lu_factor((rest + pull)[free, free], check_finite=False)
            fitted = np.zeros(size + 2)
            for _ in range(2):  # the second round takes back the pull wherever rows do speak
                fitted[free] += lu_solve(solver, rest[free, -1] - rest[free] @ fitted)
            squares += _squared_error(fold.gram(), columns, fitted)
        return squares / float(total[0, 0])

    def baseline_error(self, mean: float) -> float:
        """The same for predicting the other folds' mean. `mean` is y's, over all rows."""
        columns = recipes(self.basis, np.arange(0), np.array([mean]), np.ones(0))
        total, squares = self.total.gram_of(columns), 0.0
        for fold in self.moments:
            (weight, own), (_, own_squares) = fold.gram_of(columns)
            guess = (total[0, 1] - own) / (total[0, 0] - weight)
            squares += own_squares - 2 * guess * own + guess**2 * weight
        return max(float(squares / total[0, 0]), 0)

    def penalised_error(self, objective: Objective) -> float:
        return self._trials(objective)(objective.penalty).error

    def search(self, objective: Objective, l1_ratio: float) -> Iterator[Trial]:
        """Try ever weaker penalties, each fit starting from the last."""
        pulls = objective.factor[:, -1] @ objective.factor[:, :-1] / objective.scales
        # Above this an L1 penalty zeroes every slope. A ridge is measured against curvatures of 1.
        zeroing = (float(abs(pulls).max(initial=0)) or 1) / l1_ratio if l1_ratio else np.inf
        flattening = 1e3 / (1 - l1_ratio) if l1_ratio < 1 else np.inf
        strongest, weakest = min(zeroing, flattening), min(1e-4 * zeroing, 1e-8 * flattening)
        attempt = self._trials(objective)
        errors = []
        for strength in np.geomspace(strongest, weakest, PATH_LENGTH):
            yield (trial := attempt(Penalty(float(strength), l1_ratio)))
            errors.append(trial.error)
            if min(errors[-PATIENCE:]) > 1.01 * min(errors):
                return

    def _trials(self, objective: Objective) -> Callable[[Penalty], Trial]:
        columns = recipes(self.basis, objective.terms, objective.means, 1 / objective.scales)
        total = self.total.gram_of(columns)
        whole = _Refit(total, objective.intercept)
        refits = [
            _Refit(total - fold.gram_of(columns), objective.intercept) for fold in self.moments
        ]
        grams = [fold.gram() for fold in self.moments]

        def attempt(penalty: Penalty) -> Trial:
            squares = sum(
                _squared_error(gram, columns, refit(penalty))
                for gram, refit in zip(grams, refits, strict=True)
            )
            nonzero = int(np.count_nonzero(whole(penalty)[1:]))
            return Trial(penalty.strength, squares / float(total[0, 0]), nonzero)

        return attempt


class _Refit:
    """Penalised fits to some rows, standardised on those rows alone, each warm from the last."""

    def __init__(self, gram: Floats, intercept: bool) -> None:
        second, means = gram[1:, 1:] / gram[0, 0], gram[0, 1:] / gram[0, 0]
        squares = np.diag(second)[:-1]
        variances = squares - means[:-1] ** 2
        constant = variances <= 1e-12 * (1 + squares)
        self.means = means * intercept
        second = second - np.outer(self.means, self.means)
        idle = constant if intercept else squares <= 1e-12
        self.scales = np.sqrt(np.where(idle, np.inf, np.where(constant, squares, variances)))
        self.hessian = second[:-1, :-1] / np.outer(self.scales, self.scales)
        self.linear = second[:-1, -1] / self.scales
        self.slopes = np.zeros_like(self.linear)

    def __call__(self, penalty: Penalty) -> Floats:
        hessian = (
            self.hessian + penalty.l2 * np.eye(len(self.linear)) if penalty.l2 else self.hessian
        )
        self.slopes = solve_lasso(hessian, self.linear, penalty.l1, self.slopes)
        slopes = self.slopes / self.scales
        return np.concatenate([[self.means[-1] - self.means[:-1] @ slopes], slopes, [0]])


def _squared_error(gram: Floats, columns: Recipes, fitted: Floats) -> float:
    """Σw(y − ŷ)², taken in the pass's own basis, where even a near-perfect fit is resolved."""
    residual = columns @ np.append(-fitted[:-1], 1)
    return max(float(residual @ gram @ residual), 0)
