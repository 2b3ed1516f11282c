"""Training over HTTP, against H2O-3 and against a plain NumPy loop."""

from itertools import count

import numpy as np
import polars as pl

from bench import peers
from bench.measure import clear, compared, heading, row, shown, train, turn_about
from bench.tables import csv_file
from tests.harness.server import Server

MILLION = (1_000_000, 20)
ROWS = [
    ("850,000 × 26", (850_000, 26), 0, "3×"),
    ("36,000 × 420", (36_000, 420), 0, "3×"),
    ("720,000 × 7, and 5, 80 and 750 levels", (720_000, 7, (5, 80, 750)), 0, "2.5×"),
    ("650 × 8", (650, 8), 0, "2×"),
    ("850,000 × 26, five folds on both sides", (850_000, 26), 5, "5×"),
]


def run(folder):
    with Server(folder) as server:
        with peers.h2o(folder) as h2o:
            heading("training", "gradserve", f"H2O-3 {peers.version('h2o')}", "ratio", "target")
            for work, shape, folds, target in ROWS:
                compared(work, *from_csv(server, h2o, shape, folds), target)
            compared("1,000,000 × 20 again, other descent options", *_again(server, h2o), "4×")
        heading("iterating", "gradserve", "NumPy loop", "ratio", "target")
        compared("10,000 iterations on 1,000,000 × 20", *_iterations(server), "200×")
        _extras(server)


def from_csv(server, h2o, shape, folds, family="gaussian", **rounds):
    content, models = csv_file(*shape, family=family).read_bytes(), []

    def theirs():
        h2o.load(content)
        h2o.train(nfolds=folds, family=family)

    times = turn_about(
        lambda: models.append(train(server, content, cv_folds=folds, family=family)),
        theirs,
        between=lambda: (clear(server), h2o.clear()),
        **({"rounds": 50, "warm": 50} if shape[0] <= 1000 else rounds),
    )
    _check(models[-1], h2o.coefficients(), 1e-4 if family == "gaussian" else 1e-3)
    return times


def _again(server, h2o):
    content, rates, models = csv_file(*MILLION).read_bytes(), count(1), []
    dataset = train(server, content, cv_folds=0)["dataset_id"]
    h2o.clear()
    h2o.load(content)

    def ours():
        options = {"scaling": "standardize", "learning_rate": 0.1 + next(rates) / 1000}
        models.append(server.train(dataset_id=dataset, cv_folds=0, **options))

    times = turn_about(ours, h2o.train, between=models.clear)
    _check(models[-1], h2o.coefficients())
    return times


def _check(model, theirs, tolerance=1e-4):
    ours = {"Intercept": model["intercept"], **model["coefficients"]}
    assert model["training"]["converged"]
    np.testing.assert_allclose(
        [theirs[term] for term in ours], list(ours.values()), tolerance, 1e-6
    )


def _iterations(server):
    """The loop has its rows in memory and standardised; gradserve reads a stored dataset."""
    path = csv_file(*MILLION)
    table = pl.read_csv(path).to_numpy()
    x, y = table[:, :-1], table[:, -1].copy()
    x = np.column_stack([np.ones(len(y)), (x - x.mean(axis=0)) / x.std(axis=0)])
    costs, models = [], []

    def loop():
        beta = np.zeros(x.shape[1])
        costs.clear()
        for _ in range(100):
            errors = x @ beta - y
            costs.append(errors @ errors / (2 * len(y)))
            beta -= 0.05 * (errors @ x) / len(y)

    def ours():
        options = {"scaling": "standardize", "learning_rate": 0.05, "init": "zeros", "cv_folds": 0}
        models.append(
            server.train(dataset_id=dataset, max_iterations=10_000, tolerance=0, **options)
        )

    dataset = train(server, path.read_bytes())["dataset_id"]
    # Another model in between makes the worker forget the summary, so each run reads the rows.
    forget = lambda: server.train(dataset_id=dataset, features=[])  # noqa: E731
    ours_took, loop_took = turn_about(ours, loop, rounds=3, warm=1, between=forget)
    history = server.get(f"/models/{models[-1]['id']}/history")
    np.testing.assert_allclose(history["cost"][:100], costs, rtol=1e-9)
    return ours_took, loop_took * 100


def _extras(server):
    content = csv_file(*MILLION).read_bytes()
    lasso = '{"strength": "auto", "l1_ratio": 1}'
    plain, classical, folds, penalty = turn_about(
        lambda: train(server, content, cv_folds=0),
        lambda: train(server, content, validation="rows", standard_errors="classical"),
        lambda: train(server, content),
        lambda: train(server, content, penalty=lasso),
        rounds=7,
        between=lambda: clear(server),
    )
    heading("upload and train 1,000,000 × 20", "time", "added", "target")
    row("no cross-validation", shown(plain), "", "")
    row(
        "five folds by rows, classical errors", shown(classical), f"{classical / plain - 1:.0%}", ""
    )
    row("five folds, the default", shown(folds), f"{folds / plain - 1:.0%}", "25%")
    row("five folds and an automatic lasso", shown(penalty), f"{penalty / plain - 1:.0%}", "50%")
