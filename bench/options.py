"""The time of a job on a stored dataset, for each kind of option."""

import numpy as np
import polars as pl

from bench.measure import heading, in_pieces, row, shown
from bench.tables import frame
from tests.harness.server import Server, ok

SIZES = (2_000, 500_000)
LASSO = {"strength": "auto", "l1_ratio": 1}
NUMBERS = [f"x{n}" for n in range(14)]
OPTIONS = {
    "none": {},
    "HC3": {"standard_errors": "hc3"},
    "held out by time": {"validation": {"time": "day"}},
    "held out by group": {"validation": {"group": "c400"}},
    "a fifth power and a product": {"polynomial": {"x0": 5}, "interactions": [["x1", "x2"]]},
    "parts of a date": {"features": [*NUMBERS, "day"], "date_parts": {"day": ["month", "weekday"]}},
    "three curves": {"splines": NUMBERS[:3]},
    "400 pooled levels": {"features": [*NUMBERS, "c400"], "pooled": ["c400"]},
    "bounds": {"bounds": {"x0": [0, None], "x1": [None, 0]}},
    "an automatic lasso": {"penalty": LASSO},
    "`auto_terms`": {"auto_terms": True},
    "minibatch": {"optimizer": "minibatch"},
    "adam": {"optimizer": "adam"},
    "binomial": {"target": "yes"},
    "binomial, an automatic lasso": {"target": "yes", "penalty": LASSO},
    "binomial, `auto_terms`": {"target": "yes", "auto_terms": True},
    "multinomial, four classes": {"target": "class"},
    "poisson": {"target": "count", "family": "poisson"},
    "tweedie": {"target": "count", "family": "tweedie"},
    "huber": {"family": "huber"},
    "quantile": {"family": "quantile"},
}
SHAPES = {
    "20,000 × 300": ((20_000, 300), {}),
    "20,000 × 300, a lasso path": ((20_000, 300), {"penalty": LASSO}),
    "20,000 × 300, a ridge path": ((20_000, 300), {"penalty": {"strength": "auto"}}),
    "200,000 rows, 3,000 terms": ((200_000, 5, (3000,)), {}),
    "50 × 200, a lasso of strength 1e-9": ((50, 200), {"penalty": LASSO | {"strength": 1e-9}}),
}


def run(folder):
    with Server(folder) as server:
        datasets = [_stored(server, table(rows)) for rows in SIZES]
        heading("a job with 14 numbers and", *(f"{rows:,} rows" for rows in SIZES))
        for work, options in OPTIONS.items():
            row(work, *(_job(server, each, {"features": NUMBERS} | options) for each in datasets))
        heading("a job on", "time")
        for work, (shape, options) in SHAPES.items():
            row(work, _job(server, _stored(server, frame(*shape)), options))


def table(rows):
    rank = pl.col("y").rank() / rows
    return frame(rows, len(NUMBERS), (400,)).with_columns(
        day=pl.date(2020, 1, 1) + pl.duration(days=pl.int_range(rows) * 1500 // rows),
        yes=rank > 0.6,
        count=pl.Series(np.random.default_rng(0).poisson(1, rows)) + (rank * 5).floor(),
        **{"class": "k" + (rank * 3.99).cast(pl.Int8).cast(pl.String)},
    )


def _stored(server, rows):
    return ok(server.http.post("/datasets", **in_pieces(rows.write_csv().encode())))["id"]


def _job(server, dataset, options):
    """The better of two."""
    times = []
    for _ in range(2):
        server.train(dataset_id=dataset, features=[])  # so that the next job reads the rows
        model = server.train(dataset_id=dataset, **options)
        assert model["training"]["converged"] or "optimizer" in options, model
        times.append(model["training"]["seconds"])
    return shown(min(times))
