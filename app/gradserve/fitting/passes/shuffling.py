"""The rows in a random order, a few at a time, however many there are."""

from collections.abc import Iterator
from functools import partial
from operator import add

import numpy as np

from gradserve.fitting.passes.reading import Encoded
from gradserve.fitting.passes.summarising import Summarised
from gradserve.regression.descent.stochastic import Minibatch
from gradserve.regression.design import Indices, Observations, chunks
from gradserve.regression.judging.inference import Whitener
from gradserve.regression.optima.folds import scrambled

HELD_NUMBERS = 8_000_000  # of shuffled rows in memory at once


def batches(
    table: Summarised, mapping: Whitener, size: int, epochs: int, seed: int
) -> Iterator[Minibatch]:
    """The order depends on nothing but the rows' numbers and the seed."""
    mean_weight = table.summary.weight / table.summary.rows
    for epoch in range(epochs):
        left: Observations | None = None
        for rows in _shuffled(table, seed * 1_000_003 + epoch):
            rows = Observations.joined([left, rows]) if left else rows
            whole = len(rows) // size * size
            yield from _cut(rows[:whole], mapping, size, mean_weight)
            left = rows[whole:]
        if left:
            yield from _cut(left, mapping, size, mean_weight)


def _shuffled(table: Summarised, seed: int) -> Iterator[Observations]:
    """Each pass takes a random share of every piece, so a sorted file is mixed as well as any."""
    design = table.sample.rows.design
    numbers = table.summary.rows * (design.dense.shape[1] + 2 * design.places.shape[1] + 2)
    passes = -(-numbers // HELD_NUMBERS)
    for share in range(passes):
        parts = table.reduce(partial(_share, seed, share, passes), add, lambda _: None)
        order = np.argsort(np.concatenate([keys for keys, _ in parts]))
        yield Observations.joined([rows for _, rows in parts])[order]


def _share(seed: int, share: int, passes: int, own: Encoded) -> list[tuple[Indices, Observations]]:
    keys = (scrambled(own.numbers, seed) >> np.uint64(1)).astype(np.intp)
    chosen = np.flatnonzero((keys >> 31) * passes >> 32 == share)
    return [(keys[chosen], own.rows[chosen])]


def _cut(
    rows: Observations, mapping: Whitener, size: int, mean_weight: float
) -> Iterator[Minibatch]:
    width = size * len(mapping.offset) * (1 + rows.design.places.shape[1])
    for run in chunks(-(-len(rows) // size), width):
        own = rows[run.start * size : run.stop * size]
        offsets = np.zeros(len(own)) if own.design.offset is None else own.design.offset
        z, weights = mapping.apply(own.design), own.each_weight / mean_weight
        for start in range(0, len(own), size):
            part = slice(start, start + size)
            yield Minibatch(z[part], own.target[part], weights[part], offsets[part])
