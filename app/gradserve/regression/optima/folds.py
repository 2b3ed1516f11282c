"""Cross-validation from each fold's moments, with no further pass over the rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lu_factor, lu_solve

from gradserve.regression.design import Coefficients, Floats, Indices
from gradserve.regression.optima.bounded import solve_bounded
from gradserve.regression.optima.indicators import is_sparse, solve_sparse
from gradserve.regression.optima.lasso import solve_lasso
from gradserve.regression.optima.objective import Objective, Penalty, objective_of
from gradserve.regression.sums.moments import Basis, Moments, centring
from gradserve.regression.sums.summary import Summary

# Where the other folds say nothing, as for a level that only one fold has, a ridge this slight
# decides: the row is predicted as the average level.
RIDGE = 1e-8
PATH_LENGTH = 60
PATIENCE = 10  # a search ends this many strengths after its best one


def fold_of(row_numbers: Indices, folds: int, seed: int) -> Indices:
    """Deal each run of `folds` rows to all the folds, starting from a random one.

    So folds are even, and depend on nothing but the row's number and the seed.
    """
    first = scrambled(row_numbers // folds, seed) >> np.uint64(40)
    return (row_numbers + first.astype(np.intp)) % folds


def scrambled(numbers: Indices, seed: int) -> NDArray[np.uint64]:
    """Bits that look random, and differ for each number."""
    mixed = numbers.astype(np.uint64) + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # SplitMix64's
        mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(multiplier)
    return mixed


@dataclass(frozen=True)
class Trial:
    """One way of fitting, tried on every fold."""

    fits: list[Coefficients]
    errors: Floats  # each fold's part in the mean loss on held-out rows

    @property
    def error(self) -> float:
        return float(self.errors.sum())


def unflattered(trials: list[Trial]) -> Trial:
    """The trial of choosing among these: each fold is scored with the other folds' choice."""
    errors = np.array([trial.errors for trial in trials])
    folds = range(errors.shape[1])
    chosen = [int(np.delete(errors, fold, axis=1).sum(axis=1).argmin()) for fold in folds]
    return Trial([trials[chosen[fold]].fits[fold] for fold in folds], errors[chosen, folds])


Refit = Callable[[Penalty], Coefficients]


@dataclass(frozen=True)
class Folds:
    cells: list[Moments]
    basis: Basis
    pairs: list[tuple[list[int], int]]  # each fold's training cells, and its test cell
    apart: dict[int, Summary]  # by test cell, where the others' moments cannot resolve a term

    def trial(self, objective: Objective) -> Trial:
        plain = objective.intercept and objective.bounds is None and not objective.penalty.strength
        plain = plain and objective.shrinkage is None and not self.apart
        if plain and is_sparse(total := reduce(add, self.cells), self.basis):
            trained = (reduce(add, (self.cells[cell] for cell in own)) for own, _ in self.pairs)
            fits = [solve_sparse(own, total, self.basis, objective.terms, RIDGE) for own in trained]
            return self.scored(objective, fits)
        refits = self._refits(objective, bool(objective.penalty.strength))
        return self.scored(objective, [refit(objective.penalty) for refit in refits])

    def baseline(self, mean: float, centred: bool) -> tuple[float, float]:
        """The error of predicting the training cells' mean, and the held-out rows' own variance."""
        columns = centring(self.basis, np.arange(0), np.array([mean]), np.ones(0))
        weights, sums, squares = np.array(
            [c.gram_of(columns).ravel()[[0, 1, 3]] for c in self.cells]
        ).T
        tests = [test for _, test in self.pairs]
        guesses = np.array([sums[own].sum() / weights[own].sum() for own, _ in self.pairs])

        def error(guess: Floats | float) -> float:
            errors = squares[tests] - 2 * guess * sums[tests] + guess**2 * weights[tests]
            return max(float(errors.sum() / weights[tests].sum()), 0)

        return error(guesses), error(sums[tests].sum() / weights[tests].sum() if centred else -mean)

    def search(self, objective: Objective, l1_ratio: float) -> Iterator[tuple[float, Trial, int]]:
        """Try ever weaker penalties. With each come its trial and its count of slopes."""
        gradient = objective.factor[:, -1] @ objective.factor[:, :-1] / objective.scales
        # Above this an L1 penalty zeroes every slope. A ridge is measured against curvatures of 1.
        zeroing = (float(abs(gradient).max(initial=0)) or 1) / l1_ratio if l1_ratio else np.inf
        flattening = 1e3 / (1 - l1_ratio) if l1_ratio < 1 else np.inf
        strongest = min(zeroing, flattening)
        weakest = min(1e-4 * zeroing, 1e-8 * flattening)
        everything = replace(self, pairs=[(list(range(len(self.cells))), -1)])
        refits = list(self._refits(objective, True))
        [whole] = everything._refits(objective, True)
        errors = []
        for strength in np.geomspace(strongest, weakest, PATH_LENGTH).tolist():
            penalty = Penalty(strength, l1_ratio)
            trial = self.scored(objective, [refit(penalty) for refit in refits])
            yield strength, trial, int(np.count_nonzero(whole(penalty).slopes))
            errors.append(trial.error)
            if min(errors[-PATIENCE:]) > 1.01 * min(errors):
                return

    def _refits(self, objective: Objective, penalised: bool) -> Iterator[Refit]:
        """Made one at a time, since each is large."""
        # A basis is refined when products of the raw terms are too ill-conditioned to solve with.
        whiten = (
            not penalised
            and objective.bounds is None
            and (self.basis.triangle is not None or not objective.intercept)
        )
        scaling = objective.inverse if whiten else 1 / objective.scales
        columns = centring(self.basis, objective.terms, objective.means, scaling)
        total = reduce(add, self.cells).gram_of(columns)
        rows = np.empty((0, len(scaling))) if objective.shrinkage is None else objective.shrinkage
        rows = rows @ scaling if whiten else rows * scaling
        precision = total[0, 0] * rows.T @ rows

        bounds = None if objective.bounds is None else objective.bounds * objective.scales

        def unscaled(solve: _Solver, penalty: Penalty) -> Coefficients:
            level, scaled, _ = solve(penalty)
            slopes = scaling @ scaled if whiten else scaling * scaled
            return Coefficients(level + objective.means[-1] - objective.means[:-1] @ slopes, slopes)

        for training, test in self.pairs:
            if test in self.apart:
                yield partial(_from_summary, self.apart[test], objective)
            else:
                gram = reduce(add, (self.cells[cell] for cell in training)).gram_of(columns)
                yield partial(
                    unscaled, _Solver(gram, total, objective.intercept, bounds, precision)
                )

    def scored(self, objective: Objective, fits: list[Coefficients]) -> Trial:
        """Taken in the pass's own basis, where even a near-perfect fit is resolved."""
        means = objective.means
        columns = centring(self.basis, objective.terms, means, np.ones(len(objective.terms)))
        squares, weight = [], 0.0
        for (_, test), (intercept, slopes, _) in zip(self.pairs, fits, strict=True):
            level = intercept - (means[-1] - means[:-1] @ slopes)
            residual = columns @ np.concatenate([[-level], -slopes, [1]])
            squares.append(max(self.cells[test].sum_of_squares(residual), 0))
            weight += self.cells[test].sum_of_squares(columns @ np.eye(1, len(slopes) + 2)[0])
        return Trial(fits, np.array(squares) / weight)


