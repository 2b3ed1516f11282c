"""Arithmetic with about 32 digits: each number is the unrounded sum of two floats."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gradserve.regression.design import Floats, Indices

SPLITTER = 2**27 + 1  # Veltkamp's: it cuts a float into halves whose products are exact


@dataclass(frozen=True, slots=True)
class Doubled:
    high: Floats  # the nearest floats
    low: Floats  # and what they leave out

    @classmethod
    def of(cls, values: Floats) -> "Doubled":
        return cls(values, np.zeros_like(values))

    def __getitem__(self, index: Any) -> "Doubled":
        return Doubled(self.high[index], self.low[index])

    def __add__(self, other: "Doubled") -> "Doubled":
        total = exact_sum(self.high, other.high)
        return exact_sum(total.high, total.low + (self.low + other.low))

    def __sub__(self, other: "Doubled") -> "Doubled":
        return self + Doubled(-other.high, -other.low)

    def __mul__(self, other: "Doubled") -> "Doubled":
        """Dekker's product. Its `high` may be a float or two from the nearest."""
        (a, b), (c, d) = _halves(self.high), _halves(other.high)
        high = self.high * other.high
        lost = a * c - high + a * d + b * c + b * d
        return Doubled(high, lost + (self.high * other.low + self.low * other.high))

    def sum(self, axis: int) -> "Doubled":
        bound = abs(self.high).sum(axis=axis, keepdims=True)
        return self._added(lambda values: values.sum(axis=axis), bound)

    def sums_by(self, places: Indices, count: int) -> "Doubled":
        """For each of `count` places, the sum of the numbers that are in it."""

        def add(values: Floats) -> Floats:
            return np.bincount(places.ravel(), values.ravel(), count).astype(float)

        return self._added(add, add(abs(self.high))[places])

    def _added(self, add: Callable[[Floats], Floats], bound: Floats) -> "Doubled":
        """Rounded to the last digit of a bound on their sum, numbers add up with no error."""
        coarse = self.high + 4 * bound - 4 * bound
        return exact_sum(add(coarse), add(self.high - coarse + self.low))


def exact_sum(a: Floats, b: Floats) -> Doubled:
    """Knuth's two-sum."""
    high = a + b
    from_b = high - a
    return Doubled(high, (a - (high - from_b)) + (b - from_b))


def _halves(values: Floats) -> tuple[Floats, Floats]:
    stretched = values * SPLITTER
    upper = stretched - (stretched - values)
    return upper, values - upper
