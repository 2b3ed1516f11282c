"""Least squares in rational arithmetic, where nothing is rounded."""

from fractions import Fraction

import numpy as np


def rational(values):
    return np.vectorize(Fraction, otypes=[object])(np.asarray(values).astype(object))


def solved(matrix, right):
    """By elimination. The matrix is positive definite, so no pivot is zero."""
    work = np.column_stack([matrix, right])
    for place in range(len(work)):
        pivot = work[place] / work[place, place]
        work = work - np.outer(work[:, place], pivot)
        work[place] = pivot
    return work[:, -1]


def least_squares(columns, y, weights=None, intercept=True):
    """The intercept, which is 0 if there is none, and the slopes."""
    x = rational([np.ones(len(y))] * intercept + list(columns))
    weighted = x if weights is None else x * rational(weights)
    best = solved(weighted @ x.T, weighted @ rational(y))
    return np.array([0] * (not intercept) + list(best), dtype=float)
