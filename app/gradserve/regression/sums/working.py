"""Any loss, near a fit, as weighted least squares: which strengths and searches are found on."""

from dataclasses import replace

import numpy as np

from gradserve.regression.design import Coefficients, Floats, Observations
from gradserve.regression.families import Family

REACH = 3  # median absolute residuals, past which a robust loss no longer minds how wild a row is
STRIDE = {"logit": 50, "log": 3}  # the farthest that one row's working target may lie from η


def working(family: Family, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
    """The target and the weights whose least squares are a step from η towards the optimum."""
    if family.robust and len(y) and (reach := REACH * np.median(abs(y - eta))):
        return eta + (y - eta).clip(-reach, reach), np.ones(len(y))
    if family.link == "identity":
        return y, np.ones(len(y))
    scores, weights = family.derivatives(y, eta)[0], family.information(y, eta)
    # A row that the fit finds all but impossible must not throw the step. Its pull stays the same.
    weights = np.maximum(weights, abs(scores) / STRIDE[family.link] + 1e-300)
    return eta + scores / weights, weights


def working_rows(family: Family, rows: Observations, fit: Coefficients) -> Observations:
    """With any offset taken off the target."""
    target, weights = working(family, rows.target, fit.linear(rows.design))
    if (offset := rows.design.offset) is not None:
        target = target - offset
    return Observations(replace(rows.design, offset=None), target, rows.each_weight * weights)


def known_dispersion(family: Family, mean_weight: float) -> float | None:
    """A label's variance follows from its mean. That of a count seldom does, so it is estimated."""
    return mean_weight if family.link == "logit" else None
