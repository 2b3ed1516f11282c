"""The penalties that an encoding puts on its curves and its pooled levels."""

from functools import reduce

import numpy as np

from gradserve.features.encoding import Block, Encoding
from gradserve.regression.design import Floats, Indices
from gradserve.regression.optima.shrinkage import Prior


def priors_among(encoding: Encoding, terms: Indices) -> list[Prior]:
    """With their places among the terms that are fitted, which include all that are shrunk."""
    ends = np.cumsum(encoding.widths, dtype=int)
    return [
        prior_of(encoding, block, int(np.searchsorted(terms, end - width)))
        for block, width, end in zip(encoding.blocks, encoding.widths, ends, strict=True)
        if encoding.shrinks(block)
    ]


def prior_of(encoding: Encoding, block: Block, start: int) -> Prior:
    """Roughness along each curve. A block with every basis overlaps the terms before it, so there
    size itself is penalised too, which leaves to those terms whatever they can explain."""
    sizes = list(map(len, encoding.bases(block)))
    matrices: list[Floats] = []
    for axis, factor in enumerate(encoding.factors(block)):
        for rows in factor.roughness():
            own = rows[:, block.skipped(factor) :]
            each = [own.T @ own if a == axis else np.eye(size) for a, size in enumerate(sizes)]
            matrices.append(reduce(np.kron, each))  # type: ignore[arg-type]
    width, smooths = int(np.prod(sizes)), bool(matrices)
    if not block.first_level:
        matrices.append(np.eye(width))
    return Prior(start + np.arange(width), np.array(matrices), smooths)
