"""A model as an equation that is short enough to read, and exact enough to compute with."""

import math
from collections.abc import Iterator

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
    objective, scale = fitted.objective, 1.0  # that of a log or a logit
    if fitted.encoding.outcome.family.link == "identity":
        scale = objective.spreads[-1] or abs(objective.means[-1]) or 1
    summands = list(_summands(fitted, slopes[objective.terms], scale))
    ranked = sorted(range(len(summands)), key=lambda place: -summands[place][0])
    return Sum(
        label=label,
        intercept=_rounded(intercept, abs(intercept) / scale),
        terms=[summands[place][1] for place in sorted(ranked[:MOST_TERMS])],
        more=len(ranked[MOST_TERMS:]),
    )


def _summands(fitted: FittedModel, slopes: Floats, scale: float) -> Iterator[tuple[float, Summand]]:
    """Each with how far it moves the prediction. `slopes` are those of the fitted terms."""
    encoding, objective = fitted.encoding, fitted.objective
    sizes = abs(slopes) * (abs(objective.means[:-1]) + 2 * objective.spreads[:-1]) / scale
    ends = np.searchsorted(objective.terms, np.cumsum([0, *encoding.widths]))
    for block, start, end in zip(encoding.blocks, ends, ends[1:], strict=False):
        if encoding.shrinks(block):  # whose coefficients mean nothing one by one
            spread = float(np.linalg.norm(objective.factor[:, start:end] @ slopes[start:end]))
            yield spread, Summand(term=encoding.name(block), coefficient=None)
            continue
        for place in range(start, end):
            if rounded := _rounded(slopes[place], sizes[place]):
                term = encoding.terms[objective.terms[place]]
                spread = abs(rounded) * objective.spreads[place]
                yield spread, Summand(term=term, coefficient=rounded)
    for pool in encoding.pooled:
        yield math.inf, Summand(term=pool.name, coefficient=None)


def _rounded(coefficient: float, size: float) -> float:
    """Summands many times the `size` of the target cancel, and need that many more digits."""
    if size < ROUNDING:
        return 0
    digits = int(np.clip(4 + np.ceil(np.log10(size)), FEWEST_DIGITS, MOST_DIGITS))
    whole = len(f"{abs(coefficient):.0f}")  # a whole part is never rounded away
    return float(f"{coefficient:.{max(digits, whole if whole < 16 else 0)}g}")
