"""Drift: whether some rows lie where a model's training rows did."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import polars as pl

from gradserve.errors import quoted
from gradserve.model.distributions import (
    Distribution,
    Distributions,
    counts_in,
    feature_values,
    of_encoding,
)
from gradserve.model.fitted import FittedModel
from gradserve.model.prediction import Predictor
from gradserve.regression.design import Floats
from gradserve.regression.judging.metrics import finite
from gradserve.regression.judging.shares import Gaps, one_gap, range_gaps, set_gaps
from gradserve.schemas.base import Note
from gradserve.schemas.drift import Drift, Shift
from gradserve.schemas.models import Result

# A bound on false alarms over all features together. It is loose: they are ten times rarer.
CHANCE = 0.02

_NO_SAMPLE = Note(
    code="ranges_only",
    message="This model kept no sample of its numbers, so they count as moved only where they "
    "leave the training range, and the prediction is not judged. Retrain it for the whole answer.",
)


@dataclass(frozen=True)
class Counts:
    """Of some rows, which add up across pieces. The key None is the prediction's."""

    rows: int
    bins: dict[str | None, Floats]  # and last, the blanks
    sums: dict[str | None, float]

    def __add__(self, later: "Counts") -> "Counts":
        return Counts(
            self.rows + later.rows,
            {key: counts + later.bins[key] for key, counts in self.bins.items()},
            {key: total + later.sums[key] for key, total in self.sums.items()},
        )


def training_of(result: Result, model: FittedModel) -> Distributions:
    assert result.metrics
    return model.distributions or of_encoding(model.encoding, result.metrics.rows)


@np.errstate(over="ignore", invalid="ignore")
def counts_of(model: FittedModel, training: Distributions, piece: pl.DataFrame) -> Counts:
    counts = Counts(piece.height, {}, {})

    def count(key: str | None, own: Distribution, binned: Floats, summed: Floats) -> None:
        counts.bins[key] = counts_in(own.edges, binned)
        counts.sums[key] = float(np.nansum(summed) if counts.bins[key][-1] else summed.sum())

    for name, values in feature_values(model.encoding, piece):
        count(name, training.features[name], values, values)
    if training.prediction:
        actual, timeless = predictions(model, piece, training.times)
        count(None, training.prediction, timeless, actual)
    return counts


def predictions(
    model: FittedModel, piece: pl.DataFrame, times: Collection[str]
) -> tuple[Floats, Floats]:
    """As they are, and with each time at its average: a trend that goes on is no drift."""
    predictor = Predictor(model)
    actual = predictor.score_every_row(piece).predictions
    if not times:
        return actual, actual
    timeless = pl.DataFrame([c.clear(len(c)) if c.name in times else c for c in piece])
    return actual, predictor.score_every_row(timeless).predictions


def drift_of(model_id: str, training: Distributions, counts: Counts, notes: list[Note]) -> Drift:
    def shift(key: str | None, own: Distribution) -> Shift:
        return _shift(training, own, counts.bins[key], counts.sums[key])

    features = {name: shift(name, own) for name, own in training.features.items()}
    prediction = shift(None, training.prediction) if training.prediction else None
    drifted = [name for name, own in features.items() if own.drifted]
    drifted.sort(key=lambda name: features[name].distance or 0, reverse=True)
    own_notes = [] if prediction else [_NO_SAMPLE]
    if drifted or (prediction and prediction.drifted):
        own_notes.insert(0, _warning({name: features[name] for name in drifted}, prediction))
    return Drift(
        model_id=model_id,
        rows=counts.rows,
        drifted=drifted,
        features=features,
        prediction=prediction,
        notes=[*own_notes, *notes],
    )


def _shift(training: Distributions, own: Distribution, counts: Floats, total: float) -> Shift:
    before, after, rows = np.array(own.counts), counts[:-1], counts.sum()
    filled, sampled = after.sum(), before.sum()
    chance = CHANCE / (len(training.features) + 1)
    largest, drifted = None, False

    def judge(gaps: Gaps, old: float, new: float, among: list[tuple[float, float]]) -> None:
        nonlocal largest, drifted
        sizes = _effective(among, old, old / training.rows), _effective(among, new, 1)
        largest = max(largest or 0, gaps.largest)
        drifted |= gaps.are_real(*sizes, chance)

    # A season excuses values that training has seen, but never blanks or new ground.
    clusters = list(zip(training.cluster_rows, own.likeness, strict=True))
    grouped = clusters[:-1] if training.by_time else clusters
    if own.blank is not None:
        judge(one_gap(own.blank, counts[-1] / rows), training.rows, rows, grouped)
    if filled and sampled:
        outside = after[0] + (own.kind != "time") * after[-1]
        judge(one_gap(before[0] / sampled, outside / filled), sampled, filled, grouped)
        if own.kind != "time":
            gaps = set_gaps if own.kind == "category" else range_gaps
            judge(gaps(before, after), sampled, filled, clusters)
    is_category = own.kind == "category"
    return Shift(
        drifted=drifted,
        distance=largest,
        blank=counts[-1] / rows,
        unseen=after[0] / rows if is_category else 0,
        out_of_range=0 if is_category else (after[0] + after[-1]) / rows,
        mean=finite(total / filled) if filled and own.mean is not None else None,
        training_mean=own.mean,
    )


def _effective(clusters: list[tuple[float, float]], rows: float, share: float) -> float:
    """Kish's effective size, for rows that hold this share of each cluster that they touch."""
    effects = [min((size - 1) * share, rows - 1) * alike for size, alike in clusters]
    return rows / (1 + max([0, *effects]))


def _warning(features: dict[str, Shift], prediction: Shift | None) -> Note:
    moves = [f"{quoted(name)} {_how(own)}" for name, own in list(features.items())[:3]]
    if more := len(features) - len(moves):
        moves.append(f"{more:,} more features have moved")
    if prediction and prediction.drifted:
        moves.append(f"the prediction {_how(prediction)}")
    message = f"These rows differ from those of training: {'; '.join(moves)}."
    return Note(code="drift", message=message, columns=list(features)[:20], severity="warning")


def _how(shift: Shift) -> str:
    shares = {"blank": shift.blank, "new": shift.unseen, "out of range": shift.out_of_range}
    facts = [f"{share:.0%} {what}" for what, share in shares.items() if share >= 0.05]
    if shift.mean is not None:
        facts.insert(0, f"mean {shift.training_mean:.4g}, now {shift.mean:.4g}")
    return f"has moved by {shift.distance:.2f}" + (f" ({', '.join(facts)})" if facts else "")
