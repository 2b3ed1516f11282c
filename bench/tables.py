"""Made-up tables: correlated columns in unequal units."""

import numpy as np
import polars as pl

from bench.measure import WORK

SEED = 41
CELLS_AT_ONCE = 20_000_000


def frame(rows, numbers, levels=(), seed=0, family="gaussian"):
    """The units and coefficients depend on the shape alone, and the rows on the seed too."""
    fixed, random = np.random.default_rng([SEED, numbers]), np.random.default_rng([SEED, 0, seed])
    # Each column shares half of its variance with all the others.
    unit = (random.normal(size=(rows, numbers)) + random.normal(size=(rows, 1))) / 2**0.5
    y = 3 + unit @ fixed.normal(size=numbers) + random.normal(size=rows)
    x = (unit + fixed.normal(size=numbers)) * 10 ** fixed.uniform(-1, 3, numbers)
    columns = {f"x{i}": column for i, column in enumerate(x.T)}
    for count in levels:
        level = random.integers(count, size=rows)
        y += fixed.normal(size=count)[level]
        columns[f"c{count}"] = pl.Series([f"v{i:04}" for i in range(count)]).gather(level)
    signal = unit @ fixed.normal(size=numbers) / numbers**0.5
    if family == "binomial":
        y = (1.5 * signal + random.logistic(size=rows) > 0).astype(int)
    elif family == "poisson":
        y = random.poisson(np.exp(1 + signal / 2))
    return pl.DataFrame({**columns, "y": y}).with_columns(pl.col(pl.Float64).round_sig_figs(7))


def csv_file(rows, numbers, levels=(), family="gaussian"):
    """Its path. It is kept for the next run."""
    path = WORK / f"{'-'.join(map(str, (family, SEED, rows, numbers, *levels)))}.csv"
    if not path.exists():
        step = CELLS_AT_ONCE // numbers
        with path.with_suffix(".part").open("wb") as file:
            for start in range(0, rows, step):
                part = frame(min(step, rows - start), numbers, levels, start, family)
                part.write_csv(file, include_header=not start)
        path.with_suffix(".part").rename(path)
    return path
