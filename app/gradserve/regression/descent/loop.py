"""The descent loop, and the verdict on where it ended."""

import sys
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gradserve.regression.descent.coordinates import Coordinates, Quadratic
from gradserve.regression.descent.faces import face_steps
from gradserve.regression.descent.plan import Plan, is_stiff_lasso
from gradserve.regression.design import Floats
from gradserve.schemas.models import StopReason

CONVERGED = 1e-6  # the greatest distance to the optimum that counts as there
NO_STEP = 1e-17  # changes no digit of a number of size 1
ROUNDING = 1e-14  # a step this small that raises the cost is noise, not descent
RUNAWAY = 1e12  # a cost this many times the first has shown its divergence


class Step(NamedTuple):
    iteration: int
    position: Floats
    cost: float
    gradient_norm: float
    size: float


@dataclass(frozen=True)
class Solution:
    intercept: float
    slopes: Floats
    iterations: int
    stop_reason: StopReason
    distance: float
    mse: float | None = None  # if the rows were asked

    @property
    def converged(self) -> bool:
        return self.stop_reason != "diverged" and self.distance <= CONVERGED


def descend(plan: Plan, start: Floats, quadratic: Quadratic | None = None) -> Iterator[Step]:
    """The start and every step after it, until the plan says stop.

    The cost is the summary's, unless another `quadratic` of the same curvature is given.
    """
    quadratic = quadratic or Quadratic(plan.coordinates.goal, plan.coordinates.floor)
    if plan.patience is not None:
        yield from _ending_on_faces(plan, start, quadratic, plan.patience)
        return
    tolerance = NO_STEP if plan.tolerance is None else plan.tolerance
    steps, diverges = _steps(plan, start, quadratic), plan.diverges
    first = last = next(steps)
    yield first
    for step in steps:
        if plan.tolerance is None and step.size < ROUNDING and step.cost > last.cost:
            return
        if not step.cost < sys.float_info.max:
            yield Step(step.iteration, last.position, *[sys.float_info.max] * 3)
            return
        yield (last := step)
        if step.iteration == plan.max_iterations:
            return
        if step.cost > RUNAWAY * first.cost if diverges else tolerance and step.size <= tolerance:
            return


def _ending_on_faces(
    plan: Plan, start: Floats, quadratic: Quadratic, patience: int
) -> Iterator[Step]:
    """Steps of one rate while they may be enough, and then those of `face_steps`."""
    opening = replace(plan, patience=None, max_iterations=min(patience, plan.max_iterations))
    for last in descend(opening, start, quadratic):
        yield last
    coordinates, evaluate = plan.coordinates, _cost_and_gradient(plan.coordinates, quadratic)
    for position in _on_faces(coordinates, last.position):
        if last.iteration == plan.max_iterations:
            return
        size = coordinates.length(position - last.position)
        if size > ROUNDING or (np.sign(position) != np.sign(last.position)).any():
            cost, _, steepness = evaluate(position)
            yield (last := Step(last.iteration + 1, position, cost, steepness, size))


def _on_faces(standardized: Coordinates, position: Floats) -> Iterator[Floats]:
    """The level is independent of standardised slopes, so the first step settles it."""
    goal, l1 = standardized.goal, standardized.objective.penalty.l1
    for slopes in face_steps(standardized.matrix[1:, 1:], goal[1:], l1, position[1:]):
        yield np.append(goal[0], slopes)


def _steps(plan: Plan, position: Floats, quadratic: Quadratic) -> Iterator[Step]:
    """θ ← θ − α∇J without end, with Nesterov's momentum and the L1 shrinkage where they apply."""
    rate, momentum, length = plan.learning_rate, plan.momentum, plan.coordinates.length
    evaluate = _cost_and_gradient(plan.coordinates, quadratic)
    smooth, shrinkage = plan.coordinates.objective.is_smooth, rate * plan.coordinates.l1_weights
    low, high = plan.coordinates.box
    position = position.clip(low, high)
    size, before = 0.0, None
    for iteration in range(sys.maxsize):
        cost, gradient, steepness = evaluate(position)
        yield Step(iteration, position, cost, steepness, size)
        moved = plain = position - rate * gradient
        if momentum and before is not None:
            # ∇J is linear, so this equals a plain step from the point that momentum looks ahead to.
            moved = plain + momentum * (plain - before)
        before = plain
        if not smooth:
            moved, plain = (_shrink(own, shrinkage).clip(low, high) for own in (moved, plain))
            if (plain - position) @ (moved - position) <= 0:  # momentum has stopped helping
                moved = plain
        size, position = length(moved - position), moved


def _cost_and_gradient(
    coordinates: Coordinates, quadratic: Quadratic
) -> Callable[[Floats], tuple[float, Floats, float]]:
    """θ ↦ the cost, its smooth part's gradient, and the steepness of the whole."""
    matrix, (goal, floor) = coordinates.matrix, quadratic
    whitened = coordinates.scaling == "whiten"  # then A is I
    l1 = coordinates.l1_weights if coordinates.objective.penalty.l1 else None

    def evaluate(position: Floats) -> tuple[float, Floats, float]:
        errors = (position if whitened else matrix.dot(position)) - goal
        slope = gradient = errors if whitened else errors.dot(matrix)
        cost = floor + float(errors.dot(errors)) / 2
        if l1 is not None:
            cost += float(l1 @ abs(position))
            slope = np.where(position, gradient + l1 * np.sign(position), _shrink(gradient, l1))
        return cost, gradient, float(slope.dot(slope)) ** 0.5

    return evaluate


def _shrink(values: Floats, amounts: Floats) -> Floats:
    """Move each value towards zero, and no further."""
    return values - np.minimum(np.maximum(values, -amounts), amounts)


def judge(plan: Plan, last: Step) -> Solution:
    """Measure the end of a descent against the exact optimum."""
    coordinates, objective = plan.coordinates, plan.coordinates.objective
    intercept, slopes = coordinates.coefficients(last.position)
    size = 1.0  # slopes that cancel each other may be huge, and are known only relative to that
    if objective.bounds is not None:  # which rounding may have left
        slopes = slopes.clip(*objective.bounds)
    if coordinates.scaling == "whiten":
        best = coordinates.goal  # A is I; a trip through R⁻¹ and back would only add rounding
    elif coordinates.scaling == "standardize" and is_stiff_lasso(coordinates) and not plan.diverges:
        [best] = deque(_on_faces(coordinates, last.position), maxlen=1)
        size = max(coordinates.length(best), 1)
    else:
        optimum = objective.optimum(near=np.zeros_like(slopes) if plan.diverges else slopes)
        best = coordinates.position(objective.means[-1] - objective.means[:-1] @ optimum, optimum)
        if coordinates.scaling == "standardize":
            best[0] = objective.means[-1]  # large means would round it on its way to an intercept
    reason: StopReason = "small_step"
    if plan.diverges:
        reason = "diverged"
    elif last.iteration == plan.max_iterations and not 0 < last.size <= (plan.tolerance or 0):
        reason = "max_iterations"
    distance = coordinates.length(last.position - best) / size
    return Solution(float(intercept), slopes, last.iteration, reason, distance)
