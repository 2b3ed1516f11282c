"""A model as an equation that is short enough to read, and exact enough to compute with."""

import numpy as np

from gradserve.model.fitted import FittedModel
from gradserve.regression.design import Floats
from gradserve.schemas.page import Equation, Sum, Summand

MOST_TERMS = 12
FEWEST_DIGITS, MOST_DIGITS = 5, 17
ROUNDING = 1e-12  # of the target: a smaller summand is only what is left of a zero


def equation_of(fitted: FittedModel) -> Equation:
    outcome = fitted.encoding.outcome
    if outcome.name != "multinomial":
        return Equation(sums=[_sum(fitted, None, fitted.intercept, fitted.slopes)])
    each = zip(outcome.classes, fitted.intercept, fitted.slopes.T, strict=True)
    return Equation(sums=[_sum(fitted, *own) for own in each])


def _sum(fitted: FittedModel, label: str | None, intercept: float, slopes: Floats) -> Sum:
    """Summands that dwarf the target cancel each other, and need that many more digits."""
    objective = fitted.objective
    slopes, spreads = slopes[objective.terms], objective.spreads[:-1]
    sizes = abs(slopes) * (abs(objective.means[:-1]) + 2 * spreads)
    scale = 1.0  # on the scale of a log or a logit
    if fitted.encoding.outcome.family.link == "identity":
        scale = objective.spreads[-1] or abs(objective.means[-1]) or 1

    def rounded(value: float, size: float) -> float:
        if size < ROUNDING * scale:
            return 0
        digits = np.clip(4 + np.ceil(np.log10(size / scale)), FEWEST_DIGITS, MOST_DIGITS)
        whole = len(f"{abs(value):.0f}")  # a whole part is never rounded away
        return float(f"{value:.{max(int(digits), whole if whole < 16 else 0)}g}")

    used = np.flatnonzero(sizes >= ROUNDING * scale)
    shown = np.sort(used[np.argsort(-abs(slopes * spreads)[used], kind="stable")[:MOST_TERMS]])
    names = [fitted.encoding.terms[term] for term in objective.terms[shown]]
    return Sum(
        label=label,
        intercept=rounded(intercept, abs(intercept)),
        terms=[
            Summand(term=name, coefficient=rounded(slopes[place], sizes[place]))
            for name, place in zip(names, shown, strict=True)
        ],
        more=len(used) - len(shown),
    )
