"""Steps that follow the gradient of a few rows at a time."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gradserve.regression.descent.newton import Regulariser
from gradserve.regression.design import Floats
from gradserve.regression.families import Family
from gradserve.schemas.training import Schedule

ADAM_MEMORIES = 0.9, 0.999  # of the gradient and of its square, as Kingma and Ba have them


class Minibatch(NamedTuple):
    z: Floats
    y: Floats
    weights: Floats  # with a mean of 1 over all rows
    offsets: Floats


@dataclass(frozen=True)
class Rates:
    first: float
    schedule: Schedule
    per_epoch: int  # steps
    total: int

    def at(self, step: int) -> float:
        if self.schedule == "inverse":
            return self.first / (1 + step / self.per_epoch)
        if self.schedule == "cosine":
            return self.first * (1 + math.cos(math.pi * step / self.total)) / 2
        return self.first


def stochastic_steps(
    batches: Iterable[Minibatch],
    family: Family,
    regulariser: Regulariser,
    position: Floats,
    rates: Rates,
    size: int,
    adam: bool,
    reference: bool,
) -> Iterator[tuple[Floats, Floats]]:
    """Each new position, with the gradient that led to it. A short batch counts for less."""
    mean = np.zeros_like(position)
    square = np.zeros_like(position)
    ridged = regulariser.quadratic.any()
    for step, (z, y, weights, offsets) in enumerate(batches):
        eta = z @ position
        if family.link != "softmax":
            scores = (family.derivatives(y, eta[:, 0] + offsets)[0] * weights)[:, None]
        else:
            eta = np.hstack([np.zeros((len(y), int(reference))), eta])
            scores = family.derivatives(y, eta)[0][:, int(reference) :] * weights[:, None]
        gradient = z.T @ scores / -size
        if ridged:
            gradient += regulariser.quadratic @ position * (len(y) / size)
        rate: Floats | float = rates.at(step)
        direction = gradient
        if adam:
            first, second = ADAM_MEMORIES
            mean += (1 - first) * (gradient - mean)
            square += (1 - second) * (gradient**2 - square)
            rate = rate / (np.sqrt(square / (1 - second ** (step + 1))) + 1e-8)
            direction = mean / (1 - first ** (step + 1))
        position = regulariser.nearest(position - rate * direction, rate * (len(y) / size))
        yield position, gradient
