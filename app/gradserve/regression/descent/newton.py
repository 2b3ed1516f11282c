"""Descent on any convex loss: a pass gives its local quadratic, and the usual loop descends that.

A position θ has a row for the level and for each term, and a column for each output.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from gradserve.regression.descent.loop import CONVERGED, descend
from gradserve.regression.descent.plan import plan_descent
from gradserve.regression.design import Floats
from gradserve.regression.families import Family
from gradserve.regression.optima.objective import Objective, Penalty
from gradserve.schemas.training import DescentOptions

ROUNDS = 500  # Newton needs about ten; narrowing a quantile's corner, about ten times that
HALVINGS = 50
DAMPING = 1e-12  # of the Hessian's diagonal: above its rounding, and it does not move the optimum


@dataclass(frozen=True)
class Sums:
    """What a pass gives at one position. The sums of two sets of rows add up to those of both."""

    weight: float
    loss: float
    gradient: Floats
    hessian: Floats  # over the flattened position
    figures: Floats  # the family's own

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(*(value + vars(other)[name] for name, value in vars(self).items()))


@dataclass(frozen=True)
class Regulariser:
    """A penalty and bounds, in the position's coordinates. The level has neither."""

    rows: Floats  # S, for the penalty ‖Sθ‖²/2 in each column
    l1: Floats  # a column of weights on |θ|
    bounds: Floats | None = None  # rows of low and high, for the slopes

    @cached_property
    def quadratic(self) -> Floats:
        return self.rows.T @ self.rows

    def gradient(self, position: Floats) -> Floats:
        """Of the smooth part. Going through SᵀS would lose digits to a stiff curve."""
        return self.rows.T @ (self.rows @ position)

    def cost(self, position: Floats) -> float:
        smooth = ((self.rows @ position) ** 2).sum() / 2
        return float(smooth + (self.l1 * abs(position)).sum())

    def nearest(self, position: Floats, rate: Floats | float = 0) -> Floats:
        """The proximal step: each slope shrinks by rate·l1, and stays within its bounds."""
        if not self.l1.any() and self.bounds is None:
            return position
        moved: Floats = position - position.clip(-self.l1 * rate, self.l1 * rate)
        if self.bounds is not None:
            moved[1:] = moved[1:].clip(*self.bounds[:, :, None])
        return moved


Evaluate = Callable[[Family, Floats], Sums]


class Iterate(NamedTuple):
    position: Floats
    family: Family
    sums: Sums
    cost: float  # the true one, with the penalty
    gradient_norm: float
    step: Floats  # to the local quadratic's minimum
    distance: float  # a bound on the way to the optimum


def newton(
    evaluate: Evaluate,
    family: Family,
    regulariser: Regulariser,
    position: Floats,
    unit: float,
    *,
    by_descent: bool = False,
    sums: Sums | None = None,
    gauge: Floats | float = 1,
) -> Iterator[Iterate]:
    """Every position on the way, until the caller has seen enough or no step lowers the cost.

    A step is measured after multiplying it by `gauge`.
    """
    sums, before = sums or evaluate(family, position), math.inf
    for _ in range(ROUNDS):
        cost, figures = sums.loss / sums.weight, sums.figures / sums.weight
        gradient = sums.gradient / sums.weight + regulariser.gradient(position)
        local = _Quadratic(sums.hessian / sums.weight, gradient, regulariser, position)
        step, penalty = local.minimum() - position, regulariser.cost(position)
        l1_rise = (regulariser.l1 * (abs(position + step) - abs(position))).sum()
        length = float(np.linalg.norm(gauge * step))
        gain = -float(np.vdot(gradient, step) + l1_rise)
        steepness = float(np.linalg.norm(position - regulariser.nearest(position - gradient, 1)))
        distance = family.distance(length, gain, figures, unit)
        true_cost = family.true_cost(cost, figures) + penalty
        yield Iterate(position, family, sums, true_cost, steepness, step, distance)
        if before / 2 < distance <= CONVERGED / 10 and not family.robust:
            return  # only rounding is left
        before = distance
        if (adapted := family.adapted(length, gain, figures)) is not family:
            sums = evaluate(family := adapted, position)
            continue
        goal = local.descended() if by_descent else position + step
        for halving in range(HALVINGS):
            sums = evaluate(family, goal)
            rise = sums.loss / sums.weight + regulariser.cost(goal) - (cost + penalty)
            if abs(rise) <= 1e-14 * (cost + penalty):  # lost in rounding, but the slopes still tell
                there = sums.gradient / sums.weight + regulariser.gradient(goal)
                rise = np.vdot(gradient + there, goal - position) / 2
                rise += (regulariser.l1 * (abs(goal) - abs(position))).sum()
            if rise <= -gain / 20 / 2**halving:  # a step that gains less may be going in circles
                break
            goal = (position + goal) / 2
            if np.linalg.norm(gauge * (goal - position)) < 1e-15 * unit:
                return
        else:
            return
        if (goal == position).all():
            return
        position = goal


class _Quadratic:
    """The cost's second-order model, as least squares over the slopes. The levels follow them."""

    def __init__(
        self, hessian: Floats, gradient: Floats, regulariser: Regulariser, position: Floats
    ) -> None:
        self.position, outputs = position, position.shape[1]
        hessian = hessian + np.kron(regulariser.quadratic, np.eye(outputs))
        self.upper = upper = damped_factor(hessian, 1e3 * DAMPING if outputs > 1 else DAMPING)
        self.pull = -solve_triangular(upper, gradient.ravel(), trans="T", check_finite=False)
        slopes, block = position[1:].ravel(), upper[outputs:, outputs:]
        factor = np.zeros((len(slopes) + 1, len(slopes) + 1))
        factor[:-1, :-1], factor[:-1, -1] = block, block @ slopes + self.pull[outputs:]
        bounds = None if regulariser.bounds is None else regulariser.bounds.repeat(outputs, axis=1)
        terms = np.arange(len(slopes))
        means = np.zeros(len(factor))
        scales = np.ones(len(slopes))
        l1 = Penalty(
            float(regulariser.l1.max()), 1
        )  # one weight, since the slopes are standardised
        self.objective = Objective(terms, False, means, factor, scales, l1, bounds)

    def minimum(self) -> Floats:
        return self._with_levels(self.objective.optimum(near=self.position[1:].ravel()))

    def descended(self) -> Floats:
        if not len(self.objective.terms):
            return self.minimum()
        plan = plan_descent(self.objective, DescentOptions())
        *_, last = descend(plan, plan.coordinates.position(0, self.position[1:].ravel()))
        return self._with_levels(plan.coordinates.coefficients(last.position)[1])

    def _with_levels(self, slopes: Floats) -> Floats:
        outputs, upper = self.position.shape[1], self.upper
        rest = self.pull[:outputs] - upper[:outputs, outputs:] @ (
            slopes - self.position[1:].ravel()
        )
        levels = self.position[0] + np.linalg.solve(upper[:outputs, :outputs], rest)
        return np.vstack([levels, slopes.reshape(-1, outputs)])


def damped_factor(hessian: Floats, damping: float = DAMPING) -> Floats:
    """R with RᵀR just above the Hessian. A direction in which nothing varies gets a curvature."""
    diagonal = np.diag(hessian)
    lift = np.where(diagonal > 0, diagonal + 1e-6 * diagonal.max(), 1 / damping)
    try:
        return cholesky(hessian + np.diag(damping * lift), check_finite=False)
    except np.linalg.LinAlgError:
        if damping > 1:
            raise
        return damped_factor(hessian, 100 * damping)
