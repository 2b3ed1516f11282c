"""A number or a date that enters a model as a smooth curve: quadratic B-splines."""

from functools import cached_property
from typing import ClassVar

import numpy as np

from gradserve.features.terms.dialects import Inner, SqlColumn
from gradserve.features.terms.quantity import Quantity
from gradserve.regression.design import Floats, Indices
from gradserve.schemas.export import CurveVariable, Factor, SplineFactor

_THREE = np.arange(3)[:, None]


class Curve(Quantity):
    """Between two knots three splines are not zero. Past the outer knots the curve is flat."""

    sparse: ClassVar[bool] = True

    knots: list[float]  # after any log

    @classmethod
    def of(cls, quantity: Quantity, sampled: Floats, knots: int) -> "Curve":
        """With at most this many knots, at quantiles of some of its values."""
        filled = sampled[~np.isnan(sampled)].clip(quantity.low, quantity.high)
        values, counts = np.unique(
            np.append(filled, [quantity.low, quantity.high]), return_counts=True
        )
        if len(values) > knots:
            # A value that many rows share must not use up the knots, and tails need a few more.
            ranks = np.cumsum(counts.clip(max=max(len(filled) // knots, 1)))
            even = np.linspace(0, 1, knots)
            shares = (even + np.sin(even * np.pi / 2) ** 2) / 2
            values = values[np.searchsorted(ranks, shares[:-1] * ranks[-1])]
        values = np.append(values, quantity.high)
        places = np.unique(np.log(values) if quantity.log else values)
        return cls(**quantity.model_dump(), knots=places.tolist())

    @property
    def shrunk(self) -> bool:
        return True

    def basis(self, power: int) -> list[str]:
        return [f"spline({self.name})[{index}]" for index in range(len(self.knots) + 1)]

    def values(self, numbers: Floats, power: int) -> tuple[Indices, Floats]:
        knots, gaps, falling, rising = self._pieces
        piece = knots[1:-1].searchsorted(numbers, side="right")
        along = np.minimum(np.maximum((numbers - knots[piece]) / gaps[piece], 0), 1)
        first, last = falling[piece] * (1 - along) ** 2, rising[piece] * along**2
        return (piece + _THREE).T, np.array([first, 1 - first - last, last]).T

    def roughness(self) -> list[Floats]:
        """Its bends, which a straight line has none of, and its steps, which a flat one lacks."""
        knots = self._pieces[0]
        gaps = np.diff([knots[0], *(knots[1:] + knots[:-1]) / 2, knots[-1]])  # between peaks
        gaps = gaps.clip(min=1e-12 * gaps.max())
        steps = np.diff(np.eye(len(knots) + 1), axis=0)
        # A change of slope counts by the knots' spacing there, so a long tail may bend as freely.
        spacing = 2 / (1 / gaps[1:] + 1 / gaps[:-1])
        return [np.diff(steps / gaps[:, None], axis=0) * spacing[:, None], steps]

    def factors(self, place: int, power: int) -> list[Factor]:
        return [SplineFactor(variable=place, spline=index) for index in range(len(self.knots) + 1)]

    def exported(self) -> CurveVariable:
        return CurveVariable(**self.model_dump())

    def sql(self, cell: SqlColumn, power: int, table: Floats, inner: Inner) -> str:
        value, knots = cell.value(), self.knots
        if self.log:
            value = f"LN({cell.dialect.null_unless_above(value, 0)})"
        cases = [f"WHEN {value} <= {knots[0]!r} THEN {inner(table[0])}"]
        for piece, (gap, falling, rising) in enumerate(zip(*self._pieces[1:], strict=True)):
            first, middle, last = table[piece : piece + 3]
            down, up = falling * (first - middle), rising * (last - middle)
            along = f"(({value} - ({knots[piece]!r})) / {float(gap)!r})"
            slope = f"{inner(-2 * down)} + {along} * {inner(down + up)}"
            parabola = f"{inner(middle + down)} + {along} * ({slope})"
            cases.append(f"WHEN {value} < {knots[piece + 1]!r} THEN {parabola}")
        cases.append(f"WHEN {value} >= {knots[-1]!r} THEN {inner(table[-1])}")
        places, weights = self.values(np.array([np.log(self.mean) if self.log else self.mean]), 1)
        average = inner(np.tensordot(weights[0], table[places[0]], 1))
        return cell.unless_blank("CASE " + "\n    ".join(cases) + " END", average)

    @cached_property
    def _pieces(self) -> tuple[Floats, Floats, Floats, Floats]:
        """The knots, the gaps, and in each gap the height of its first spline and of its last."""
        knots = np.array(self.knots)
        gaps = np.diff(knots)
        spans = np.append(0, gaps) + np.append(gaps, 0)
        return knots, gaps, gaps / spans[:-1], gaps / spans[1:]
