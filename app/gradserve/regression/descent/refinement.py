"""Going on from where the summary's rounding left descent, by the gradient of the rows.

The summary has the cost's curvature nearly right, but its minimum only as well as the columns'
conditioning allows. Given the true gradient at a point, descent runs on for the change from that
point, which is small, and so are its errors. Each such leg gains as many digits as the first had.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.linalg import solve_triangular

from gradserve.regression.descent.coordinates import Coordinates, Quadratic
from gradserve.regression.descent.history import Recorder
from gradserve.regression.descent.loop import Solution, descend
from gradserve.regression.descent.plan import Plan, iterations_to_shrink
from gradserve.regression.design import Floats
from gradserve.regression.optima.objective import Objective
from gradserve.regression.sums.doubled import Doubled
from gradserve.regression.sums.summary import Summary

INFLATED = 1e5  # past this variance inflation, a summary may keep under eleven digits
FAR = 1e9  # a mean this many spreads from zero leaves the intercept too few digits for the cost
CHEAP_CELLS = 100_000  # a pass over these takes milliseconds, so the last digits are worth it
CANCELLED = 100  # a coefficient this much smaller than the sums that made it has lost two digits

LEGS = 10
SETTLED = 1e-11  # a leg this short leaves less than its square, so no pass need check it
NOTHING_LEFT = 1e-21  # even in an intercept that is a millionth of the target
LEG_SHRINKS, LEG_ITERATIONS = 1e12, 10_000  # at most

# From the intercept and slopes, the means of r, of r times each fitted term, and of r².
Measure = Callable[[Doubled], Doubled]


def has_lost_digits(summary: Summary, objective: Objective, solution: Solution) -> bool:
    """Whether a pass over the rows would be worth its cost."""
    means, spreads, inverse = objective.means, objective.spreads, objective.inverse
    gains = np.linalg.norm(inverse, axis=1)  # how far an error in y moves each slope
    inflation = (gains * np.maximum(spreads[:-1], summary.reach[objective.terms])) ** 2
    if inflation.max(initial=0) > INFLATED or (abs(means[:-1]) * gains > FAR).any():
        return True
    if summary.rows * len(means) > CHEAP_CELLS:
        return False
    sizes = np.hypot(means, spreads)
    errors = (sizes[-1] + sizes[:-1] @ abs(solution.slopes)) * np.append(
        objective.intercept * np.linalg.norm(np.append(1, means[:-1] @ inverse)), gains
    )
    coefficients = np.append(solution.intercept, solution.slopes)
    return bool((errors * inflation.max(initial=1) > CANCELLED * abs(coefficients)).any())


def refine(
    plan: Plan,
    summary: Summary,
    measure: Measure,
    end: Floats,
    solution: Solution,
    recorder: Recorder,
    limit: int | None,
) -> Solution:
    """Check a descent's `end` against the rows, and go on for up to `limit` iterations in all."""
    coordinates, objective = plan.coordinates, plan.coordinates.objective
    means = Doubled(summary.means, summary.remainders)[objective.terms]
    means *= Doubled.of(np.array([float(objective.intercept)]))
    coefficients = _coefficients(coordinates, means, end[None])[0]
    # Slopes that cancel each other may be huge, and are then known only relative to their size.
    size, before = max(coordinates.length(end), 1), math.inf
    for leg in range(LEGS + 1):
        quadratic = _quadratic(objective, means, measure(coefficients))
        distance = coordinates.length(coordinates.minimum(quadratic.goal))
        if not math.isfinite(distance + quadratic.floor):
            break  # products of numbers near the largest float cannot be split
        mse = 2 * quadratic.floor + float(quadratic.goal @ quadratic.goal)
        solution = replace(solution, distance=distance / size, mse=mse)
        shrink = min(distance / NOTHING_LEFT, LEG_SHRINKS)
        if leg == LEGS or shrink <= 1 or distance > before / 2 or plan.tolerance is not None:
            break
        needed = iterations_to_shrink(coordinates, plan.learning_rate, plan.momentum, shrink)
        room = math.inf if limit is None else limit - solution.iterations
        if needed > LEG_ITERATIONS or not room:
            break
        onward = replace(plan, max_iterations=math.ceil(min(needed, room)), tolerance=0)
        first, *steps = descend(onward, np.zeros_like(end), quadratic)
        changes = _coefficients(coordinates, means, np.array([step.position for step in steps]))
        path = coefficients + changes
        recorder.resume(first.cost, steps, path.high)
        coefficients, before = path[-1], distance
        solution = replace(
            solution,
            intercept=float(coefficients.high[0]),
            slopes=coefficients.high[1:],
            mse=2 * steps[-1].cost,
            iterations=solution.iterations + len(steps),
            stop_reason="max_iterations" if room < needed else solution.stop_reason,
        )
        if distance < SETTLED:
            break
    return solution


def _quadratic(objective: Objective, means: Doubled, measured: Doubled) -> Quadratic:
    """The cost of a change, from the residuals that there are without it."""
    covariances = (measured[1:-1] - means * measured[:1]).high
    upper = objective.factor[:-1, :-1]
    explained = solve_triangular(upper, covariances, trans="T", check_finite=False)
    goal = np.append(measured.high[0] * objective.intercept, explained)
    return Quadratic(goal, max(float(measured.high[-1] - goal @ goal), 0) / 2)


def _coefficients(coordinates: Coordinates, means: Doubled, positions: Floats) -> Doubled:
    """A row of intercept and slopes for each θ, with an intercept that loses nothing to means."""
    slopes = coordinates.coefficients(positions)[1]
    intercepts = Doubled.of(positions[:, 0])
    if coordinates.scaling != "none":
        intercepts -= (Doubled.of(slopes) * means).sum(axis=1)
    return Doubled(
        np.column_stack([intercepts.high, slopes]), np.column_stack([intercepts.low, 0 * slopes])
    )
