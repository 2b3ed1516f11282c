"""Penalties that make curves smooth and pool levels, and their strengths by REML.

A block's penalty is βᵀ(Σ λⱼSⱼ)β, which is a normal prior with that precision over σ². Everything
here works on products of columns, summed over the rows, with the target's column last.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import cho_solve, lapack, solve_triangular

from gradserve.regression.design import Floats, Indices

RANGE = 1e7  # of a strength, either way from where penalty and rows weigh the same
FLAT, ROUGH = 1e-7, 0.05  # gains in log likelihood that end a careful tuning, and a quick one
STEADY = 1e-9
WORK = 3e9  # rounds times terms³, between the fewest and the most rounds
FEWEST_ROUNDS, MOST_ROUNDS = 12, 200


@dataclass(frozen=True)
class Prior:
    """The penalty on one block of terms. The sum of its matrices is positive definite."""

    terms: Indices
    matrices: Floats  # (penalties, terms, terms)
    smooths: bool  # whether it is a curve's
    strengths: Floats | None = None

    @property
    def precision(self) -> Floats:
        assert self.strengths is not None
        return np.tensordot(self.strengths, self.matrices, 1)

    def times(self, factor: float) -> "Prior":
        assert self.strengths is not None
        return replace(self, strengths=factor * self.strengths)


def rows_of(priors: Sequence[Prior], size: int) -> Floats:
    """S, such that the penalty is ‖Sβ‖²."""
    rows = [np.zeros((len(prior.terms), size)) for prior in priors]
    for own, prior in zip(rows, priors, strict=True):
        own[:, prior.terms] = np.linalg.cholesky(prior.precision, upper=True)
    return np.vstack(rows)


def effective_terms(gram: Floats, priors: Sequence[Prior]) -> list[float]:
    """For each block, the degrees of freedom that its penalty leaves."""
    hessian = gram[:-1, :-1] + precision_of(priors, len(gram) - 1)
    root = lapack.dtrtri(np.linalg.cholesky(hessian, upper=True))[0]
    lost = [np.vdot(root[prior.terms] @ root[prior.terms].T, prior.precision) for prior in priors]
    return [max(len(p.terms) - float(own), 0) for p, own in zip(priors, lost, strict=True)]


def steadying(squares: Floats) -> Floats:
    """A ridge so slight that it decides only what the rows leave open."""
    return STEADY * np.where(squares, squares, 1)


def precision_of(priors: Sequence[Prior], size: int) -> Floats:
    precision = np.zeros((size, size))
    for prior in priors:
        precision[np.ix_(prior.terms, prior.terms)] = prior.precision
    return precision


def centred(gram: Floats, whole: Floats, intercept: bool) -> tuple[Floats, Floats]:
    """From some rows' products of (1, x, y), those of (x, y) about their means, and the means.

    `whole` holds the same for all rows. The result is positive definite in x.
    """
    means = gram[0, 1:] / gram[0, 0] * intercept
    about = gram[1:, 1:] - np.outer(gram[0, 1:], means)
    about[np.diag_indices(len(about) - 1)] += steadying(np.diag(whole)[1:-1])
    return about, means


def tuned(
    gram: Floats,
    priors: Sequence[Prior],
    rows: float,
    dispersion: float | None,
    flat: float | None = None,
) -> list[Prior]:
    """With strengths for those that have none. `dispersion` is σ², if it is known.

    The other terms, whose own products must be positive definite, are eliminated first.
    """
    known = [prior for prior in priors if prior.strengths is not None]
    if not (sought := [prior for prior in priors if prior.strengths is None]):
        return list(priors)
    own = np.concatenate([*(prior.terms for prior in sought), [len(gram) - 1]])
    others = np.setdiff1d(np.arange(len(gram)), own)
    held = (gram + precision_of(known, len(gram)))[np.ix_(others, others)]
    across = solve_triangular(np.linalg.cholesky(held), gram[np.ix_(others, own)], lower=True)
    left = gram[np.ix_(own, own)] - across.T @ across
    freedom = max(rows - len(others) + sum(len(prior.terms) for prior in known), 1)
    sizes = [np.diag(gram)[prior.terms].mean() or 1.0 for prior in sought]
    found = iter(_fellner_schall(left, sought, sizes, freedom, dispersion, flat or FLAT))
    return [p if p.strengths is not None else replace(p, strengths=next(found)) for p in priors]


def solved(gram: Floats, precision: Floats) -> Floats:
    """The coefficients with the least penalised squared error."""
    upper = np.linalg.cholesky(gram[:-1, :-1] + precision, upper=True)
    return cho_solve((upper, False), gram[:-1, -1], check_finite=False)


def _fellner_schall(
    gram: Floats,
    priors: list[Prior],
    sizes: list[float],
    freedom: float,
    dispersion: float | None,
    flat: float,
) -> list[Floats]:
    """λ ← σ²·(the degrees of freedom that S governs)/βᵀSβ, after Wood and Fasiolo (2017)."""
    ends = np.cumsum([len(prior.terms) for prior in priors])
    spans = [slice(end - len(prior.terms), end) for prior, end in zip(priors, ends, strict=True)]
    even = [
        s / np.einsum("jaa->j", p.matrices) * len(p.terms)
        for p, s in zip(priors, sizes, strict=True)
    ]
    strengths, linear = [start / 10 for start in even], gram[:-1, -1]
    for _ in range(int(np.clip(WORK / len(gram) ** 3, FEWEST_ROUNDS, MOST_ROUNDS))):
        hessian = gram[:-1, :-1].copy()
        precisions = [
            np.tensordot(s, p.matrices, 1) for s, p in zip(strengths, priors, strict=True)
        ]
        for span, precision in zip(spans, precisions, strict=True):
            hessian[span, span] += precision
        root = lapack.dtrtri(np.linalg.cholesky(hessian, upper=True))[0]  # root·rootᵀ is H⁻¹
        slopes = root @ (linear @ root)
        unexplained = max(gram[-1, -1] - linear @ slopes, 1e-14 * gram[-1, -1], 1e-300)
        variance, gain = dispersion or unexplained / freedom, 0.0
        for place, (prior, span) in enumerate(zip(priors, spans, strict=True)):
            own, rows = strengths[place], root[span, span.start :]
            governed = _governed(prior, own, precisions[place], rows).clip(min=1e-12)
            paid = (own * (prior.matrices @ slopes[span] @ slopes[span]) / variance).clip(min=1e-12)
            moved = own * (governed / paid).clip(1 / 30, 30)
            strengths[place] = moved.clip(even[place] / RANGE, even[place] * RANGE)
            gain += float((governed - paid) @ np.log(strengths[place] / own))
        if gain < flat:
            break
    return strengths


def _governed(prior: Prior, strengths: Floats, precision: Floats, root: Floats) -> Floats:
    """λⱼ·tr((P⁻¹ − H⁻¹)·Sⱼ), where root·rootᵀ is the block's part of H⁻¹."""
    if not prior.smooths:  # then S is I, and may be large
        return len(precision) - strengths * float(np.einsum("ab,ab", root, root))
    return strengths * np.tensordot(prior.matrices, np.linalg.inv(precision) - root @ root.T, 2)
