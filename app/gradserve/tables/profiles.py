"""What is known of a column without its rows. Profiles of pieces merge into the table's."""

import heapq
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, cast

import numpy as np
import polars as pl

from gradserve import limits
from gradserve.schemas.datasets import Column, ColumnType, Level

MICROSECONDS_A_DAY = 86_400_000_000
_SHOWN_LEVELS = 10
_SKETCH_SIZE = 1024  # the estimate's relative error is about 1/√size: 3%
_HASH_BITS = 53  # what a JSON number holds exactly


@dataclass(frozen=True)
class Profile:
    """One column. Dates are measured in days since 1970."""

    name: str
    type: ColumnType
    rows: int
    missing: int
    low: float | None = None
    high: float | None = None
    mean: float | None = None
    levels: dict[str, int] | None = None  # rows by level, for up to limits.TERMS levels
    sketch: list[int] | None = None  # past that, the smallest hashes of the levels
    unnamed: bool = False
    is_sequence: bool = False  # whole numbers that rise with every row, as a row index does
    problem: str | None = None
    is_binary: bool = False  # known to hold nothing but 0, 1 and blanks

    @property
    def distinct(self) -> int:
        """A category's levels: exact while `levels` holds them, and an estimate beyond."""
        if self.sketch is None:
            return len(self.levels or ())
        # n hashes spread evenly over their range, so the k-th smallest lies near k/n of it.
        estimate = round((len(self.sketch) - 1) * 2.0**_HASH_BITS / self.sketch[-1])
        return min(max(estimate, limits.TERMS + 1), self.rows - self.missing)

    def describe(self) -> Column:
        column = Column(name=self.name, type=self.type, missing=self.missing, problem=self.problem)
        if self.type == "number":
            return column.model_copy(update={"min": self.low, "max": self.high, "mean": self.mean})
        if self.type == "date":
            return column.model_copy(
                update={"min": _shortest_iso(self.low), "max": _shortest_iso(self.high)}
            )
        shown = None
        if self.levels is not None:
            commonest = heapq.nsmallest(
                _SHOWN_LEVELS, self.levels.items(), key=lambda level: (-level[1], level[0])
            )
            shown = [Level(value=value, rows=rows) for value, rows in commonest]
        return column.model_copy(update={"distinct": self.distinct, "levels": shown})


def profile(piece: pl.DataFrame) -> list[Profile]:
    return [
        _of_category(values) if values.dtype == pl.String else _of_quantity(values)
        for values in piece.get_columns()
    ]


def merge_profiles(a: list[Profile], b: list[Profile]) -> list[Profile]:
    """The profiles of `a`'s rows followed by `b`'s."""
    return [_merge(first, second) for first, second in zip(a, b, strict=True)]


def _of_category(values: pl.Series) -> Profile:
    levels, rows = values.rename("").drop_nulls().value_counts().get_columns()
    known = Profile(values.name, "category", len(values), values.null_count())
    if len(levels) > limits.TERMS:
        return replace(known, sketch=_sketch(levels))
    return replace(known, levels=dict(zip(levels.to_list(), rows.to_list(), strict=True)))


def _of_quantity(values: pl.Series) -> Profile:
    name, rows, missing = values.name, len(values), values.null_count()
    type: ColumnType = "date" if values.dtype.is_temporal() else "number"
    if missing == rows:
        return Profile(name, type, rows, missing)
    if type == "date":
        values = values.to_physical() / MICROSECONDS_A_DAY
    low, high, mean = cast(tuple[float, float, float], (values.min(), values.max(), values.mean()))
    if not math.isfinite(mean):
        mean = float((values / (rows - missing)).sum())
    rising = type == "number" and not missing and values[0] == low and _is_sequence(values)
    mean = _clamp(mean, low, high)
    binary = low in (0, 1) and high in (0, 1) and _is_binary(values.rename(""))
    return Profile(name, type, rows, missing, low, high, mean, is_sequence=rising, is_binary=binary)


def _is_binary(values: pl.Series) -> bool:
    return bool(((values == 0) | (values == 1)).all())


def _is_sequence(values: pl.Series) -> bool:
    array = values.to_numpy()
    return bool((array[1:] > array[:-1]).all() and (array == np.floor(array)).all())


def _merge(a: Profile, b: Profile) -> Profile:
    if not a.rows or not b.rows:
        return b if b.rows else a
    low, high, mean = _merge_figures(a, b)
    levels, sketch = _merge_levels(a, b)
    rising = a.is_sequence and b.is_sequence and cast(float, a.high) < cast(float, b.low)
    return Profile(
        a.name,
        a.type,
        a.rows + b.rows,
        a.missing + b.missing,
        low,
        high,
        mean,
        levels,
        sketch,
        a.unnamed,
        rising,
        a.problem or b.problem,
        a.is_binary and b.is_binary,
    )


def _merge_figures(a: Profile, b: Profile) -> tuple[float | None, float | None, float | None]:
    if a.low is None or a.high is None or a.mean is None:
        return b.low, b.high, b.mean
    if b.low is None or b.high is None or b.mean is None:
        return a.low, a.high, a.mean
    low, high = min(a.low, b.low), max(a.high, b.high)
    share = (b.rows - b.missing) / (a.rows - a.missing + b.rows - b.missing)
    return low, high, _clamp((1 - share) * a.mean + share * b.mean, low, high)


def _merge_levels(a: Profile, b: Profile) -> tuple[dict[str, int] | None, list[int] | None]:
    if a.type != "category":
        return None, None
    if a.levels is not None and b.levels is not None:
        levels = Counter(a.levels)
        levels.update(b.levels)
        return (dict(levels), None) if len(levels) <= limits.TERMS else (None, _sketch(levels))
    hashes = {value for part in (a, b) for value in part.sketch or _sketch(part.levels or ())}
    return None, sorted(hashes)[:_SKETCH_SIZE]


def _sketch(levels: Iterable[str]) -> list[int]:
    text = levels if isinstance(levels, pl.Series) else pl.Series(list(levels), dtype=pl.String)
    return sorted(value >> (64 - _HASH_BITS) for value in text.hash().bottom_k(_SKETCH_SIZE))


def _clamp(mean: float, low: float, high: float) -> float:
    """Rounding must not move a constant's mean off its value, or a huge one to infinity."""
    return min(max(mean, low), high)


def iso(days: float, unit: Literal["D", "s", "ms"] = "ms") -> str:
    """Days since 1970 as a day, or as a moment to the nearest second or millisecond."""
    count = days // 1 if unit == "D" else round(days * 86_400 * (1000 if unit == "ms" else 1))
    return str(np.datetime64(int(count), unit))


def _shortest_iso(days: float | None) -> str | None:
    return None if days is None else iso(days).removesuffix(".000").removesuffix("T00:00:00")
