"""Robust covariances, from each row's score: its weight times its residual.

All are in whitened coordinates z, where the bread is I. Each gives a matrix whose product with its
own transpose is the covariance.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from gradserve.regression.design import Design, Floats, Indices, triangular
from gradserve.regression.judging.diagnostics import autocorrelation, wanders
from gradserve.regression.judging.inference import Whitener


def hc3_weights(scores: Floats, leverage: Floats, typical: Floats | float) -> Floats:
    """(score/(1 − h))², so that the moments of rows with these weights are the filling.

    A row that alone decides a coefficient has no residual. It gets a `typical` squared score.
    """
    alone = leverage > 1 - 1e-8
    return np.where(alone, typical, (scores / np.where(alone, 1, 1 - leverage)) ** 2)


def root_of(covariance: Floats) -> Floats:
    values, vectors = np.linalg.eigh(covariance)
    return vectors * np.sqrt(values.clip(min=0))  # type: ignore[no-any-return]


def binned_sums(design: Design, amounts: Floats, bins: Indices, count: int) -> Floats:
    """For each column of amounts and each bin, the sum of amount · (1, x). These add up."""
    rows, sums = np.arange(len(bins)), np.empty((amounts.shape[1], count, len(design.order) + 1))
    sparse = design.sparse()
    for own, column in zip(sums, amounts.T, strict=True):
        gather = csr_array((column, (bins, rows)), shape=(count, len(bins)))
        own[:, 0] = gather.sum(axis=1)
        own[:, design.order + 1] = np.hstack([(gather @ sparse).toarray(), gather @ design.dense])
    return sums


def whitened(sums: Floats, whitener: Whitener) -> Floats:
    """Sums of amount · z, from sums of amount · (1, x)."""
    return sums[..., 1:] @ whitener.matrix + sums[..., :1] * whitener.offset


class Robust(NamedTuple):
    root: Floats
    freedom: int  # of its t tests
    size: int  # clusters, or lags


def clustered(scores: Floats, leverage: float, rows: int, parameters: int) -> Robust:
    """From each cluster's summed scores, with the usual correction for their number (CR1).

    Terms that are constant within clusters absorb more of the residuals than that allows for. The
    mean `leverage` of a cluster measures this, and takes over where it is clearly the larger.
    """
    clusters = len(scores)
    factor, freedom = clusters / (clusters - 1) * (rows - 1) / (rows - parameters), clusters - 1
    if (left := max(1 - leverage, 1 / clusters)) * factor < 0.95:
        factor, freedom = 1 / left, round(clusters * left)
    return Robust(triangular(scores).T * factor**0.5, freedom, clusters)


def newey_west(scores: Floats, residuals: Floats, rows: int, parameters: int) -> Robust:
    """From the summed scores and residuals at each time, in order.

    The lags are 1.3·√times, after Lazarus and others, or Andrews' for an AR(1) where that is more.
    With many lags the estimate is itself noisy, which the degrees of freedom allow for. A random
    walk is one draw however long it runs, so residuals like one leave a single degree of freedom.
    """
    times, rho = len(scores), min(abs(autocorrelation(residuals)), 0.995)
    andrews = 1.1447 * (times * (2 * rho / (1 - rho**2)) ** 2) ** (1 / 3)
    lags = min(math.floor(max(1.3 * times**0.5, andrews)), times // 2)
    # Bartlett's weights are what remains when sums over a moving window are squared.
    running = np.cumsum(np.pad(scores, [(lags + 1, lags), (0, 0)]), axis=0)
    windows = running[lags + 1 :] - running[: -lags - 1]
    factor = rows / (rows - parameters) / (lags + 1)
    freedom = max(min(round(1.5 * times / (lags + 1)), times - 1, rows - parameters), 1)
    root = triangular(windows).T * factor**0.5
    return Robust(root, 1 if wanders(residuals, parameters) else freedom, lags)
