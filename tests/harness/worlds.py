"""Made-up processes, from which come both a table to train on and the rows that follow it.

In each, y is 1 + 2·x1 plus errors, and x2 to x4 tell nothing of it, unless it says otherwise.
"""

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from tests.harness.fits import fitted, scored, summary

IDLE = ("x2", "x3", "x4")


def _table(x, errors, **more):
    return {
        **{f"x{n + 1}": own for n, own in enumerate(x.T)},
        **more,
        "y": 1 + 2 * x[:, 0] + errors,
    }


def _apart(make):
    return lambda random, rows: (make(random, rows), make(random, 4000))


def _in_time(make):
    def world(random, rows):
        later = rows // 10
        table = make(random, rows + later)
        table["day"] = np.datetime64("2020-01-01") + np.arange(rows + later)
        return tuple(
            {n: c[part] for n, c in table.items()} for part in (slice(rows), slice(rows, None))
        )

    return world


@_apart
def independent(random, rows):
    return _table(random.normal(size=(rows, 4)), random.normal(size=rows))


def repeated(random, rows):
    table, later = independent(random, rows // 4)
    order = random.permutation(np.arange(rows) // 4)
    return {name: column[order] for name, column in table.items()}, later


@_apart
def grouped(random, rows):
    """Ten rows a patient, who has most of the features' spread and of the errors'."""
    patient = np.arange(rows) // 10
    shared = random.normal(size=(rows // 10, 5))[patient] + 0.5 * random.normal(size=(rows, 5))
    return _table(shared[:, :4], shared[:, 4], patient_id=patient)


@_in_time
def time_ordered(random, rows):
    """Features and errors each keep 0.7 of the day before."""
    series = lfilter([1], [1, -0.7], random.normal(size=(rows, 5)), axis=0)
    return _table(series[:, :4], series[:, 4])


@_in_time
def random_walks(random, rows):
    walks = random.normal(size=(rows, 5)).cumsum(axis=0)
    return {**_table(walks[:, :4], 0), "y": walks[:, 4]}


@_apart
def uneven(random, rows):
    """y = 10·x1 + 2·x1·noise, with log-normal features."""
    x = random.lognormal(size=(rows, 4))
    return {**_table(x, 0), "y": x[:, 0] * (10 + 2 * random.normal(size=rows))}


@_apart
def heavy_tailed(random, rows):
    return _table(random.normal(size=(rows, 4)), random.standard_t(3, rows))


WORLDS = {
    "independent": independent,
    "repeated": repeated,
    "grouped": grouped,
    "time-ordered": time_ordered,
    "random walks": random_walks,
    "uneven": uneven,
    "heavy-tailed": heavy_tailed,
}


@dataclass(frozen=True)
class Honesty:
    ratio: float  # the median of true error over reported error
    false_positives: float  # at 0.05
    coverage: np.ndarray  # of 90% intervals, in each tenth of the prediction
    kinds: list[str]  # of standard error


def honesty(world, seeds, rows=1000):
    ratios, p_values, coverage, kinds = [], [], [], []
    for seed in range(seeds):
        table, later = world(np.random.default_rng(seed), rows)
        done = fitted(table)
        scores, tests = scored(done, later, interval=0.9), summary(done)
        misses = later["y"] - scores.predictions
        ratios.append(np.sqrt(np.mean(misses**2)) / done.result.validation.rmse)
        p_values += [term.p for term in tests.terms if term.term in IDLE]
        inside = (scores.bounds[0] <= later["y"]) & (later["y"] <= scores.bounds[1])
        coverage.append(
            [part.mean() for part in np.array_split(inside[scores.predictions.argsort()], 10)]
        )
        kinds.append(tests.standard_errors)
    return Honesty(np.median(ratios), np.mean(np.less(p_values, 0.05)), np.mean(coverage, 0), kinds)
