"""Correct digits on NIST's sets, beside statsmodels and scikit-learn at their defaults."""

import os
import warnings
from pathlib import Path

import numpy as np
import statsmodels.api as sm
from sklearn.linear_model import LinearRegression

from bench.measure import heading, row
from tests.harness.nist import SETS, certified_set, correct_digits, with_powers
from tests.harness.server import Server
from tests.harness.tables import estimates, with_ones


def run(folder):
    if not (data := os.environ.get("GRADSERVE_REFERENCE_DATA")):
        print("\nNo NIST table: GRADSERVE_REFERENCE_DATA names no folder.")
        return
    heading("correct digits, worst coefficient", "gradserve", "statsmodels", "scikit-learn")
    with Server(folder) as server, warnings.catch_warnings(action="ignore"):
        for name in SETS:
            table, certified = certified_set(Path(data), name)
            intercept, degree = certified["intercept"], certified.get("degree") or 1
            powers = {"x": degree} if degree > 1 else {}
            model = server.train(table, fit_intercept=intercept, polynomial=powers)
            table = with_powers(table, certified)
            x = np.column_stack([values for column, values in table.items() if column != "y"])
            learner = LinearRegression(fit_intercept=intercept).fit(x, table["y"])
            fits = (
                estimates(model)[int(not intercept) :],
                sm.OLS(table["y"], with_ones(x) if intercept else x).fit().params,
                [learner.intercept_, *learner.coef_][int(not intercept) :],
            )
            row(name, *(f"{correct_digits(fit, certified['coefficients']):.1f}" for fit in fits))
