"""The cost and its gradient taken from the rows themselves, in doubled precision."""

from functools import reduce
from operator import add, mul

import numpy as np

from gradserve.regression.design import Observations
from gradserve.regression.sums.doubled import Doubled

CELLS = 8192  # in a run of rows, so that its many temporaries stay in the processor's cache

# For each dense term that is a product of others, those others; x³ is [x, x, x].
Products = dict[int, list[int]]


def residual_means(
    products: Products, coefficients: Doubled, weight: float, rows: Observations
) -> Doubled:
    """These rows' part in the weighted means of r, of r times each term, and of r².

    `coefficients` are the intercept and every term's slope, and `weight` is that of all rows.
    """
    design = rows.design
    size = max(CELLS // (design.dense.shape[1] + design.places.shape[1] + 1), 16)
    runs = (rows[start : start + size] for start in range(0, len(rows), size))
    nothing = Doubled.of(np.zeros(len(design.order) + 2))
    return reduce(add, (_means(products, coefficients, weight, run) for run in runs), nothing)


def _means(products: Products, coefficients: Doubled, weight: float, rows: Observations) -> Doubled:
    design, width = rows.design, rows.design.sparse_width
    dense = Doubled.of(np.vstack([np.ones(len(rows)), design.dense.T]))
    among = np.append(0, design.order[width:] + 1)  # where each of those has its coefficient
    for term, factors in products.items():
        place, *places = np.searchsorted(among, np.array([term, *factors]) + 1)
        product = reduce(mul, (dense[factor] for factor in places))
        dense.high[place], dense.low[place] = product.high, product.low

    residuals = Doubled.of(rows.target) - (dense * coefficients[among, None]).sum(axis=0)
    sparse, terms = Doubled.of(design.values.T), design.order[design.places.T] + 1
    if width:
        residuals -= (sparse * coefficients[terms]).sum(axis=0)
    # A power of two scales the weights without rounding them.
    fraction, exponent = np.frexp(weight)
    weighted = residuals * Doubled.of(np.ldexp(rows.each_weight, -exponent))

    sums = Doubled.of(np.zeros(len(design.order) + 2))
    of_dense = (dense * weighted).sum(axis=1)
    if width:
        sums = (sparse * weighted).sums_by(terms, len(sums.high))
    sums.high[among], sums.low[among] = of_dense.high, of_dense.low
    sums.high[-1] = weighted.high @ residuals.high
    return sums * Doubled.of(np.array([1 / fraction]))
