"""What each row does to a fit, in coordinates where the cost's Hessian is I."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve_triangular

from gradserve.fitting.passes.summarising import Summarised
from gradserve.fitting.progress import Report
from gradserve.fitting.solvers.estimate import Estimate, Optimum
from gradserve.fitting.solvers.landscape import Frame, Landscape
from gradserve.regression.descent.newton import Sums, damped_factor
from gradserve.regression.design import Coefficients, Floats, Observations, triangular
from gradserve.regression.families import Family
from gradserve.regression.judging import sandwich
from gradserve.regression.judging.inference import Whitener
from gradserve.regression.optima.objective import Objective, Penalty
from gradserve.regression.sums.moments import Basis, Moments, centring


@dataclass(frozen=True)
class Influence:
    """For squared error, those are the summary's whitened coordinates."""

    family: Family
    coefficients: Coefficients
    objective: Objective
    basis: Basis
    whitener: Whitener
    weight: float  # of all rows
    sigma: float  # the square root of the dispersion

    def scores(self, rows: Observations) -> Floats:
        """With a column for each output."""
        scores = self.family.scores(rows.target, self.coefficients.linear(rows.design))
        return (rows.each_weight * scores)[:, None]

    def weights(self, rows: Observations) -> Floats:
        return rows.each_weight

    def leverage(self, rows: Observations) -> Floats:
        return self.weights(rows) * self.whitener.squared_lengths(rows.design) / self.weight

    def whitened(self, sums: Floats) -> Floats:
        """A row for each bin, from each output's sums of score · (1, x)."""
        return sandwich.whitened(sums[0], self.whitener)

    def filling(self, moments: Moments) -> Floats:
        objective = self.objective
        columns = centring(self.basis, objective.terms, objective.means, objective.inverse)
        return moments.gram_of(columns[:, :-1])

    def with_bias(self, root: Floats) -> Floats:
        """A sandwich knows only the rows' noise. This adds what shrinking may have cost."""
        rows = self.objective.shrinkage
        if rows is None or self.family.link == "softmax":
            return root
        bias = rows @ self.whitener.matrix[self.objective.terms] * self.sigma / self.weight**0.5
        return triangular(np.vstack([root.T, bias])).T

    def for_model(self, root: Floats | None) -> Floats | None:
        """A covariance's root in the summary's whitened coordinates. None is the classical one."""
        return root


@dataclass(frozen=True)
class _Reweighted(Influence):
    frame: Frame
    inverse: Floats  # of the Hessian's triangular factor, in the frame

    def scores(self, rows: Observations) -> Floats:
        scores = self.family.scores(rows.target, self.coefficients.linear(rows.design))
        return rows.each_weight[:, None] * self.frame.free(scores)

    def weights(self, rows: Observations) -> Floats:
        if self.frame.classes:  # whose curvature is no one number, so leverage goes by the terms
            return rows.each_weight
        eta = self.coefficients.linear(rows.design)
        return rows.each_weight * self.family.information(rows.target, eta)

    def whitened(self, sums: Floats) -> Floats:
        by_output = sandwich.whitened(sums, self.frame.mapping).transpose(1, 2, 0)
        return by_output.reshape(len(by_output), -1) @ self.inverse

    def filling(self, moments: Moments) -> Floats:
        return self.inverse.T @ moments.gram_of(self.frame.columns) @ self.inverse

    def for_model(self, root: Floats | None) -> Floats:
        objective, (size, outputs) = self.objective, self.frame.shape
        own = self.inverse * self.sigma / self.weight**0.5 if root is None else self.inverse @ root
        stretch = self.frame.mapping.matrix[objective.terms]
        level = self.frame.mapping.offset + objective.means[:-1] @ stretch
        change = np.vstack([level, objective.smooth_factor[:-1, :-1] @ stretch])
        return (change @ own.reshape(size, -1)).reshape(size * outputs, -1)


def influence_of(
    table: Summarised, estimate: Estimate, report: Report
) -> tuple[Influence, tuple[Objective, float] | None]:
    """With it comes, for another loss than squared error, the quadratic near its optimum."""
    assert estimate.metrics
    objective, optimum, summary = estimate.objective, estimate.optimum, table.summary
    whitener = Whitener.of(objective, len(estimate.coefficients.slopes))
    shared = estimate.coefficients, objective, table.basis
    if optimum is None:
        sigma = estimate.metrics.residual_std_error or 0
        return Influence(Family(), *shared, whitener, summary.weight, sigma), None
    frame, family, sums, dispersion = optimum.frame, optimum.family, optimum.sums, 1.0
    if family.has_dispersion:
        sums = Landscape(optimum.table, frame, report)(family, optimum.position, "expected")
        pearson, squares = sums.figures
        freedom = max(summary.rows - objective.parameters, 1)
        mean_curvature = (sums.hessian[0, 0] or np.diag(sums.hessian).mean()) / summary.weight
        robust = squares / summary.weight / mean_curvature * summary.rows / summary.weight
        dispersion = (robust * summary.weight if family.robust else pearson) / freedom
    ridge = np.kron(frame.regulariser(objective, optimum.prior).quadratic, np.eye(frame.shape[1]))
    upper = damped_factor(sums.hessian / sums.weight + ridge)
    inverse = solve_triangular(upper, np.eye(len(upper)))
    if not frame.classes:
        whitener = Whitener(frame.mapping.matrix @ inverse, frame.mapping.offset @ inverse)
    own = _Reweighted(
        family, *shared, whitener, summary.weight, math.sqrt(dispersion), frame, inverse
    )
    return own, None if frame.classes else _local(optimum, sums, objective)


def _local(optimum: Optimum, sums: Sums, objective: Objective) -> tuple[Objective, float]:
    """The cost's second-order model: an objective, and what its cost must be multiplied by."""
    frame, position = optimum.frame, optimum.position[:, 0]
    prior = frame.regulariser(replace(objective, penalty=Penalty()), optimum.prior).quadratic
    hessian = sums.hessian / sums.weight + prior
    curvature = float(hessian[0, 0]) or 1
    upper = damped_factor(hessian / curvature)
    gradient = optimum.sums.gradient[:, 0] / sums.weight + prior @ position
    pull = -solve_triangular(upper, gradient / curvature, trans="T")
    cost = optimum.sums.loss / sums.weight + position @ prior @ position / 2
    goal = upper @ position + pull
    rows = upper[:, 1:] @ np.linalg.inv(frame.mapping.matrix[objective.terms, 1:])
    factor = np.zeros_like(upper)
    factor[:-1] = np.column_stack([rows[1:], goal[1:]])
    factor[-1, -1] = math.sqrt(max(float(2 * cost / curvature - pull @ pull), 0))
    means = np.append(frame.objective.means[:-1] + rows[0], goal[0]) * objective.intercept
    penalty = Penalty(objective.penalty.strength / curvature, objective.penalty.l1_ratio)
    return Objective(
        objective.terms, objective.intercept, means, factor, objective.scales, penalty
    ), curvature
