"""Finding numbers that stand for a blank, such as -999."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import cast

import polars as pl

from gradserve.tables.values.cells import cell_label

# Customary enough to be believed in one column: nines, and the limits of machine integers.
_CUSTOMARY = re.compile(r"-?99+(?:\.9+)?|-?9+[78]|-999\.25|-?3276[78]|65535|-?214748364[78]")
# Believed only where columns share it. -100 is as low as a percentage goes.
_CHOSEN = re.compile(r"(?!-100$)-[1-9][0-9]+0|-?([1-8])\1\1+")
_FAR = 3  # times the range of the other values
_SCALE = 10  # 98 and 99 are ordinary numbers, except beside answers on a scale up to this


@dataclass(frozen=True)
class Ends:
    """The suspect values at both ends of a column, and the range of the others."""

    suspects: Counter[float] = field(default_factory=Counter)
    low: float = math.inf
    high: float = -math.inf

    def __add__(self, other: "Ends") -> "Ends":
        suspects = self.suspects + other.suspects
        return Ends(suspects, min(self.low, other.low), max(self.high, other.high))

    def beside(self, value: float) -> tuple[float, float]:
        """The range of the values that are not, like this one, possible sentinels."""
        others = [other for other in self.suspects if other != value and not _is_customary(other)]
        return min([self.low, *others]), max([self.high, *others])

    @property
    def lone(self) -> tuple[float, ...]:
        """The values that lack only a repeat to be sentinels."""
        once = (value for value, rows in self.suspects.items() if rows == 1)
        return tuple(v for v in once if _is_customary(v) and _stands_out(v, *self.beside(v)))


def ends_of(values: pl.Series, low: float, high: float) -> Ends:
    """Costs nothing unless the lowest or the highest value is suspect."""
    suspects = Counter[float]()
    ends = {end for end in (low, high) if _is_customary(end) or _CHOSEN.fullmatch(cell_label(end))}
    while ends:
        for end in ends:
            others = values != end
            suspects[end] = values.count() - int(others.sum())
            values = values.filter(others)
        if values.is_empty():
            return Ends(suspects)
        low, high = cast(tuple[float, float], (values.min(), values.max()))
        ends = set(filter(_is_customary, (low, high)))
    return Ends(suspects, low, high)


def find_sentinels(columns: Mapping[str, Ends]) -> dict[str, tuple[float, ...]]:
    """A value that stands out clearly somewhere is then a blank wherever it lies apart."""
    clear = Counter(
        value
        for ends in columns.values()
        for value, rows in ends.suspects.items()
        if rows > 1 and _stands_out(value, *ends.beside(value))
    )
    believed = sorted(value for value, times in clear.items() if times > 1 or _is_customary(value))
    found = {
        name: tuple(
            value
            for value in believed
            if value in ends.suspects and _lies_apart(value, *ends.beside(value))
        )
        for name, ends in columns.items()
    }
    return {name: values for name, values in found.items() if values}


def _stands_out(value: float, low: float, high: float) -> bool:
    if not low < high or value == -high:  # two values are a coding, and so are -100, 0 and 100
        return False
    gap = max(low - value, value - high)
    if value < 0 <= low:
        return _is_customary(value) or gap > (high - low) / 2
    if 0 < value < 100 and high > _SCALE:
        return False
    prices = value > 0 and all(cell_label(end).endswith("9") for end in (low, high))  # 9, 29, 99
    return gap > _FAR * (high - low) and not prices


def _lies_apart(value: float, low: float, high: float) -> bool:
    if value > 0:
        return _stands_out(value, low, high)
    return low >= 0 or low - value > high - low > 0


def _is_customary(value: float) -> bool:
    return _CUSTOMARY.fullmatch(cell_label(value)) is not None
