"""The exact minimum of wᵀHw/2 − bᵀw + λ·|w|, to certify a descent and to score folds."""

import numpy as np

from gradserve.regression.design import Floats

# A slight pull towards the current point. It keeps every system solvable where terms are
# dependent, and picks the nearest of the optima that then exist.
ANCHOR = 1e-8


def solve_lasso(hessian: Floats, linear: Floats, l1: Floats, start: Floats) -> Floats:
    """An active-set method: with each slope's sign fixed, the problem is a linear system."""
    slack = 1e-12 * float(abs(linear).max(initial=0))
    slopes = _best_with_signs(hessian, linear, l1, start, np.sign(start))
    for _ in range(10 * len(linear)):  # each round lowers the cost; the bound is for rounding
        gradient = hessian @ slopes - linear
        pulled = (slopes == 0) & (abs(gradient) > l1 + slack)
        if not pulled.any():
            break
        signs = np.where(pulled, -np.sign(gradient), np.sign(slopes))
        slopes = _best_with_signs(hessian, linear, l1, slopes, signs)
    return slopes


def _best_with_signs(
    hessian: Floats, linear: Floats, l1: Floats, slopes: Floats, signs: Floats
) -> Floats:
    """Move towards the optimum for these signs, and fix at zero each slope that would cross."""

    def cost(at: Floats) -> float:
        return float(at @ (hessian @ at / 2 - linear) + l1 @ abs(at))

    while True:
        free = np.flatnonzero(signs)
        curvature = hessian[np.ix_(free, free)]
        curvature.flat[:: len(free) + 1] *= 1 + ANCHOR
        step = np.zeros_like(slopes)
        step[free] = np.linalg.solve(curvature, (linear - hessian @ slopes - l1 * signs)[free])
        goal: Floats = slopes + step
        crossing = goal * signs < 0
        if not crossing.any():
            return goal
        if (wrong_way := crossing & (slopes == 0)).any():
            signs = np.where(wrong_way, 0, signs)
            continue
        clipped = np.where(crossing, 0, goal)
        if cost(clipped) < cost(slopes):
            slopes = clipped
        else:
            reach = np.divide(-slopes, step, out=np.full_like(step, np.inf), where=crossing)
            slopes = np.where(reach == reach.min(), 0, slopes + reach.min() * step)
        signs = np.sign(slopes)
