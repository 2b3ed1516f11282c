"""Prediction intervals from held-out residuals, which assume no shape for the errors."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from gradserve.regression.design import Floats

# Each window of like predictions gives a pair of quantiles.
WINDOWS = 10
TAIL = 20  # rows that a window must have outside its interval


@dataclass(frozen=True)
class Calibration:
    """Residuals over their spread, which is a broken line through (`knots`, `spreads`)."""

    predictions: Floats  # in order
    residuals: Floats
    knots: Floats
    spreads: Floats
    draws: float | None  # where rows depend on each other, how many independent ones they are worth
    zeros: Floats | None = None  # rows of predictions, and the share of their outcomes that are 0
    quantile: float | None = None  # of the outcomes, if that is what is predicted

    @classmethod
    def of(
        cls, predictions: Floats, residuals: Floats, uneven: bool, draws: float | None
    ) -> "Calibration":
        order = np.argsort(predictions, kind="stable")
        predictions, residuals = predictions[order], residuals[order]
        runs = int(np.clip(len(order) ** 0.5 / 3, 2, 20)) if uneven else 1
        knots, spreads = _means_of_runs(predictions, abs(residuals), runs)
        spreads = spreads.clip(min=1e-3 * spreads.mean() or 1e-300)
        spread = cls(predictions, residuals, knots, spreads, draws).spread(predictions)
        return cls(predictions, residuals / spread, knots, spreads, draws)

    def with_zeros(self, predictions: Floats, outcomes: Floats) -> "Calibration":
        order = np.argsort(predictions)
        runs = int(np.clip(len(predictions) / 100, 1, 20))
        return replace(
            self,
            zeros=np.array(_means_of_runs(predictions[order], 1.0 * (outcomes[order] == 0), runs)),
        )

    def spread(self, predictions: Floats) -> Floats:
        """Past either end the line goes on as it ran over its last third."""
        knots, spreads = self.knots, self.spreads
        inside: Floats = np.interp(predictions, knots, spreads)
        if len(knots) == 1:
            return inside
        step = max(len(knots) // 3, 1)
        low = (spreads[step] - spreads[0]) / (knots[step] - knots[0])
        high = (spreads[-1] - spreads[-1 - step]) / (knots[-1] - knots[-1 - step])
        # A shrinking spread is followed no further than residuals were seen.
        seen = predictions.clip(self.predictions[0], self.predictions[-1])
        below = ((predictions if low < 0 else seen) - knots[0]).clip(max=0) * low
        above = ((predictions if high > 0 else seen) - knots[-1]).clip(min=0) * high
        return np.maximum(inside + below + above, inside / 4)  # type: ignore[no-any-return]

    def margins(self, predictions: Floats, level: float) -> tuple[Floats, Floats]:
        """How far an interval reaches below and above each prediction."""
        if (quantiles := self._known.get(level)) is None:
            self._known.clear()
            quantiles = self._known[level] = self._quantiles(level)
        centres, below, above = quantiles
        spread = self.spread(predictions)
        down, up = (spread * np.interp(predictions, centres, own) for own in (below, above))
        if self.zeros is not None:  # where they fill much of the lower tail, it must reach them
            common = np.interp(predictions, *self.zeros) > (1 - level) / 2
            down = np.where(common, predictions, down)
        return down, up

    @cached_property
    def _known(self) -> dict[float, Floats]:
        return {}

    def _quantiles(self, level: float) -> Floats:
        # A far quantile may lie outside the interval for the outcomes.
        rows, least = len(self.residuals), 0 if self.quantile is None else -np.inf
        if self.draws or rows * (1 - level) < TAIL / 4:
            middle = self._middle(level)
            reach = _upper_quantile(abs(self.residuals - middle), level)
            share = (1 + level) / 2
            if self.draws:
                reach *= special.stdtrit(self.draws, share) / special.ndtri(share)
            return np.array([[0], [max(reach - middle, least)], [max(reach + middle, least)]])
        count = int(np.clip(rows * (1 - level) / TAIL + 1e-9, 1, WINDOWS))
        ends, tail = _ends_of_runs(self.predictions, count), (1 + level) / 2
        windows = zip(np.split(self.predictions, ends), np.split(self.residuals, ends), strict=True)
        return np.array(
            [
                (
                    np.median(at),
                    max(_upper_quantile(-own, tail), least),
                    max(_upper_quantile(own, tail), least),
                )
                for at, own in windows
            ]
        ).T

    def _middle(self, level: float) -> float:
        """Of an interval: halfway between its tails, as far as the residuals can show those."""
        low, median, high = np.quantile(self.residuals, [(1 - level) / 2, 0.5, (1 + level) / 2])
        if not self.draws:
            return float(median)
        shown = min(self.draws * (1 - level) / (TAIL / 4), 1)
        # Where rows depend on each other, the side that they have leant to is no guide.
        if self.quantile is None:
            lean = shown * self.residuals.mean() + (1 - shown) * median
        else:
            lean = np.quantile(self.residuals, self.quantile)
        return float(shown * (low + high) / 2 + (1 - shown) * median - lean)


def _upper_quantile(values: Floats, share: float) -> float:
    """What a new value stays under with this chance. Past the largest, the tail is Student's t."""
    reached = min(share, len(values) / (len(values) + 1))
    stretch = np.divide(*special.stdtrit(min(len(values), 5), (1 + np.array([share, reached])) / 2))
    return float(np.quantile(values, reached, method="weibull") * stretch)


def _ends_of_runs(ordered: Floats, count: int) -> list[int]:
    """Where to cut into about `count` even runs, with equal values in one run."""
    cuts = np.searchsorted(ordered, ordered[np.arange(1, count) * len(ordered) // count])
    least = len(ordered) // count // 2
    ends = [0]
    for cut in cuts.tolist():
        if cut - ends[-1] > least:
            ends.append(cut)
    return ends[1:]


def _means_of_runs(ordered: Floats, values: Floats, count: int) -> tuple[Floats, Floats]:
    starts = [0, *_ends_of_runs(ordered, count)]
    sizes = np.diff([*starts, len(ordered)])
    return np.add.reduceat(ordered, starts) / sizes, np.add.reduceat(values, starts) / sizes
