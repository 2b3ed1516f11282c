"""The exact minimum of wᵀHw/2 − bᵀw + λ·|w| within a box, to certify descents and score folds."""

import numpy as np

from gradserve.regression.design import Floats
from gradserve.regression.optima.lasso import solve_lasso


def solve_bounded(
    hessian: Floats, linear: Floats, l1: Floats, bounds: Floats, start: Floats
) -> Floats:
    """An active-set method: hold some slopes at their bounds, and solve for the others."""
    low, high = bounds
    slopes = start.clip(low, high)
    held = (slopes == low) | (slopes == high)
    slack = 1e-12 * float(abs(linear).max(initial=0))
    for _ in range(20 * len(linear) + 1):  # each round lowers the cost; the bound is for rounding
        free, step = np.flatnonzero(~held), np.zeros_like(slopes)
        rest = linear[free] - hessian[free] @ (slopes * held)
        inner = hessian[np.ix_(free, free)]
        if l1.any():
            step[free] = solve_lasso(inner, rest, l1[free], slopes[free]) - slopes[free]
        else:
            step[free] = np.linalg.lstsq(inner, rest - inner @ slopes[free], rcond=1e-14)[0]
        walls = np.where(step < 0, low, high)
        reach = np.divide(walls - slopes, step, out=np.full_like(step, np.inf), where=step != 0)
        if (nearest := reach.min(initial=1)) < 1:
            slopes = np.where(reach == nearest, walls, slopes + nearest * step).clip(low, high)
            held |= reach == nearest
            continue
        slopes = (slopes + step).clip(low, high)
        # What the cost would gain for a step inwards, from whichever bound a slope is on.
        inwards = np.where(slopes == low, 1, -1) * (held & (low < high))
        growing = np.where(slopes * inwards < 0, -1, 1) * abs(inwards)
        gains = (linear - hessian @ slopes) * inwards - l1 * growing
        if not (gains > slack).any():
            break
        held[gains.argmax()] = False
    return slopes
