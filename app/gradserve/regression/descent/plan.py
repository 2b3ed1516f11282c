"""Turning `auto` into numbers: the spectrum gives the scaling, the rate and the iterations."""

import math
from dataclasses import dataclass

import numpy as np

from gradserve import limits
from gradserve.regression.descent.coordinates import Coordinates
from gradserve.regression.design import Floats
from gradserve.regression.optima.objective import Objective
from gradserve.schemas.training import DescentOptions, Optimizer

SLOW = 10  # past this condition number L/μ, plain descent needs hundreds of iterations
HOPELESS_ITERATIONS = 10_000  # enough to watch a descent that no limit would let converge
L1_ITERATIONS = 200_000  # zeros improve the conditioning by more than the spectrum can foretell
STIFF = 1e4  # past this L/μ, even momentum may need thousands of iterations
PATIENCE = 500  # iterations in which shrinkage finds most zeros; two a term, if that is more


@dataclass(frozen=True)
class Plan:
    coordinates: Coordinates
    optimizer: Optimizer
    learning_rate: float
    momentum: float
    max_iterations: int
    tolerance: float | None  # None: stop when only rounding is left
    patience: int | None = None  # after so many iterations, go on by whitened steps on faces

    @property
    def max_learning_rate(self) -> float:
        """The stability limit: 2/L with no momentum, falling to 4/3L as momentum nears 1."""
        _, greatest = self.coordinates.curvatures
        return 2 * (1 + self.momentum) / (1 + 2 * self.momentum) / greatest

    @property
    def diverges(self) -> bool:
        return self.learning_rate > self.max_learning_rate


def plan_descent(objective: Objective, options: DescentOptions) -> Plan:
    coordinates = _coordinates(objective, options)
    least, greatest = coordinates.curvatures
    optimizer = options.optimizer
    if optimizer == "auto":
        optimizer = "batch" if objective.is_smooth or greatest <= SLOW * least else "momentum"
    momentum = 0.0
    if optimizer == "momentum":
        root = math.sqrt(greatest / least)
        momentum = max(0.5, (root - 1) / (root + 1))
    rate = options.learning_rate
    if rate == "auto":
        rate = safe_rate(coordinates, momentum)
    limit = options.max_iterations or _enough_iterations(coordinates, rate, momentum)
    ours = options.optimizer == options.learning_rate == options.scaling == "auto"
    patience = None
    if ours and options.tolerance is None and is_stiff_lasso(coordinates):
        patience = max(PATIENCE, 2 * len(objective.terms))
    return Plan(coordinates, optimizer, rate, momentum, limit, options.tolerance, patience)


def is_stiff_lasso(coordinates: Coordinates) -> bool:
    least, greatest = coordinates.curvatures
    objective = coordinates.objective
    return bool(objective.penalty.l1) and objective.bounds is None and greatest > STIFF * least


def safe_rate(coordinates: Coordinates, momentum: float) -> float:
    """Three quarters of the quickest rate, 2/(L + μ); with momentum, Nesterov's 1/L."""
    least, greatest = coordinates.curvatures
    return 1 / greatest if momentum else 1.5 / (greatest + least)


def iterations_to_shrink(
    coordinates: Coordinates, rate: float, momentum: float, factor: float
) -> float:
    """How many iterations divide the error by `factor`; infinite if it does not shrink."""
    slowest = 0.0
    for curvature in coordinates.curvatures:
        # Along an eigenvector, e′ = c·((1 + m)·e − m·e_before): the larger root of that decides.
        c = 1 - rate * curvature
        half = c * (1 + momentum) / 2
        gap = half * half - c * momentum
        slowest = max(slowest, abs(half) + gap**0.5 if gap >= 0 else (c * momentum) ** 0.5)
    return math.log(factor) / -math.log(max(slowest, 0.1)) if slowest < 1 else math.inf


def random_start(objective: Objective, seed: int) -> tuple[float, Floats]:
    """Coefficients of the target's own scale, and the same ones whatever the scaling."""
    draws = np.random.default_rng(seed).normal(size=len(objective.terms) + 1)
    draws *= objective.spreads[-1]
    slopes = draws[1:] / objective.spreads[:-1]
    return float(draws[0] - objective.means[:-1] @ slopes), slopes


def _coordinates(objective: Objective, options: DescentOptions) -> Coordinates:
    if options.scaling != "auto":
        return Coordinates(objective, options.scaling)
    standardized = Coordinates(objective, "standardize")
    if options.learning_rate == "auto" and objective.is_smooth and _is_slow(standardized):
        return Coordinates(objective, "whiten")
    return standardized


def _is_slow(standardized: Coordinates) -> bool:
    objective = standardized.objective
    # With an intercept L ≥ 1, and a row of R⁻¹ or their sum bounds 1/μ: often no need for more.
    inverse = objective.inverse * objective.scales[:, None]
    if objective.intercept and inverse.size:
        along_all = (inverse.sum(axis=0) ** 2).mean()
        if max(along_all, (inverse**2).sum(axis=1).max()) > SLOW:
            return True
    least, greatest = standardized.curvatures
    return greatest > SLOW * least


def _enough_iterations(coordinates: Coordinates, rate: float, momentum: float) -> int:
    # A wide margin costs nothing, since a small step ends the descent first.
    generous = 100 + iterations_to_shrink(coordinates, rate, momentum, 1e40)
    if not coordinates.objective.is_smooth:
        return int(min(4 * generous, L1_ITERATIONS))
    if iterations_to_shrink(coordinates, rate, momentum, 1e7) > limits.ITERATIONS:
        return HOPELESS_ITERATIONS
    return int(min(generous, limits.ITERATIONS))
