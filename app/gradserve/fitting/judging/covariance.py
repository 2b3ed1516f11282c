"""How far the coefficients could be off, by the kind of standard error that the residuals allow."""

from dataclasses import dataclass, replace
from functools import partial
from operator import add
from typing import Literal, NamedTuple

import numpy as np

from gradserve.errors import quoted
from gradserve.fitting.judging.influence import Influence
from gradserve.fitting.passes.reading import Encoded
from gradserve.fitting.passes.summarising import Summarised
from gradserve.fitting.progress import Report
from gradserve.fitting.splits import BIN_NUMBERS, REPEATS, no_groups
from gradserve.regression.design import Floats, Indices, triangular
from gradserve.regression.families import Quantile
from gradserve.regression.judging import diagnostics, sandwich
from gradserve.regression.judging.inference import NORMAL, Covariance
from gradserve.regression.sums.moments import Moments, moments
from gradserve.schemas.training import ErrorKind, StandardErrors

_Binning = Literal["times", "groups", "numbers"]
AMPLE = 500  # rows a parameter, from which a model with curves is spared the cost of leverage


class Choice(NamedTuple):
    kind: ErrorKind
    why: str


def covariance_of(
    table: Summarised,
    influence: Influence,
    parameters: int,
    independent: Choice,
    report: Report,
    asked: StandardErrors,
) -> Covariance:
    """Unless other errors are `asked` for, rows that prove `independent` get those."""
    split, rows, auto = table.reader.split, table.summary.rows, asked == "auto"
    freedom = rows - parameters if influence.family.has_dispersion else NORMAL
    family = influence.family
    if isinstance(family, Quantile):  # its density rests on the rows in the tail
        freedom = max(round(freedom * min(family.level, 1 - family.level)), 1)
    classical = Covariance("classical", "the options say so", freedom, influence.sigma)

    def chosen(why: str, root: Floats | None = None, **fields: object) -> Covariance:
        root = None if root is None else influence.with_bias(root)
        own = replace(classical, root=influence.for_model(root), **fields)  # type: ignore[arg-type]
        return replace(own, why=why) if auto else own

    def binned(by: _Binning, count: int) -> _Bins:
        work, merge = partial(_binned, influence, by, count), partial(_piled, count)
        return _joined(table.reduce(work, merge, report))

    groups = split.groups if split.groups and len(split.groups) > 1 else None
    if asked == "cluster" and not groups:
        raise no_groups()
    # With two groups, whatever tells them apart leaves no spread between them to measure.
    telling = auto and groups and len(groups) > 2 and not 1 < split.copies < REPEATS
    if split.times and (asked == "hac" or (auto and split.by == "time")):
        bins = binned("times", len(split.times))
        sums, squares, _, counts = bins.figures
        if len(sums) > 1 and (not auto or diagnostics.correlated_in_time(sums, squares, counts)):
            scores = influence.whitened(bins.sums[:-1]) / influence.weight
            root, freedom, lags = sandwich.newey_west(scores, sums, rows, parameters)
            why, clusters = f"residuals are correlated in the order of {quoted(split.column)}", None
            if groups and telling and _agree_in_groups(influence, table.sample):
                bins = binned("groups", len(groups))
                more, fewer, clusters = _clustered(bins, influence, rows, parameters)
                root = triangular(np.hstack([root, more]).T).T
                freedom = min(freedom, fewer)
                why += f", and within {quoted(*groups.columns)}"
            return chosen(why, root, kind="hac", freedom=freedom, lags=lags, clusters=clusters)
    if groups and (asked == "cluster" or telling):
        bins = binned("groups", len(groups))
        root, freedom, clusters = _clustered(bins, influence, rows, parameters)
        why = "are repeated" if split.copies > 1 else f"share a value of {quoted(*groups.columns)}"
        return chosen(f"rows {why}", root, kind="cluster", freedom=freedom, clusters=clusters)
    kind, why = independent
    if (kind if auto else asked) != "hc3":
        return chosen(why)
    if family.link == "softmax":
        # A row has a score for each class, and no one leverage: each is a cluster of its own.
        most = max(BIN_NUMBERS // (influence.coefficients.slopes.size + 1), 500)
        bins = binned("numbers", min(len(table.rows), most))
        scores = influence.whitened(bins.sums[:-1]) / influence.weight
        return chosen(why, sandwich.clustered(scores, rows, parameters), kind="hc3")
    slight = influence.objective.shrinkage is not None and rows > AMPLE * parameters
    filling = influence.filling(table.reduce(partial(_filling, influence, slight), add, report))
    return chosen(why, sandwich.root_of(filling / influence.weight**2), kind="hc3")


@dataclass(frozen=True)
class _Bins:
    """Those that some rows are in. In the order of time, a piece has few of the many."""

    places: Indices
    sums: Floats  # of (1, x) times each output's score, and then times the weight
    figures: Floats  # sums of the first score, its square, the weight, and 1


def _binned(influence: Influence, by: _Binning, count: int, own: Encoded) -> list[_Bins]:
    places, bins = np.unique(getattr(own, by) % count, return_inverse=True)
    scores, weights = influence.scores(own.rows), influence.weights(own.rows)
    amounts = np.column_stack([scores, weights])
    sums = sandwich.binned_sums(own.rows.design, amounts, bins, len(places))
    figures = [np.bincount(bins, each) for each in (scores[:, 0], scores[:, 0] ** 2, weights, None)]
    return [_Bins(places, sums, np.array(figures, dtype=float))]


def _piled(count: int, first: list[_Bins], second: list[_Bins]) -> list[_Bins]:
    both = first + second
    return both if sum(len(part.places) for part in both) <= 2 * count else [_joined(both)]


def _joined(parts: list[_Bins]) -> _Bins:
    places = np.unique(np.concatenate([part.places for part in parts]))
    outputs, _, width = parts[0].sums.shape
    whole = _Bins(places, np.zeros((outputs, len(places), width)), np.zeros((4, len(places))))
    for part in parts:
        own = np.searchsorted(places, part.places)
        whole.sums[:, own] += part.sums
        whole.figures[:, own] += part.figures
    return whole


def _agree_in_groups(influence: Influence, sample: Encoded) -> bool:
    assert sample.groups is not None
    groups = np.unique(sample.groups, return_inverse=True)[1]
    scores = influence.scores(sample.rows)[:, 0]
    sums, squares, counts = np.array([np.bincount(groups, n) for n in (scores, scores**2, None)])
    return diagnostics.agree_within(sums, squares, counts)


def _clustered(bins: _Bins, influence: Influence, rows: int, parameters: int) -> sandwich.Robust:
    weights = bins.figures[2]  # which for a robust loss may be 0
    centres = bins.sums[-1] / weights[:, None].clip(min=1e-300)
    lengths = (sandwich.whitened(centres, influence.whitener) ** 2).sum(axis=1)
    sums, freedom = sandwich.unabsorbed(
        bins.sums[:-1], centres, lengths * weights / influence.weight
    )
    root = sandwich.clustered(influence.whitened(sums) / influence.weight, rows, parameters)
    return sandwich.Robust(root, freedom, len(weights))


def _filling(influence: Influence, slight: bool, own: Encoded) -> Moments:
    rows, typical = own.rows, influence.weights(own.rows) * influence.sigma**2
    leverage = np.zeros(len(rows)) if slight else influence.leverage(rows)
    weights = sandwich.hc3_weights(influence.scores(rows)[:, 0], leverage, typical)
    return moments(replace(rows, weights=weights), influence.basis)[0]
