"""Robust covariances, from each row's score: its weight times its residual.

All are in whitened coordinates z, where the bread is I. Each gives a matrix whose product with its
own transpose is the covariance.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from gradserve.regression.design import Design, Floats, Indices, chunks, triangular
from gradserve.regression.judging.diagnostics import autocorrelation, wanders
from gradserve.regression.judging.inference import Whitener

MEANS = 32  # rows at which the error of the mean prediction is looked at


def largest_change(residuals: Floats, weights: Floats, design: Design, whitener: Whitener) -> float:
    """The largest share by which a sandwich on these rows moves a classical error, be it of a
    coefficient or of a mean prediction. The residuals are scaled to have the errors' variance."""
    means = whitener.apply(design[:: len(residuals) // MEANS + 1])
    contrasts = np.vstack([whitener.offset, whitener.matrix, means]).T
    pulls = Whitener(whitener.matrix @ contrasts, whitener.offset @ contrasts)
    amounts = weights * np.array([residuals**2, np.full(len(residuals), np.mean(residuals**2))])
    runs = chunks(len(residuals), 2 * len(pulls.offset))
    robust, classical = np.sum([amounts[:, n] @ pulls.apply(design[n]) ** 2 for n in runs], axis=0)
    return float(abs(np.sqrt(robust[classical > 0] / classical[classical > 0]) - 1).max(initial=0))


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
    rows = np.arange(len(bins))
    sums = np.empty((amounts.shape[1], count, len(design.order) + 1))
    sparse = design.sparse()
    for own, column in zip(sums, amounts.T, strict=True):
        gather = csr_array((column, (bins, rows)), shape=(count, len(bins)))
        own[:, 0] = gather.sum(axis=1)
        own[:, design.order + 1] = np.hstack([(gather @ sparse).toarray(), gather @ design.dense])
    return sums


def whitened(sums: Floats, whitener: Whitener) -> Floats:
    """Sums of amount · z, from sums of amount · (1, x)."""
    return sums[..., 1:] @ whitener.matrix + sums[..., :1] * whitener.offset


def clustered(scores: Floats, rows: int, parameters: int) -> Floats:
    """From each cluster's summed scores, with the usual correction for their number (CR1)."""
    factor = len(scores) / (len(scores) - 1) * (rows - 1) / (rows - parameters)
    return triangular(scores).T * float(factor**0.5)


def unabsorbed(scores: Floats, centres: Floats, leverage: Floats) -> tuple[Floats, int]:
    """Clusters' sums of score · (1, x) and their degrees of freedom, given each one's mean (1, x).

    Terms that are constant within clusters absorb more of each one's mean residual than CR1 allows
    for. Where they clearly do, it is put back to what a fit without that cluster would leave.
    """
    clusters = len(leverage)
    if (left := clusters - leverage.sum()) >= 0.95 * (clusters - 1):
        return scores, clusters - 1
    stretches = (1 - 1 / clusters) / (1 - leverage).clip(min=1e-3)
    return scores + (stretches[:, None] - 1) * scores[..., :1] * centres, max(round(left), 1)


class Robust(NamedTuple):
    root: Floats
    freedom: int  # of its t tests
    size: int  # clusters, or lags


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
