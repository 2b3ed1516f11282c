"""`auto_terms` beside scikit-learn's default gradient boosting, on rows that neither has seen."""

import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import psutil
import statsmodels.api as sm
from sklearn import datasets
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import log_loss, mean_squared_error
from threadpoolctl import threadpool_limits

from bench.measure import heading, row
from gradserve.model.prediction import Predictor
from tests.harness.fits import fitted, frame
from tests.harness.shapes import bent, hourly_demand, stores

FOLDS, ONE_FOLD_ROWS = 5, 5000  # on a larger table, one fold is precise enough


def bundled(name, drop=()):
    return getattr(sm.datasets, name).load_pandas().data.drop(columns=list(drop))


def tables(real):
    """Those that the search was developed on, and those that were kept from it."""

    def read(name, drop=(), **options):
        return pd.read_csv(real / name, na_values="?", **options).drop(columns=list(drop))

    penguins = read("penguins_raw.csv").iloc[:, [2, 4, 7, 9, 10, 11, 12, 13, 14, 15]]
    developed = {
        "California housing": (read("housing.csv"), "median_house_value"),
        "insurance": (read("insurance.csv"), "charges"),
        "Auto": (read("Auto.csv", ["name"]), "mpg"),
        "Hitters": (read("Hitters.csv", index_col=0), "Salary"),
        "red wine": (read("winequality-red.csv", sep=";").drop_duplicates(), "quality"),
        "diabetes": (datasets.load_diabetes(as_frame=True).frame, "target"),
        "hourly demand, made up": (pd.DataFrame(hourly_demand(0, 17_000)), "y"),
    }
    kept_back = {
        "Advertising": (read("Advertising.csv", index_col=0), "Sales"),
        "penguins": (penguins, "Body Mass (g)"),
        "RAND doctor visits": (bundled("randhie"), "mdvis"),
        "Fair's affairs": (bundled("fair"), "affairs"),
        "election 1996": (bundled("anes96", ["vote"]), "PID"),
        "Grunfeld": (bundled("grunfeld"), "invest"),
        "travel modes": (bundled("modechoice", ["individual"]), "invc"),
        "STAR schools": (bundled("star98", ["NBELOW"]), "LOWINC"),
    }
    return developed, kept_back


def yes_or_no():
    fair, visits = bundled("fair"), bundled("randhie")
    return {
        "breast cancer": (datasets.load_breast_cancer(as_frame=True).frame, "target"),
        "vote 1996": (bundled("anes96"), "vote"),
        "any affair": (fair.assign(affairs=(fair["affairs"] > 0) * 1), "affairs"),
        "any doctor visit": (visits.assign(mdvis=(visits["mdvis"] > 0) * 1), "mdvis"),
    }


def for_boosting(table):
    """It is given the parts of a date, and told which columns are categories."""
    table = table.copy()
    for name in table.select_dtypes("datetime"):
        when = table[name].dt
        table = table.assign(hour=when.hour, weekday=when.weekday, month=when.month)
        table[name] = table[name].astype("int64")
    return table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))


def errors(table, target, binary=False):
    """Of the plain model, `auto_terms` and boosting, then what `auto_terms` said of itself."""
    table = table.dropna(subset=target).reset_index(drop=True)
    y, x = table[target].to_numpy(float), for_boosting(table.drop(columns=target))
    ours = frame(
        {n: pl.Series(c.astype(object).where(c.notna(), None).tolist()) for n, c in table.items()}
    )
    folds, losses, said = np.random.default_rng(0).permutation(len(y)) % FOLDS, [], []
    for fold in range(1 if len(y) > ONE_FOLD_ROWS else FOLDS):
        test = folds == fold
        known, predictions = ours.filter(~test).to_dict(), []
        for auto in (False, True):
            done = fitted(known, target, auto_terms=auto, validation="rows")
            predictions.append(Predictor(done.model).score_every_row(ours.filter(test)).predictions)
        said.append(done.result.metrics.cv_log_loss if binary else done.result.validation.rmse)
        kind = HistGradientBoostingClassifier if binary else HistGradientBoostingRegressor
        model = kind(random_state=0).fit(x[~test], y[~test])
        predictions.append(model.predict_proba(x[test])[:, 1] if binary else model.predict(x[test]))
        loss = log_loss if binary else mean_squared_error
        losses.append([loss(y[test], own) for own in predictions])
    return *np.mean(losses, axis=0) ** (1 if binary else 0.5), np.mean(said)


def compare(title, chosen, binary=False):
    heading(title, "rows", "boosting", "plain / boosting", "auto / boosting", "true / reported")
    ratios = []
    for name, (table, target) in chosen.items():
        plain, auto, boosting, said = errors(table, target, binary)
        ratios.append([plain / boosting, auto / boosting, auto / said])
        row(name, f"{len(table):,}", f"{boosting:.4g}", *(f"{ratio:.2f}" for ratio in ratios[-1]))
    row("geometric mean", "", "", *(f"{mean:.2f}" for mean in np.exp(np.log(ratios).mean(axis=0))))


def timings():
    heading("in memory", "seconds", "CPU seconds", "terms", "cores busy before")
    for name, data, options in (
        ("`auto_terms`, 20,000 × 20", bent(0, 20_000, 20), {"auto_terms": True}),
        ("`auto_terms`, 1,000,000 × 20", bent(0, 1_000_000, 20), {"auto_terms": True}),
        ("200,000 levels on 2,000,000 rows", stores(0, 2_000_000, 200_000)[0], {}),
    ):
        table, busy = frame(data).to_dict(), psutil.cpu_percent(1)
        began, used = time.perf_counter(), time.process_time()
        with threadpool_limits(1):  # as in a worker
            done = fitted(table, **options)
        spent = time.perf_counter() - began, time.process_time() - used
        row(name, *(f"{each:.1f}" for each in spent), len(done.model.slopes), f"{busy:.0f}%")


def run(_folder):
    timings()
    if not (data := os.environ.get("GRADSERVE_REFERENCE_DATA")):
        print("\nNo comparison with boosting: GRADSERVE_REFERENCE_DATA names no folder.")
        return
    developed, kept_back = tables(Path(data) / "real")
    compare("RMSE, tables used in development", developed)
    compare("RMSE, tables kept back", kept_back)
    compare("log loss", yes_or_no(), binary=True)
