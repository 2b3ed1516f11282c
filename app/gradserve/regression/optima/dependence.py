"""Finding the columns that earlier columns determine exactly."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from gradserve.regression.design import Floats, Indices


@dataclass(frozen=True)
class Independent:
    terms: Indices
    factor: Floats  # R of those terms and y
    # For each other column, y included, the terms that determine it: none if it is constant.
    causes: dict[int, list[int]]


def independent(factor: Floats, noise: Floats) -> Independent:
    """Drop, in order, each term that earlier terms explain to within their rounding.

    A fixed cut on the pivot cannot do this: a polynomial's pivots may be tiny and real, while the
    difference of two large columns leaves a far greater pivot that is only their rounding.
    """
    work = factor.copy()
    spreads = np.linalg.norm(factor, axis=0)
    target = len(work) - 1
    kept: list[int] = []
    causes: dict[int, list[int]] = {}
    for column in range(len(work)):
        done = len(kept)
        # What the kept terms leave of this column lies in the rows that none of them has taken.
        left = work[done : column + 1, column]
        pivot = float(left.dot(left)) ** 0.5
        if pivot <= 1e-4 * spreads[column] + 1e4 * noise[column]:
            combination = abs(solve_triangular(work[:done, :done], work[:done, column]))
            rounding = noise[column] + combination @ noise[kept]
            if pivot <= rounding:
                shares = combination * spreads[kept]
                matter = shares > max(10 * rounding, 1e-9 * spreads[column])
                causes[column] = [kept[i] for i in np.flatnonzero(matter)]
                if column != target:
                    continue
        if done < column:
            _reflect(work[done : column + 1, column:])
            work[:, done] = work[:, column]
        kept.append(column)
    size = len(kept)
    return Independent(np.array(kept[:-1], dtype=np.intp), np.triu(work[:size, :size]), causes)


def _reflect(block: Floats) -> None:
    """A Householder reflection that moves all of the first column into its top cell."""
    mirror = block[:, 0].copy()
    mirror[0] += np.copysign(np.linalg.norm(mirror), mirror[0])
    if length := mirror @ mirror:
        block -= np.outer(mirror, mirror @ block * (2 / length))
