"""Whether two samples fill some bins in different shares."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, rel_entr

from gradserve.regression.design import Floats, Indices

MATERIAL = 0.1  # of the rows; with enough of them, far less than this is beyond chance


@dataclass(frozen=True)
class Gaps:
    """For each of some sets of bins, the two samples' shares in it."""

    before: Floats
    after: Floats
    log_choices: Floats | float  # among how many such sets it was picked

    @property
    def largest(self) -> float:
        return float(abs(self.after - self.before).max())

    def are_real(self, rows_before: float, rows_after: float, chance: float) -> bool:
        """Whether some gap is material, and would arise less often than `chance`.

        Half the G statistic of a 2 × 2 table is the exponent of Chernoff's bound on its p-value,
        which holds however few the rows are. But the first sample set the bins' edges, and on
        average one row's worth lies beyond each end of it, so two of its rows are given away.
        """
        if not (material := abs(self.after - self.before) >= MATERIAL - 1e-9).any():
            return False
        before = self.before + (self.after - self.before).clip(-2 / rows_before, 2 / rows_before)
        pooled = np.average([before, self.after], axis=0, weights=[rows_before, rows_after])
        evidence = rows_before * _divergence(before, pooled)
        evidence += rows_after * _divergence(self.after, pooled)
        return bool((material & (evidence > self.log_choices - np.log(chance))).any())


def one_gap(before: float, after: float) -> Gaps:
    return Gaps(np.array([before]), np.array([after]), 0)


def range_gaps(before: Floats, after: Floats) -> Gaps:
    """Every run of neighbouring bins, from counts. The largest gap is Kuiper's statistic."""
    starts, ends = np.triu_indices(len(before) + 1, 1)
    old, new = (np.append(0, counts.cumsum()) / counts.sum() for counts in (before, after))
    return Gaps(old[ends] - old[starts], new[ends] - new[starts], np.log(len(starts)))


def set_gaps(before: Floats, after: Floats) -> Gaps:
    """The k bins that gained most, for each k. The largest gap is the total variation."""
    before, after, bins = before / before.sum(), after / after.sum(), len(before)
    order, k = np.argsort(before - after), np.arange(1, bins + 1)
    choices = np.log(bins) + gammaln(bins + 1) - gammaln(k + 1) - gammaln(bins - k + 1)
    return Gaps(before[order].cumsum(), after[order].cumsum(), choices)


def likeness(values: Floats, clusters: Indices) -> float:
    """The correlation between two values of one cluster: 0 if they are as unlike as any two."""
    centred, sizes = values - values.mean(), np.bincount(clusters)
    pairs, squares = float(sizes @ (sizes - 1)), float(centred @ centred)
    if not pairs or not squares:
        return 0
    sums = np.bincount(clusters, centred)
    return float(np.clip((sums @ sums / squares - 1) * len(values) / pairs, 0, 1))


def _divergence(share: Floats, pooled: Floats) -> Floats:
    share, pooled = share.clip(0, 1), pooled.clip(1e-300, 1 - 1e-15)
    divergence: Floats = rel_entr(share, pooled) + rel_entr(1 - share, 1 - pooled)
    return divergence
