"""How a model's features and predictions were spread in training. It is stored as JSON."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
import polars as pl

from gradserve.features.cells import BLANK, codes_in, numbers_in
from gradserve.features.encoding import Encoding
from gradserve.features.terms import Category
from gradserve.regression.design import Floats
from gradserve.schemas.base import Schema

BINS = 20


class Distribution(Schema):
    """Counts in bins. The outer two are for what training never had.

    A category is binned by its levels' codes, with unseen ones first. A `time` is expected to move.
    """

    kind: Literal["number", "category", "time"]
    edges: list[float]
    counts: list[float]
    blank: float | None = None  # their share of the rows
    mean: float | None = None
    likeness: list[float] = []  # within each kind of cluster


class Distributions(Schema):
    format: Literal[1] = 1
    rows: int
    features: dict[str, Distribution]
    prediction: Distribution | None = None
    # Rows of one group, or of one stretch of time, are alike, so they count as fewer.
    cluster_rows: list[float] = []
    by_time: bool = False  # then the last kind of cluster is a long stretch of it

    @property
    def times(self) -> list[str]:
        return [name for name, own in self.features.items() if own.kind == "time"]


def of_encoding(encoding: Encoding, rows: int) -> Distributions:
    """What is known with no sample: each category's shares, and each number's range."""
    spans = {quantity.column: quantity for quantity in encoding.layout.quantities}
    categories, features = _categories(encoding), {}
    for name, kind in encoding.types.items():
        if name in categories:
            features[name] = _of_category(categories[name], rows)
            continue
        span = spans.get(name)  # a date may enter by its parts alone
        low, high = (span.low, span.high) if span else (-1e300, 1e300)
        features[name] = Distribution(
            kind="time" if kind == "date" else "number",
            edges=[np.nextafter(low, -np.inf), high],
            counts=[0, rows, 0],
            mean=span.mean if span and kind != "date" else None,
        )
    return Distributions(rows=rows, features=features)


def feature_values(encoding: Encoding, piece: pl.DataFrame) -> Iterator[tuple[str, Floats]]:
    """Each feature as the numbers that are binned. NaN is a blank."""
    categories = _categories(encoding)
    for name in encoding.types:
        if category := categories.get(name):
            codes = codes_in(piece, category)
            yield name, np.where(codes == category.codes.get(None, BLANK), np.nan, codes)
        else:
            yield name, numbers_in(piece.get_column(name))


def counts_in(edges: list[float], values: Floats) -> Floats:
    """In each bin, which takes in its upper edge, and then the blanks."""
    ends = np.searchsorted(np.sort(values), [*edges, np.inf], side="right")
    return np.diff([0, *ends, len(values)]).astype(float)


def _categories(encoding: Encoding) -> dict[str, Category]:
    return {each.column: each for each in encoding.layout.categories if not each.part}


def _of_category(category: Category, rows: int) -> Distribution:
    """Many levels share bins in their own order: by size, luck would decide which are together."""
    counts = np.array(category.shares) * rows
    if None in category.codes:
        counts[category.codes[None]] = 0
    total, ends = counts.sum(), np.arange(len(counts))
    if len(counts) > BINS:
        cuts = np.searchsorted(counts.cumsum(), total * np.arange(1, BINS) / BINS)
        ends = np.unique([*cuts, ends[-1]])
    # As Good and Turing found, new levels come as often as training had a level only once.
    unseen = float((counts.round() == 1).sum())
    seen = np.diff([0, *counts.cumsum()[ends]]) * (1 - unseen / max(total, 1))
    edges = [-0.5, *(ends + 0.5)]
    return Distribution(
        kind="category", edges=edges, counts=[unseen, *seen, 0], blank=1 - total / rows
    )
