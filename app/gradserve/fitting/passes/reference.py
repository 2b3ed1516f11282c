"""Recording how the training rows are spread, for drift to be measured against."""

import numpy as np

from gradserve.fitting.passes.summarising import Summarised
from gradserve.model.distributions import (
    BINS,
    Distribution,
    Distributions,
    counts_in,
    feature_values,
    of_encoding,
)
from gradserve.model.drift import predictions
from gradserve.model.fitted import FittedModel
from gradserve.regression.design import Floats, Indices
from gradserve.regression.judging.shares import likeness

SPANS = 20  # stretches of time, whose rows may be alike as those of one season are


def distributions_of(model: FittedModel, table: Summarised) -> Distributions:
    sample, rows, split = table.sampled, table.summary.rows, table.reader.split
    known, clusters = of_encoding(model.encoding, rows).features, _clusters(table)
    # Of the dataset, since rows that training dropped will go on arriving.
    blanks = {column.name: column.missing / column.rows for column in table.rows.profiles}

    def alike(own: Distribution, values: Floats) -> Distribution:
        bins = np.searchsorted(own.edges, values).astype(float) if clusters else values
        return own.model_copy(update={"likeness": [likeness(bins, each) for each in clusters]})

    features = {}
    for name, values in feature_values(model.encoding, sample):
        own = known[name].model_copy(update={"blank": blanks[name]})
        if own.kind == "number":
            is_time = split.by == "time" and name == split.column
            own = own.model_copy(update={"kind": "time"} if is_time else _binned(values, own.edges))
        features[name] = alike(own, values)
    times = [name for name, own in features.items() if own.kind == "time"]
    actual, timeless = predictions(model, sample, times)
    prediction = None
    if np.isfinite(actual.sum() + timeless.sum()):
        bins = _binned(timeless, [timeless.min(), timeless.max()])
        mean = None if model.encoding.outcome.name == "multinomial" else actual.mean()  # of labels
        prediction = Distribution.model_validate({"kind": "number", "mean": mean, **bins})
    pairs = max(sample.height * (sample.height - 1), 1)
    return Distributions(
        rows=rows,
        features=features,
        prediction=prediction and alike(prediction, timeless),
        cluster_rows=[1 + n @ (n - 1) / pairs * (rows - 1) for n in map(np.bincount, clusters)],
        by_time=split.by == "time",
    )


def _clusters(table: Summarised) -> list[Indices]:
    """Each way in which the sampled rows come in sets that may be alike."""
    groups, times = table.sample.groups, table.sample.times
    clusters = [] if groups is None else [groups]
    clusters += [b.of(table.sampled, table.sample.numbers) for b in table.reader.split.other_groups]
    if times is not None and table.reader.split.by == "time":
        clusters += [times, np.searchsorted(np.sort(times), times) * SPANS // len(times)]
    return clusters


def _binned(values: Floats, span: list[float]) -> dict[str, list[float]]:
    """Edges lie between values, so that rounding cannot move a common one to the next bin."""
    ordered = np.sort(values[~np.isnan(values)])
    if not len(ordered):
        return {}
    rounding = 1e-12 * float(abs(ordered).mean()) + 1e-300
    steps = np.flatnonzero(np.diff(ordered) > rounding)
    near = np.searchsorted(steps, np.arange(1, BINS) * len(ordered) // BINS - 1)
    cuts = steps[np.unique(near.clip(max=len(steps) - 1))] if len(steps) else steps
    middles = ordered[cuts] / 2 + ordered[cuts + 1] / 2
    edges = [float(span[0]) - rounding, *middles.tolist(), float(span[-1]) + rounding]
    return {"edges": edges, "counts": counts_in(edges, ordered)[:-1].tolist()}
