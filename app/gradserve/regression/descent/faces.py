"""Descent on ‖Aθ − goal‖²/2 + λ‖θ‖₁ where A is too ill-conditioned for steps of one rate.

Whitening would mix the slopes, and the penalty's zeros would be lost. But on a face, where each
slope keeps its sign, the penalty is linear. So a step whitens the face's own terms, and goes to the
lowest point on its line, or until a slope reaches zero. No product AᵀA is ever formed.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import qr, qr_delete, qr_insert, solve_triangular

from gradserve.regression.design import Floats, Indices
from gradserve.regression.sums.summary import ARITHMETIC_NOISE, DENSE_NOISE

TIE = 1e-10  # a pull within this share of λ is a tie, as between copies of a column
CLEAR = 1e-7  # a term with this much of its own is independent beyond doubt


def face_steps(matrix: Floats, goal: Floats, l1: float, start: Floats) -> Iterator[Floats]:
    """Points of falling cost, which end at the optimum. Of several, it is one near `start`."""
    used = matrix.any(axis=1)  # with more terms than rows, most of a factor is zero
    matrix, goal, position = matrix[used], goal[used], start
    face = _Face(matrix, np.argsort(-abs(start))[: np.count_nonzero(start)])
    for _ in range(100 + 50 * len(start)):  # each round lowers the cost; the bound is for rounding
        inside, outside = face.split(matrix @ position - goal)
        pull = face.whitened(l1 * np.sign(position[face.terms]))
        step = np.zeros_like(position)
        step[face.terms] = -face.unwhitened(inside + pull)
        yield (position := _advanced(position, step, 1))
        if face.keep(position):
            continue
        if (entry := _entry(face, position, l1, pull, outside)) is None:
            return
        term, step, length = entry
        yield (position := _advanced(position, step, length))
        face.keep(position)
        if position[term] and face.express(term)[1].any():
            face.add(term)


def _entry(
    face: "_Face", position: Floats, l1: float, pull: Floats, outside: Floats
) -> tuple[int, Floats, float] | None:
    """At a face's lowest point: another term worth moving, its line, and the best length on it."""

    def excess(gradient: Floats, at: Floats) -> Floats:
        return np.where(at, gradient + l1 * np.sign(at), gradient - gradient.clip(-l1, l1))

    urges = abs(excess(face.q @ np.append(-pull, outside) @ face.matrix, position))
    urges[face.terms] = 0
    order = np.lexsort((-urges, position == 0))  # slopes that are not zero first: it saves steps
    for term in order[urges[order] > TIE * l1].tolist():
        shared, own = face.express(term)
        slope = float(excess(own @ outside - shared @ pull, position[term]))
        doubt = 0 if own.any() else ARITHMETIC_NOISE * face.sizes[term] * np.linalg.norm(pull)
        if abs(slope) > TIE * l1 + doubt:
            # The face's terms make up for all of this one that they can.
            step = np.zeros_like(position)
            step[face.terms], step[term] = face.unwhitened(shared), -1
            return term, step * slope, 1 / float(own @ own) if own.any() else np.inf
    return None


def _advanced(position: Floats, step: Floats, length: float) -> Floats:
    """Up to `length` steps on, but no slope passes zero."""
    shrinking = np.sign(position) * step < 0
    reach = np.divide(-position, step, out=np.full_like(step, np.inf), where=shrinking)
    length = reach.min(initial=length)
    return np.where(reach == length, 0, position + length * step)


class _Face:
    """Independent terms whose slopes are not zero, and the factors QR of their columns."""

    def __init__(self, matrix: Floats, terms: Indices) -> None:
        self.matrix, self.sizes = matrix, np.linalg.norm(matrix, axis=0)
        terms = terms[: len(matrix)]
        self.q, r = qr(matrix[:, terms], check_finite=False)
        clear = int(np.cumprod(abs(np.diag(r)) > CLEAR * self.sizes[terms]).sum())
        self.terms, self.r = terms[:clear], r[:, :clear]

    def split(self, column: Floats) -> tuple[Floats, Floats]:
        """Its parts within and outside the span of the face, in orthonormal coordinates."""
        turned = column @ self.q
        return turned[: len(self.terms)], turned[len(self.terms) :]

    def express(self, term: int) -> tuple[Floats, Floats]:
        """The parts of a term's column, with nothing outside if that is only rounding."""
        shared, own = self.split(self.matrix[:, term])
        size = self.sizes[term] + abs(self.unwhitened(shared)) @ self.sizes[self.terms]
        return shared, own * (np.linalg.norm(own) > DENSE_NOISE * size)

    def whitened(self, gradient: Floats) -> Floats:
        return solve_triangular(self.r[: len(self.terms)], gradient, trans="T", check_finite=False)

    def unwhitened(self, step: Floats) -> Floats:
        return solve_triangular(self.r[: len(self.terms)], step, check_finite=False)

    def add(self, term: int) -> None:
        column, place = self.matrix[:, term], len(self.terms)
        self.q, self.r = qr_insert(self.q, self.r, column, place, "col", check_finite=False)
        self.terms = np.append(self.terms, term)

    def keep(self, position: Floats) -> bool:
        """Let go of the terms whose slopes are zero, and say whether there were any."""
        gone = np.flatnonzero(position[self.terms] == 0)
        for place in gone[::-1].tolist():
            self.q, self.r = qr_delete(self.q, self.r, place, 1, "col", check_finite=False)
        self.terms = np.delete(self.terms, gone)
        return bool(len(gone))
