"""How well a model of labels ranks its rows, and whether its probabilities come true."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gradserve.model.fitted import FittedModel
from gradserve.model.plots.quality import nothing_to_plot
from gradserve.regression.design import Floats

MOST_CLASSES = 8
BINS = 10


@dataclass(frozen=True)
class Chances:
    """One class against the rest, in a sample of rows."""

    label: str
    chances: Floats
    happened: Floats  # 1 or 0
    held_out: bool

    def roc(self) -> tuple[Floats, Floats]:
        """The shares of false and of true positives, as the threshold falls."""
        ranks = np.unique(-self.chances, return_inverse=True)[1]
        false, true = (
            np.append(0, np.bincount(ranks, own).cumsum())
            for own in (1 - self.happened, self.happened)
        )
        return false / false[-1], true / true[-1]

    def calibration(self) -> tuple[Floats, Floats]:
        """The mean probability and the share that happened, in even bins of like probabilities."""
        cuts = np.linspace(0, 1, min(BINS, max(len(self.chances) // 10, 2)) + 1)[1:-1]
        bins = np.searchsorted(np.quantile(self.chances, cuts), self.chances)
        rows = np.bincount(bins)
        predicted, seen = (
            np.bincount(bins, own)[rows > 0] / rows[rows > 0]
            for own in (self.chances, self.happened)
        )
        return predicted, seen


def chances_of(fitted: FittedModel) -> list[Chances]:
    """For the positive label, or for the commonest classes."""
    if not fitted.encoding.outcome.classes:
        raise nothing_to_plot("The model predicts an amount. This plot is for labels.")
    if not (found := list(_each_class(fitted))):
        raise nothing_to_plot("The model's sample of rows has only one label.")
    return sorted(found, key=lambda own: -own.happened.sum())[:MOST_CLASSES]


def _each_class(fitted: FittedModel) -> Iterator[Chances]:
    assert fitted.statistics
    sample, classes = fitted.statistics.sample, fitted.encoding.outcome.classes
    table = sample.fitted if sample.held_out is None else sample.held_out
    for place, chances in [(1, table)] if table.ndim == 1 else enumerate(table.T):
        if 0 < (happened := (sample.actual == place) * 1.0).mean() < 1:
            yield Chances(classes[place], chances, happened, sample.held_out is not None)
