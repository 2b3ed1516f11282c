"""Two models' errors on the same rows, and the confidence limits of their difference."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import stdtrit

from gradserve.features.design import outcomes_in
from gradserve.model.evaluation import columns_judged, means_of, misses_of
from gradserve.model.fitted import FittedModel
from gradserve.model.prediction import Predictor
from gradserve.regression.design import Floats, Indices
from gradserve.regression.judging.metrics import finite
from gradserve.schemas.predictions import Comparison, Difference
from gradserve.tables import conformed

BUCKETS = 4096  # that groups are hashed into
RUNS = 10  # of neighbouring rows, for the method of batch means


@dataclass(frozen=True)
class Pairs:
    """Sums, which add up across pieces, of each row's 1, a − b, a + b, √a − √b and √b.

    a and b are its squared errors. Keeping their difference loses no digits when they are close.
    """

    products: Floats  # of those five with each other
    runs: Floats  # their sums over runs of rows, in order
    groups: Floats  # and over groups, if the rows name them

    def __add__(self, later: "Pairs") -> "Pairs":
        runs = np.vstack([self.runs, later.runs])
        return Pairs(self.products + later.products, runs, self.groups + later.groups)


@np.errstate(over="ignore", invalid="ignore")
def pairs_of(
    model: FittedModel, other: FittedModel, piece: pl.DataFrame, groups: pl.Series | None
) -> Pairs:
    own, others = _misses(model, piece), _misses(other, piece)
    known = ~np.isnan(own - others)
    own, others = own[known], others[known]
    gap = own - others
    terms = np.array([np.ones_like(gap), gap * (own + others), own**2 + others**2, gap, others])
    runs = _sums(terms, np.arange(len(gap)) * 10 * RUNS // max(len(gap), 1), 10 * RUNS)
    by_group = np.zeros((BUCKETS, len(terms)))
    if groups is not None:
        by_group = _sums(terms, (groups.hash().to_numpy()[known] % BUCKETS).astype(int), BUCKETS)
    return Pairs(terms @ terms.T, runs, by_group)


@np.errstate(all="ignore")
def comparison_of(other_id: str, pairs: Pairs, level: float, independent: bool) -> Comparison:
    """Unless rows are `independent`, the limits rest on their groups, or else on runs of them."""
    rows = pairs.products[0, 0]
    _, gap, total, absolute_gap, absolute = means = pairs.products[0] / rows
    own, others = np.sqrt(np.maximum([total + gap, total - gap], 0) / 2)
    clusters = None
    if not independent:
        run = (pairs.runs[:, 0].cumsum() - pairs.runs[:, 0] / 2) * RUNS // max(rows, 1)
        clusters = pairs.groups
        if not clusters.any():
            clusters = _sums(pairs.runs.T, run.astype(int).clip(max=RUNS - 1), RUNS)
        clusters = clusters[clusters[:, 0] > 0]

    def difference(estimate: float, gradient: list[float]) -> Difference:
        """By the delta method, from the estimate's gradient in the five means."""
        weights = np.array(gradient, dtype=float)
        weights[0] = -(weights @ means)
        count, squares = rows, weights @ pairs.products @ weights
        if clusters is not None:
            count, squares = len(clusters), ((clusters @ weights) ** 2).sum()
        error = np.sqrt(np.maximum(squares, 0) * count / np.float64(count - 1)) / rows
        margin = stdtrit(count - 1, (1 + level) / 2) * error
        ends = {"lower": finite(estimate - margin), "upper": finite(estimate + margin)}
        return Difference(estimate=finite(estimate), **ends)

    # A model with no error at all has none that could vary.
    first, second = (0.25 / rmse if rmse else 0 for rmse in (own, others))
    rmse = difference(gap and gap / (own + others), [0, first + second, first - second, 0, 0])
    lower, upper = rmse.lower or 0, rmse.upper or 0
    return Comparison(
        model_id=other_id,
        rmse=finite(others),
        mae=finite(absolute),
        rmse_difference=rmse,
        mae_difference=difference(absolute_gap, [0, 0, 0, 1, 0]),
        verdict="better" if upper < -1e-9 * own else "worse" if lower > 1e-9 * own else "unclear",
    )


def _misses(model: FittedModel, piece: pl.DataFrame) -> Floats:
    piece = conformed(piece, columns_judged(model.encoding), model.encoding.conventions)
    scores = Predictor(model).score_every_row(piece)
    return misses_of(outcomes_in(model.encoding, piece), means_of(model.encoding, scores))


def _sums(terms: Floats, clusters: Indices, count: int) -> Floats:
    return np.column_stack([np.bincount(clusters, term, count) for term in terms])
