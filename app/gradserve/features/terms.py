"""From cells to the design matrix: the one place where an encoding is applied."""

import numpy as np
import polars as pl

from gradserve.features.cells import Cells, cells_of, numbers_in
from gradserve.features.encoding import Block, Category, Encoding
from gradserve.regression.design import Design, Floats, Indices, Observations
from gradserve.regression.moments import Basis


def design_of(encoding: Encoding, cells: Cells) -> Design:
    """Blank numbers take the mean, and a negative code takes the average level."""
    layout = encoding.layout
    numbers = cells.numbers
    if (blank := np.isnan(numbers)).any():
        numbers = np.where(blank, layout.means, numbers)
    if layout.logged:
        numbers = numbers.copy(order="F")
        numbers[:, layout.logged] = np.log(numbers[:, layout.logged])
    dense = numbers
    if not layout.plain:
        dense = np.array([_product(encoding, block, numbers) for block in layout.dense]).T
    if not layout.sparse:
        return Design(cells.codes[:, :0], numbers[:, :0], dense, layout.order)
    places, values, start = [], [], 0
    for block in layout.sparse:
        own_places, own_values = _indicators(encoding, block, numbers, cells.codes)
        places.append(own_places + start)
        values.append(own_values)
        start += encoding.width(block)
    return Design(np.hstack(places), np.hstack(values), dense, layout.order)


def observations(encoding: Encoding, piece: pl.DataFrame, weights: str | None) -> Observations:
    return Observations(
        design_of(encoding, cells_of(encoding, piece)),
        target_of(encoding, numbers_in(piece.get_column(encoding.target.column))),
        None if weights is None else numbers_in(piece.get_column(weights)),
    )


def target_of(encoding: Encoding, outcomes: Floats) -> Floats:
    return np.log(outcomes) if encoding.target.log else outcomes


def outcomes_of(encoding: Encoding, targets: Floats) -> Floats:
    """Back in the target column's own units."""
    return np.exp(targets) if encoding.target.log else targets


def first_basis(encoding: Encoding) -> Basis:
    """Centred on the row that has every column's mean."""
    layout = encoding.layout
    typical = Cells(layout.means[None], np.zeros((1, len(layout.categories)), dtype=np.intp))
    target = target_of(encoding, np.array([encoding.target.mean]))
    return Basis.around(design_of(encoding, typical), target[0])


def _product(encoding: Encoding, block: Block, numbers: Floats) -> Floats:
    """The product of a block's quantities."""
    product = np.ones(len(numbers))
    for index in block.variables:
        if not isinstance(encoding.variables[index], Category):
            product *= numbers[:, encoding.layout.slots[index]]
    return product**block.power if block.power > 1 else product


def _indicators(
    encoding: Encoding, block: Block, numbers: Floats, codes: Indices
) -> tuple[Indices, Floats]:
    """For each row, which of a block's terms are not zero, and their values."""
    rows = len(codes)
    places, values = np.zeros((rows, 1), dtype=np.intp), _product(encoding, block, numbers)[:, None]
    for index in block.variables:
        if isinstance(category := encoding.variables[index], Category):
            levels, amounts = _levels(category, codes[:, encoding.layout.slots[index], None])
            levels = levels - block.first_level
            width = len(category.levels) - block.first_level
            shape = (rows, places.shape[1] * levels.shape[1])
            places = (places[:, :, None] * width + levels.clip(min=0)[:, None]).reshape(shape)
            values = (values[:, :, None] * (amounts * (levels >= 0))[:, None]).reshape(shape)
    return places, values


def _levels(category: Category, codes: Indices) -> tuple[Indices, Floats]:
    """The levels that each row is in, and how much: wholly in one, or in all by their shares."""
    if codes.min(initial=0) >= 0:
        return codes, np.ones(codes.shape)
    every = np.arange(len(category.levels))
    amounts = np.where(codes < 0, category.shares, codes == every)
    return np.broadcast_to(every, amounts.shape), amounts
