"""Losses as functions of the linear predictor η, each with its link.

y is an amount, or the number of a class. η has a column for each class in `Multinomial` alone.
"""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, Self

import numpy as np
from scipy import special

from gradserve.regression.design import Floats

Link = Literal["identity", "logit", "softmax", "log"]

HUBER = 1.345  # in units of the scale: 95% as efficient as least squares on normal errors
# E[min(|z|, HUBER)²] for a standard normal z, which makes the scale σ where errors are normal.
HUBER_SQUARE = 0.710164548269048


@dataclass(frozen=True)
class Family:
    """Squared error. The others override what differs."""

    link: ClassVar[Link] = "identity"
    robust: ClassVar[bool] = False  # it has a scale or a width that descent adapts

    def mean(self, eta: Floats) -> Floats:
        return eta

    def losses(self, y: Floats, eta: Floats) -> Floats:
        return (y - eta) ** 2 / 2

    def derivatives(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        """The score, −∂loss/∂η, and the curvature."""
        return y - eta, np.ones(len(y))

    def information(self, y: Floats, eta: Floats) -> Floats:
        """The curvature that is to be expected, which standard errors rest on."""
        return self.derivatives(y, eta)[1]

    def scores(self, y: Floats, eta: Floats) -> Floats:
        return self.derivatives(y, eta)[0]

    @property
    def has_dispersion(self) -> bool:
        """Whether the outcomes' variance must be estimated, and does not follow from the mean."""
        return True

    def figures(self, y: Floats, eta: Floats) -> list[Floats]:
        """What else the three below need the means of."""
        return []

    def true_cost(self, cost: float, figures: Floats) -> float:
        return cost

    def distance(self, step: float, gain: float, figures: Floats, unit: float) -> float:
        """A bound on the way left, from the length of Newton's step and the cost it would save.

        Once the step is small, the curvature changes too little along it to double the way.
        """
        return 2 * step / unit

    def adapted(self, step: float, gain: float, figures: Floats) -> Self:
        """With a better scale or width, if that would now do more than Newton's step."""
        return self


@dataclass(frozen=True)
class Binomial(Family):
    link: ClassVar[Link] = "logit"

    def mean(self, eta: Floats) -> Floats:
        return special.expit(eta)

    def losses(self, y: Floats, eta: Floats) -> Floats:
        against = (1 - 2 * y) * eta
        losses: Floats = np.maximum(against, 0) + np.log1p(np.exp(-abs(eta)))
        return losses

    def derivatives(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        sign = 2 * y - 1
        other = 1 / (1 + np.exp(sign * eta))  # the chance of the label that was not seen
        return sign * other, other * (1 - other)

    @property
    def has_dispersion(self) -> bool:
        return False


@dataclass(frozen=True)
class Multinomial(Binomial):
    link: ClassVar[Link] = "softmax"

    def mean(self, eta: Floats) -> Floats:
        eta = np.asfortranarray(eta)  # NumPy is slow to reduce many short rows
        odds = np.exp(eta - eta.max(axis=-1, keepdims=True))
        return odds / odds.sum(axis=-1, keepdims=True)  # type: ignore[no-any-return]

    def losses(self, y: Floats, eta: Floats) -> Floats:
        eta = np.asfortranarray(eta)
        top = eta.max(axis=1)
        seen = eta[np.arange(len(y)), y.astype(np.intp)]
        losses: Floats = top - seen + np.log(np.exp(eta - top[:, None]).sum(axis=1))
        return losses

    def derivatives(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        """The curvature is diag(p) − ppᵀ, so p stands for it."""
        chances = self.mean(eta)
        return np.equal.outer(np.arange(eta.shape[1]), y).T - chances, chances


@dataclass(frozen=True)
class Tweedie(Family):
    """The variance goes as the mean to a power: 1 is Poisson's, 2 the gamma's."""

    link: ClassVar[Link] = "log"
    power: float

    def mean(self, eta: Floats) -> Floats:
        return np.exp(eta)

    def losses(self, y: Floats, eta: Floats) -> Floats:
        """Half the deviance."""
        p, losses = self.power, y
        if p == 1:
            losses = y * (np.log(np.where(y == 0, 1, y)) - eta - 1) + np.exp(eta)
        elif p == 2:
            losses = y * np.exp(-eta) - np.log(y) + eta - 1
        else:
            mixed, own = y * np.exp((1 - p) * eta), np.exp((2 - p) * eta)
            losses = y ** (2 - p) / ((1 - p) * (2 - p)) - mixed / (1 - p) + own / (2 - p)
        return losses

    def derivatives(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        p, own = self.power, self.information(y, eta)
        mixed = y if p == 1 else y * np.exp((1 - p) * eta)
        return mixed - own, own if p == 1 else (p - 1) * mixed + (2 - p) * own

    def information(self, y: Floats, eta: Floats) -> Floats:
        return np.exp((2 - self.power) * eta)

    @property
    def has_dispersion(self) -> bool:
        return self.power != 1


@dataclass(frozen=True)
class Huber(Family):
    """Huber's "proposal 2": σ·(loss(r/σ) + a) is convex in coefficients and scale together."""

    robust: ClassVar[bool] = True
    scale: float = 1
    freedom: float = 1  # the residual degrees of freedom, as a share of the rows

    def losses(self, y: Floats, eta: Floats) -> Floats:
        size = abs(y - eta) / self.scale
        inside = np.minimum(size, HUBER)
        losses: Floats = self.scale * (inside * (size - inside / 2) + self._expected / 2)
        return losses

    def derivatives(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        z = (y - eta) / self.scale
        # A wild row has no curvature. A little keeps a level that has only such rows solvable.
        wild = 1e-2 * HUBER / np.maximum(abs(z), HUBER)
        return z.clip(-HUBER, HUBER), np.where(abs(z) <= HUBER, 1, wild) / self.scale

    def figures(self, y: Floats, eta: Floats) -> list[Floats]:
        inside = abs(y - eta) <= HUBER * self.scale
        return [np.where(inside, y - eta, 0) ** 2, 1.0 - inside]

    def distance(self, step: float, gain: float, figures: Floats, unit: float) -> float:
        return 2 * (step + abs(self._best_scale(figures) - self.scale)) / unit

    def adapted(self, step: float, gain: float, figures: Floats) -> Self:
        best = self._best_scale(figures)
        return replace(self, scale=best) if abs(best - self.scale) > step else self

    @property
    def _expected(self) -> float:
        return HUBER_SQUARE * self.freedom

    def _best_scale(self, figures: Floats) -> float:
        """If the same rows stayed wild. Within a factor of 4 that is near enough to be true."""
        squares, wild = figures
        room = self._expected - HUBER**2 * wild
        best = math.sqrt(squares / room) if room > 0 else math.inf
        return min(max(best, self.scale / 4), 1.5 * self.scale)


@dataclass(frozen=True)
class Quantile(Family):
    """The pinball loss, with its corner rounded over a `width` that narrows."""

    robust: ClassVar[bool] = True
    level: float
    width: float = 1
    bandwidth: float = 1  # over which the residuals' density is measured

    def pinball(self, y: Floats, eta: Floats) -> Floats:
        return np.maximum(self.level * (y - eta), (self.level - 1) * (y - eta))

    def losses(self, y: Floats, eta: Floats) -> Floats:
        rounding: Floats = self.width * np.log1p(np.exp(-abs(y - eta) / self.width))
        return self.pinball(y, eta) + rounding

    def derivatives(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        below = special.expit((eta - y) / self.width)
        return self.level - below, (below * (1 - below) + 1e-12) / self.width

    def information(self, y: Floats, eta: Floats) -> Floats:
        """The fit passes through some rows, which says nothing of how dense the others lie."""
        density = replace(self, width=self.bandwidth).derivatives(y, eta)[1]
        return np.where(
            abs(y - eta) < min(30 * self.width, self.bandwidth / 100), density / 100, density
        )

    def scores(self, y: Floats, eta: Floats) -> Floats:
        """For standard errors, in which a row that the fit passes through must not count as 0."""
        scores = self.derivatives(y, eta)[0]
        usual = math.sqrt(self.level * (1 - self.level))
        return np.where(abs(y - eta) < 5 * self.width, np.copysign(usual, scores), scores)

    def figures(self, y: Floats, eta: Floats) -> list[Floats]:
        """The pinball loss, and its gap to the dual value that the scores attain."""
        size = abs(y - eta)
        return [self.pinball(y, eta), size * special.expit(-size / self.width)]

    def true_cost(self, cost: float, figures: Floats) -> float:
        return float(figures[0])

    def distance(self, step: float, gain: float, figures: Floats, unit: float) -> float:
        """The optimum need not be one point, so this is the share of the loss that could go.

        A wild row can make the loss as large as it likes, so at most one unit of it counts.
        """
        return float((figures[1] + abs(gain)) / min(max(figures[0], 1e-5 * unit), unit))

    def adapted(self, step: float, gain: float, figures: Floats) -> Self:
        return replace(self, width=self.width / 4) if gain <= figures[1] / 4 else self
