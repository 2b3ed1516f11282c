"""The coordinates θ that descent runs in. Scaling changes these and nothing else."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from gradserve.regression.design import Floats
from gradserve.regression.optima.objective import Objective

Scaling = Literal["none", "standardize", "whiten"]


class Quadratic(NamedTuple):
    """The smooth cost, floor + ‖Aθ − goal‖²/2."""

    goal: Floats
    floor: float


@dataclass(frozen=True)
class Coordinates:
    """θ = (level, T·β), where T is I, the diagonal of scales, or R.

    The level is the intercept if unscaled, and else the prediction at the means. It stays 0 in a
    model with no intercept. In any of them the smooth cost is floor + ‖Aθ − goal‖²/2.
    """

    objective: Objective
    scaling: Scaling

    def position(self, intercept: float, slopes: Floats) -> Floats:
        """θ for coefficients in original units."""
        level = intercept if self.objective.intercept else 0
        if self.scaling != "none":
            level += float(self.objective.means[:-1] @ slopes)
        scaled = self._upper @ slopes if self.scaling == "whiten" else slopes * self._scales
        return np.append(level, scaled)

    def coefficients(self, position: Floats) -> tuple[Floats, Floats]:
        """The intercept and slopes in original units, for one θ or for a row of each of many."""
        level, scaled = position[..., 0], position[..., 1:]
        if self.scaling == "whiten":
            slopes = solve_triangular(self._upper, scaled.T, check_finite=False).T
        else:
            slopes = scaled / self._scales
        if self.scaling != "none":
            level = level - slopes @ self.objective.means[:-1]
        return level, slopes

    @cached_property
    def matrix(self) -> Floats:
        """A."""
        matrix = np.eye(len(self._upper) + 1)
        matrix[0, 0] = self.objective.intercept
        if self.scaling != "whiten":
            matrix[1:, 1:] = self._upper / self._scales
        if self.scaling == "none":
            matrix[0, 1:] = self.objective.means[:-1]
        return matrix

    @property
    def goal(self) -> Floats:
        return np.append(self.objective.means[-1], self.objective.smooth_factor[:-1, -1])

    @property
    def floor(self) -> float:
        return float(self.objective.smooth_factor[-1, -1] ** 2 / 2)

    def minimum(self, goal: Floats) -> Floats:
        """The θ at which Aθ = goal."""
        if self.scaling == "whiten":
            return goal
        scaled = solve_triangular(self.matrix[1:, 1:], goal[1:], check_finite=False)
        return np.append(goal[0] - self.matrix[0, 1:] @ scaled, scaled)

    @property
    def l1_weights(self) -> Floats:
        """The L1 penalty is these times |θ|."""
        objective = self.objective
        return np.append(0, objective.penalty.l1 * objective.scales / self._scales)

    @property
    def box(self) -> Floats:
        """Rows of θ's lowest and highest values."""
        box = np.tile([[-np.inf], [np.inf]], len(self._scales) + 1)
        if self.objective.bounds is not None:
            box[:, 1:] = self.objective.bounds * self._scales
        return box

    @cached_property
    def curvatures(self) -> tuple[float, float]:
        """μ and L: the least and the greatest eigenvalue of the Hessian AᵀA."""
        moving = self.matrix if self.objective.intercept else self.matrix[1:, 1:]
        if self.scaling == "whiten" or not moving.size:
            return 1, 1
        values = np.linalg.eigvalsh(moving.T @ moving)
        return float(max(values[0], 1e-16 * values[-1])), float(values[-1])

    def length(self, change: Floats) -> float:
        """The size of a change of θ, on a scale that no choice of units can alter."""
        measured = self._gauge.dot(change)
        return float(measured.dot(measured)) ** 0.5  # type: ignore[no-any-return]

    @cached_property
    def _gauge(self) -> Floats:
        """Standardised slopes count against y's spread, and the level against y's size."""
        *spreads, spread = self.objective.spreads
        size = max(spread, abs(self.objective.means[-1])) or 1
        gauge = np.zeros(self.matrix.shape)
        gauge[0] = self.matrix[0] / size
        to_slopes = (
            self.objective.inverse if self.scaling == "whiten" else np.diag(1 / self._scales)
        )
        gauge[1:, 1:] = to_slopes * (np.array(spreads)[:, None] / (spread or size))
        return gauge

    @property
    def _upper(self) -> Floats:
        return self.objective.smooth_factor[:-1, :-1]

    @property
    def _scales(self) -> Floats:
        scales = self.objective.scales
        return scales if self.scaling == "standardize" else np.ones_like(scales)
