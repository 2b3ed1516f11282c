"""From cells to the design matrix: the one place where an encoding is applied."""

from typing import Any

import numpy as np
import polars as pl

from gradserve.features.cells import Cells, cells_of, codes_in, numbers_in
from gradserve.features.encoding import Encoding, Layout
from gradserve.features.terms import Category
from gradserve.regression.design import Design, Floats, Indices, Observations
from gradserve.regression.sums.moments import Basis


def design_of(encoding: Encoding, cells: Cells) -> Design:
    """Blank numbers take the mean, and a negative code takes the average level."""
    layout = encoding.layout
    numbers, codes = filled_and_logged(layout, cells.numbers), cells.codes
    levels = _levels(encoding, codes) if encoding.pools else None
    offset = None if layout.offset is None else numbers[:, layout.offset]
    dense = numbers.T[layout.firsts].T
    for place, number in layout.derived.items():
        dense[:, place] = block_values(encoding, number, numbers, codes)[1][:, 0]
    if not layout.sparse:
        return Design(codes[:, :0], numbers[:, :0], dense, layout.order, offset, levels)
    places, values, start = [], [], 0
    for number in layout.sparse:
        own_places, own_values = block_values(encoding, number, numbers, codes)
        if own_places.shape != own_values.shape:
            own_places = np.broadcast_to(own_places, own_values.shape)
        places.append(own_places + start)
        values.append(own_values)
        start += encoding.widths[number]
    sparse = np.concatenate(places, axis=1), np.concatenate(values, axis=1)
    return Design(*sparse, dense, layout.order, offset, levels)


def filled_and_logged(layout: Layout, numbers: Floats) -> Floats:
    if np.count_nonzero(blank := np.isnan(numbers)):
        numbers = np.where(blank, layout.means, numbers)
    if layout.logged:
        numbers = numbers.copy(order="F")
        numbers[:, layout.logged] = np.log(numbers[:, layout.logged])
    return numbers


def observations(encoding: Encoding, piece: pl.DataFrame, weights: str | None) -> Observations:
    return Observations(
        design_of(encoding, cells_of(encoding, piece)),
        target_of(encoding, outcomes_in(encoding, piece)),
        None if weights is None else numbers_in(piece.get_column(weights)),
    )


def outcomes_in(encoding: Encoding, piece: pl.DataFrame) -> Floats:
    """The target's amounts, or the numbers of its classes. NaN for a blank or another label."""
    column, classes = encoding.target.column, encoding.outcome.classes
    cells = piece.get_column(column)
    if not classes or (classes == ["0", "1"] and cells.dtype == pl.Float64):
        amounts = numbers_in(cells)
        return np.where((amounts == 0) | (amounts == 1), amounts, np.nan) if classes else amounts
    codes = codes_in(piece, Category(column=column, levels=[*classes], shares=[]))
    return np.where(codes < 0, np.nan, codes)


def target_of(encoding: Encoding, outcomes: Floats) -> Floats:
    return np.log(outcomes) if encoding.target.log else outcomes


def outcomes_of(encoding: Encoding, targets: Floats) -> Floats:
    """Back in the target column's own units."""
    if encoding.target.log:
        return np.exp(targets)
    return targets.clip(min=0) if encoding.non_negative else targets


def first_basis(encoding: Encoding) -> Basis:
    """Centred on the row that has every column's mean."""
    layout = encoding.layout
    typical = Cells(layout.means[None], np.zeros((1, len(layout.categories)), dtype=np.intp))
    target = target_of(encoding, np.array([encoding.target.mean]))
    return Basis.around(design_of(encoding, typical), target[0])


def block_values(
    encoding: Encoding, number: int, numbers: Floats, codes: Indices
) -> tuple[Indices, Floats]:
    """For each row, which of a block's terms may not be zero, and their values."""
    block, parts = encoding.blocks[number], []
    for index in block.variables:
        variable = encoding.variables[index]
        cells: Any = (codes if variable.coded else numbers)[:, encoding.layout.slots[index]]
        places, values = variable.values(cells, block.power)
        if skipped := block.skipped(variable):
            places, values = np.maximum(places - skipped, 0), values * (places >= skipped)
        parts.append((places, values))
    places, values = parts[0]
    for (more, factors), size in zip(parts[1:], encoding.shapes[number][1:], strict=True):
        places = _flat(places[:, :, None] * size + more[:, None])
        values = _flat(values[:, :, None] * factors[:, None])
    return places, values


def _levels(encoding: Encoding, codes: Indices) -> Indices:
    own = codes[:, [encoding.layout.slots[index] for index in encoding.pools]]
    return np.where(own < 0, -1, own + [span.start for span in encoding.pool_spans])


def _flat(pairs: Any) -> Any:
    rows, left, right = pairs.shape
    return pairs.reshape(rows, left * right)
