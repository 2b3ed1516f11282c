"""The scale that a model is linear on: the target's own, its log, or a family's link."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from gradserve.features.design import outcomes_of, target_of
from gradserve.features.encoding import Encoding
from gradserve.regression.design import Floats
from gradserve.regression.families import Family
from gradserve.regression.sums.working import working


@dataclass(frozen=True)
class Scale:
    encoding: Encoding

    @property
    def family(self) -> Family:
        return self.encoding.outcome.family

    @property
    def is_linear(self) -> bool:
        """Whether one solve is the fit."""
        return self.encoding.outcome.name == "gaussian"

    def start(self, predictions: Floats) -> Floats:
        """η, from rough predictions."""
        if self.family.link == "logit":
            return special.logit(predictions.clip(1e-3, 1 - 1e-3))
        if self.family.link == "log" or self.encoding.target.log:
            logs: Floats = np.log(predictions.clip(min=abs(predictions).mean() / 20))
            return logs
        return predictions

    def working(self, outcomes: Floats, eta: Floats) -> tuple[Floats, Floats]:
        return working(self.family, target_of(self.encoding, outcomes), eta)

    def predictions(self, eta: Floats) -> Floats:
        return outcomes_of(self.encoding, self.family.mean(eta))

    def losses(self, outcomes: Floats, eta: Floats) -> Floats:
        """In the target's own units, so that scales compare. A label's is its log loss."""
        if self.family.link == "logit":
            return self.family.losses(outcomes, eta)
        misses: Floats = abs(outcomes - self.predictions(eta))
        return misses if self.family.robust else misses**2

    def error(self, loss: float) -> float:
        """From the mean loss: that itself, or the root of a square."""
        return loss if self.family.link == "logit" or self.family.robust else float(np.sqrt(loss))