def _from_summary(summary: Summary, whole: Objective, penalty: Penalty) -> Coefficients:
    own = replace(
        objective_of(summary, whole.intercept, bool(penalty.strength))[0], penalty=penalty
    )
    if whole.bounds is not None:
        every = np.tile([[-np.inf], [np.inf]], len(summary.means))
        every[:, whole.terms] = whole.bounds
        own = replace(own, bounds=every[:, own.terms])
    slopes = own.optimum(near=np.zeros(len(own.terms)))
    fitted = Coefficients(own.means[-1] - own.means[:-1] @ slopes, slopes)
    return Coefficients(
        fitted.intercept, fitted.among(own.terms, len(summary.means)).slopes[whole.terms]
    )


class _Solver:
    """Fits to some rows, each from the last. A penalty is on slopes standardised on those rows."""

    def __init__(
        self, gram: Floats, total: Floats, intercept: bool, bounds: Floats | None, precision: Floats
    ) -> None:
        self.bounds = bounds
        second, means = gram[1:, 1:] / gram[0, 0], gram[0, 1:] / gram[0, 0]
        squares = np.diag(second)[:-1]
        variances = squares - means[:-1] ** 2
        constant = variances <= 1e-12 * (1 + squares)
        self.scales = np.sqrt(np.where(constant, squares.clip(min=0) * (not intercept), variances))
        self.means = means * intercept
        second -= np.outer(self.means, self.means)
        middle = total[0, 1:-1] / total[0, 0]  # which is not 0 in a model with no intercept
        self.ridge = RIDGE * (total[1:-1, 1:-1] / total[0, 0] - np.outer(middle, middle))
        self.hessian, self.linear = second[:-1, :-1] + precision / gram[0, 0], second[:-1, -1]
        self.slopes = np.zeros_like(self.linear)

    def __call__(self, penalty: Penalty) -> Coefficients:
        hessian = self.hessian + self.ridge
        hessian.flat[:: len(hessian) + 1] += penalty.l2 * self.scales**2
        solver = (
            None
            if penalty.l1 or self.bounds is not None
            else lu_factor(hessian, check_finite=False)
        )
        # The ridge is about the last slopes, so a second round takes it back wherever rows speak.
        for _ in range(1 if self.slopes.any() else 2):
            linear, l1 = self.linear + self.ridge @ self.slopes, penalty.l1 * self.scales
            if solver:
                self.slopes = lu_solve(solver, linear)
            elif self.bounds is None:
                self.slopes = solve_lasso(hessian, linear, l1, self.slopes)
            else:
                self.slopes = solve_bounded(hessian, linear, l1, self.bounds, self.slopes)
        return Coefficients(self.means[-1] - self.means[:-1] @ self.slopes, self.slopes)
