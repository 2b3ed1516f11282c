"""How good predictions are, from sums that add up across pieces."""

import math
from dataclasses import dataclass

import numpy as np

from gradserve.regression.design import Floats
from gradserve.regression.families import Family, Quantile

RANKED = 70_000  # rows that are ranked one by one; past that, log odds are rounded to 1/1024


@dataclass(frozen=True)
class Tally:
    rows: int
    weight: float
    loss: float  # the family's own
    squared: float
    absolute: float
    predicted: float
    shifted: Floats  # outcomes less a typical one, which keeps their variance accurate
    shifted_squared: float
    confusion: Floats  # actual class by predicted class
    ranked: Floats  # rows of log odds, and the weight of each of two classes there

    def __add__(self, other: "Tally") -> "Tally":
        sums = {n: value + vars(other)[n] for n, value in vars(self).items() if n != "ranked"}
        return Tally(**sums, ranked=_coarsened(np.hstack([self.ranked, other.ranked])))

    @property
    def rmse(self) -> float:
        return math.sqrt(self.squared / self.weight)

    @property
    def mae(self) -> float:
        return self.absolute / self.weight

    @property
    def r2(self) -> float:
        variation = self.shifted_squared - float(
            np.sum(self.shifted * (self.shifted / self.weight))
        )
        return (
            1 - self.squared / variation if variation > 1e-14 * self.shifted_squared else math.nan
        )

    def of_family(self, family: Family, weight: float) -> dict[str, float]:
        """The scores that suit a family. A deviance is a sum, so it is scaled to `weight`."""
        loss = self.loss / self.weight
        if family.link == "identity":
            own = {"pinball_loss": loss} if isinstance(family, Quantile) else {}
            return own | {"mae": self.mae} if family.robust else {}
        scores = {"deviance": 2 * loss * weight}
        if family.link != "log":
            accuracy = np.trace(self.confusion) / self.weight
            scores |= {"log_loss": loss, "accuracy": accuracy, "brier": self.squared / self.weight}
        return scores | ({"auc": _auc(self.ranked)} if family.link == "logit" else {})


@np.errstate(all="ignore")  # an outcome that the family cannot have leaves its loss undefined
def tally(family: Family, y: Floats, eta: Floats, weights: Floats, typical: float) -> Tally:
    means, outcomes = family.mean(eta), y
    confusion: Floats = np.zeros((0, 0))
    ranked: Floats = np.zeros((3, 0))
    if family.link in ("logit", "softmax"):
        classes, guesses = (eta.shape[1], eta.argmax(axis=1)) if eta.ndim > 1 else (2, eta > 0)
        pairs = y.astype(np.intp) * classes + guesses
        confusion = np.bincount(pairs, weights, classes**2).reshape(classes, classes).astype(float)
        if eta.ndim > 1:
            outcomes, typical = (y[:, None] == np.arange(classes)) * 1.0, 0
        else:
            ranked = _coarsened(np.array([eta, weights * (1 - y), weights * y]))
    losses = family.pinball(y, eta) if isinstance(family, Quantile) else family.losses(y, eta)
    misses, shifted = outcomes - means, outcomes - typical
    amounts = (losses, misses**2, abs(misses), means)
    loss, squared, absolute, predicted = (float(np.sum(weights @ each)) for each in amounts)
    spread = weights @ shifted, float(np.sum(weights @ shifted**2))
    return Tally(
        len(y), weights.sum(), loss, squared, absolute, predicted, *spread, confusion, ranked
    )


def _coarsened(ranked: Floats) -> Floats:
    if ranked.shape[1] <= RANKED:
        return ranked
    bins = ((ranked[0].clip(-32, 32) + 32) * 1024).round().astype(np.intp)
    negatives, positives = np.bincount(bins, ranked[1]), np.bincount(bins, ranked[2])
    filled = np.flatnonzero(negatives + positives)
    return np.array([filled / 1024 - 32, negatives[filled], positives[filled]])


def _auc(ranked: Floats) -> float:
    """The chance that a positive row is ranked above a negative one. A tie counts half."""
    ranks = np.unique(ranked[0], return_inverse=True)[1]
    negatives, positives = np.bincount(ranks, ranked[1]), np.bincount(ranks, ranked[2])
    pairs = negatives.sum() * positives.sum()
    return float(positives @ (np.cumsum(negatives) - negatives / 2) / pairs) if pairs else math.nan
