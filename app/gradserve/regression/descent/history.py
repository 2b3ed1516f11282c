"""A record of a descent, in memory that does not grow with its length."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from gradserve.regression.descent.loop import Step
from gradserve.regression.design import Floats

WHOLE = 10_000  # iterations that are kept one by one
PATH_NUMBERS = 250_000

Entry = TypeVar("Entry")


class Thinned(Generic[Entry]):
    """The early entries, where most happens; the rest ever more sparsely; and the last."""

    def __init__(self, capacity: int) -> None:
        self.capacity, self.early, self.stride = capacity, capacity // 10, 1
        self.kept: dict[int, Entry] = {}

    def add(self, iteration: int, entry: Entry) -> None:
        if self.stride > 1 and not self._wanted(iteration - 1):
            del self.kept[iteration - 1]
        self.kept[iteration] = entry
        if len(self.kept) > self.capacity:
            self.stride *= 2
            self.kept = {i: e for i, e in self.kept.items() if self._wanted(i) or i == iteration}

    def _wanted(self, iteration: int) -> bool:
        return iteration < self.early or iteration % self.stride == 0


@dataclass(frozen=True)
class Trajectory:
    figures: Floats  # rows of iteration, cost, gradient norm and step size
    path: Floats  # rows of iteration, intercept and slopes, in original units
    terms: list[str]


class Recorder:
    def __init__(
        self, original: Callable[[Floats], tuple[Floats, Floats]], terms: list[str]
    ) -> None:
        """`original` gives the intercepts and slopes for rows of positions."""
        self.original, self.terms, width = original, terms, len(terms) + 1
        self.figures = Thinned[tuple[float, ...]](WHOLE + 1)
        self.positions = Thinned[Floats](min(WHOLE + 1, PATH_NUMBERS // width))
        self.resumed = sys.maxsize  # from this iteration on, positions are in original units

    def __len__(self) -> int:
        """The iterations so far, with the start."""
        return next(reversed(self.figures.kept), -1) + 1

    def add(self, step: Step) -> None:
        self.figures.add(step.iteration, (step.iteration, step.cost, step.gradient_norm, step.size))
        self.positions.add(step.iteration, step.position)

    def resume(self, cost: float, steps: list[Step], path: Floats) -> None:
        """Add steps from the last position, at which the rows have shown the cost to be `cost`.

        A summary knows differences of cost better than their level, so the record moves to meet it.
        """
        last, believed, *_ = next(reversed(self.figures.kept.values()))
        self.figures.kept = {
            iteration: (iteration, max(old - believed + cost, 0), *rest)
            for iteration, (_, old, *rest) in self.figures.kept.items()
        }
        self.resumed = min(self.resumed, int(last) + 1)
        for step, coefficients in zip(steps, path, strict=True):
            self.add(step._replace(iteration=int(last) + step.iteration, position=coefficients))

    def trajectory(self) -> Trajectory:
        figures = np.array(list(self.figures.kept.values()))
        kept = self.positions.kept.copy()  # another thread may be adding to it
        iterations, positions = np.array(list(kept)), np.array(list(kept.values()))
        path = np.column_stack([iterations, *self.original(positions)])
        if (resumed := iterations >= self.resumed).any():
            path[resumed, 1:] = positions[resumed]
        return Trajectory(_finite(figures), _finite(path), self.terms)


def _finite(values: Floats) -> Floats:
    """A runaway descent saturates at the largest number, so that its record can be shown."""
    return np.nan_to_num(values, nan=sys.float_info.max)
