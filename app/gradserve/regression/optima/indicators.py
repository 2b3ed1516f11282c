"""Least squares where nearly all terms are indicators, whose products are nearly all zero."""

from typing import Any

import numpy as np
from scipy.sparse import block_array, csr_array, tril
from scipy.sparse.linalg import splu

from gradserve.regression.design import Coefficients, Indices
from gradserve.regression.sums.moments import Basis, Moments

MANY = 300  # indicators, below which a dense solve is as quick
OTHERS = 0.05  # the share of terms outside the largest category, past which a factor fills in


def is_sparse(total: Moments, basis: Basis) -> bool:
    if total.sparse is None or basis.triangle is not None or len(total.mixed) < MANY:
        return False
    # A category's indicators are a run in which no two have a product.
    rows, columns = tril(total.sparse, -1).nonzero()
    starts = np.zeros(len(total.mixed), np.intp)
    np.maximum.at(starts, rows, columns + 1)
    longest = (np.arange(1, len(starts) + 1) - np.maximum.accumulate(starts)).max()
    return bool(longest >= (1 - OTHERS) * len(basis.columns))


def solve_sparse(
    own: Moments, total: Moments, basis: Basis, terms: Indices, ridge: float
) -> Coefficients:
    """The fit to `own` rows, with a ridge on how much the prediction varies over all rows.

    Centring would fill the matrix, so the level that it varies about is one more unknown.
    """
    places = basis.columns[np.concatenate([[0], terms + 1, [-1]])]
    products, whole = _mean_products(own, places), ridge * _mean_products(total, places)
    among, means = whole[1:-1, 1:-1], whole[1:-1, :1]
    system = block_array(
        [
            [products[:1, :1], products[:1, 1:-1], None],
            [products[1:-1, :1], products[1:-1, 1:-1] + among, means],
            [None, means.T, whole[:1, :1]],
        ],
        format="csc",
    )
    factor = splu(system, "COLAMD", diag_pivot_thresh=0, options={"SymmetricMode": True})
    linear = np.append(products[:-1, -1:].toarray(), 0)
    # A second round takes the ridge back wherever rows speak.
    first = factor.solve(linear)
    linear[1:-1] += among @ first[1:-1] + means @ first[-1:]
    solution = factor.solve(linear)
    level, slopes, shifts = solution[0], solution[1:-1], basis.shifts
    return Coefficients(level + shifts[-1] - shifts[terms] @ slopes, slopes)


def _mean_products(moments: Moments, places: Indices) -> csr_array[np.float64]:
    blocks: Any = [[moments.sparse, moments.mixed], [moments.mixed.T, moments.dense]]
    gram = block_array(blocks, format="csr")
    return csr_array(gram[places][:, places] / moments.dense[0, 0])
