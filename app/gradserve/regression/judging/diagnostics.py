"""Tests of what classical errors assume. Each errs on about 1 well-behaved table in 100."""

from dataclasses import replace

import numpy as np
from scipy import special

from gradserve.regression.design import Design, Floats, Indices
from gradserve.regression.optima.objective import Objective

LEVEL = 0.01
FEWEST = 20  # rows, or rows of a level; with fewer a test can tell nothing


def uneven(residuals: Floats, fitted: Floats, leverage: Floats, design: Design) -> bool:
    """Whether the size of the residuals moves with the prediction, or with any term.

    This is Glejser's test, on each of those and on its distance from its mean. They are clipped,
    so that no single far row decides.
    """
    rows, sizes = len(residuals), abs(residuals)
    if rows < FEWEST or not sizes.std():
        return False
    sizes = (sizes - sizes.mean()) / sizes.std() / rows**0.5

    def scores(columns: Floats) -> Floats:
        signed = _standardised(_standardised(columns).clip(-2.5, 2.5))
        return np.append(sizes @ signed, sizes @ _standardised(abs(signed)))

    overall, by_term = scores(np.column_stack([fitted, leverage])), scores(design.dense)
    if design.sparse_width:
        touched = replace(design, values=(design.values != 0) * 1.0).sparse()
        counts: Floats = np.asarray(touched.sum(axis=0))
        common = np.minimum(counts, rows - counts) >= FEWEST
        sums, counts = (sizes @ touched)[common] * rows**0.5, counts[common]
        by_term = np.append(by_term, sums / np.sqrt(counts * (1 - counts / rows)))
    # So many rows show whatever matters beyond doubt, and a false alarm there costs a pass.
    level = LEVEL / (2 if rows < 4000 else 100)
    return _any_beyond(overall, level) or _any_beyond(by_term, level)


def far_from_normal(residuals: Floats) -> bool:
    """By their skewness and kurtosis, with a limit that allows for the slow approach to χ²."""
    if (rows := len(residuals)) < FEWEST or not residuals.std():
        return False
    z = (residuals - residuals.mean()) / residuals.std()
    squares = z * z
    jarque_bera = rows / 6 * ((squares @ z / rows) ** 2 + (squares @ squares / rows - 3) ** 2 / 4)
    return bool(jarque_bera > 13)


def not_poisson(residuals: Floats, means: Floats) -> bool:
    """Whether Pearson residuals have another variance than 1."""
    excess = (residuals**2 - 1).sum() / np.sqrt((2 + 1 / means.clip(min=0.01)).sum() or 1)
    return len(residuals) >= FEWEST // 2 and _any_beyond(np.array([excess]), LEVEL)


def autocorrelation(series: Floats) -> float:
    """At lag 1, of a series whose mean is 0."""
    return float(series[1:] @ series[:-1] / (series @ series or 1))


def wanders(series: Floats, parameters: int) -> bool:
    """Whether residuals could be a random walk: near Phillips and Ouliaris' 1% limit."""
    rho = autocorrelation(series)
    return rho > 0.85 and len(series) * (1 - rho) < 20 + 6 * min(parameters, 6)


def correlated_in_time(sums: Floats, squares: Floats, counts: Floats) -> bool:
    """From the residuals' sum, sum of squares and count at each time, in order."""
    if counts.sum() < FEWEST:
        return False
    between = autocorrelation(sums) * len(sums) ** 0.5
    return _any_beyond(np.array([between]), LEVEL) or agree_within(sums, squares, counts)


def agree_within(sums: Floats, squares: Floats, counts: Floats) -> bool:
    """If the rows of one time or group are independent, the products of their residuals cancel."""
    spread = np.sqrt(2 * (squares**2 * (1 - 1 / counts)).sum())
    return bool((sums @ sums - squares.sum()) / (spread or np.inf) > 3.5)


def _standardised(columns: Floats) -> Floats:
    centred = columns - columns.mean(axis=0)
    spreads = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(columns))
    centred /= np.where(spreads > 1e-12 * abs(columns[0]), spreads, np.inf)
    return centred  # type: ignore[no-any-return]


def _any_beyond(scores: Floats, level: float) -> bool:
    """Whether normal scores are too large to be chance, all tests together (Bonferroni)."""
    return bool(len(scores) and abs(scores).max() > -special.ndtri(level / 2 / len(scores)))


def confounded(design: Design, groups: Indices, objective: Objective) -> list[int]:
    """The terms that are constant within groups, if they can give each group any level at all."""
    counts, terms, spreads = np.bincount(groups), objective.terms, objective.spreads[:-1]
    # Noise that sums to zero in each group is orthogonal to such terms, and to no others.
    noise = np.random.default_rng(0).normal(size=len(groups))
    noise -= (np.bincount(groups, noise) / counts)[groups]
    constant = abs(design.transposed(noise[:, None])[terms, 0]) < 1e-6 * spreads
    if not 0 < len(counts) - 1 <= constant.sum():
        return []
    one_of_each = design[np.unique(groups, return_index=True)[1]]
    values = one_of_each.transposed(np.eye(len(counts)))[terms[constant]]
    steps = (values[:, 1:] - values[:, :1]) / spreads[constant, None]
    if np.linalg.matrix_rank(steps, rtol=1e-9) < len(counts) - 1:
        return []
    return terms[constant][steps.any(axis=1)].tolist()  # type: ignore[no-any-return]
