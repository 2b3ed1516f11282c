"""`fit` in memory, against NumPy and statsmodels."""

import subprocess
import sys

import numpy as np
import pytest
import statsmodels.api as sm
from pytest import approx

from gradserve.fitting import Progress, Rows, Spec, Stopped, fit
from gradserve.model.packing import model_from, model_parts, statistics_from
from gradserve.schemas.training import TrainOptions
from tests.harness.fits import estimates_of, fitted, frame, scored, summary
from tests.harness.tables import B, columns, problem, with_ones


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("errors", ["classical", "hc3"])
def test_estimates_and_errors_are_those_of_least_squares(seed, errors):
    x, y = problem(seed)
    done = fitted(columns(x, y), standard_errors=errors, piece_rows=7 + seed)
    peer = sm.OLS(y, with_ones(x)).fit(cov_type="HC3" if errors == "hc3" else "nonrobust")
    assert estimates_of(done) == approx(peer.params, rel=1e-9)
    assert [term.std_error for term in summary(done).terms] == approx(peer.bse, rel=1e-9)
    assert scored(done, columns(x, y)).predictions == approx(peer.fittedvalues, rel=1e-9)


def test_the_size_of_a_piece_changes_nothing():
    x, y = problem(1, rows=500)
    data = columns(x, y, kind=np.random.default_rng(0).choice(list("abc"), 500))
    whole, cut = (fitted(data, piece_rows=rows).result for rows in (500, 37))
    assert cut.coefficients == approx(whole.coefficients, rel=1e-10)
    assert cut.metrics.cv_rmse == approx(whole.metrics.cv_rmse, rel=1e-10)


def test_a_stored_model_is_the_fitted_one():
    model = fitted({**B, "twice": [2, 4, 6, 8, 10]}).model
    parts = model_parts(model)
    stored, statistics = model_from(parts.get), statistics_from(parts.get)
    assert list(stored.encoding.types) == ["x"]
    assert (stored.intercept, *stored.slopes) == approx((2.2, 0.6))
    assert statistics.covariance.sigma == approx(0.8**0.5)
    assert statistics.objective.factor == approx(model.objective.factor)


def test_a_fit_stops_when_told():
    with pytest.raises(Stopped):
        fit(Rows.of(frame(B)), Spec(TrainOptions(target="y")), Progress(stopped=True))


@pytest.mark.parametrize(
    ("module", "absent"),
    [
        ("gradserve", {"polars", "scipy", "fastapi", "sqlalchemy"}),
        ("gradserve.fitting", {"fastapi", "sqlalchemy", "obstore", "httpx"}),
    ],
)
def test_an_import_loads_only_what_it_needs(module, absent):
    script = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert module in loaded
    assert not absent & set(loaded)
