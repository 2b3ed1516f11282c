"""Each kind of standard error, against statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from pytest import approx

from gradserve.model.coefficients import as_text
from tests.harness.fits import fitted, summary
from tests.harness.tables import B, columns, problem, with_ones
from tests.harness.worlds import grouped, time_ordered, uneven


def errors_of(table):
    return [term.std_error for term in table.terms]


def peer(data, **how):
    x = with_ones(np.column_stack([data[f"x{n}"] for n in range(1, 5)]))
    return sm.OLS(data["y"], x).fit(use_t=True, **how)


@pytest.mark.parametrize("rows", [800, 12_000])
def test_groups_get_clustered_errors(rows):
    data = grouped(np.random.default_rng(0), rows)[0]
    found = summary(fitted(data, piece_rows=rows // 3))
    expected = peer(data, cov_type="cluster", cov_kwds={"groups": data["patient_id"]})
    assert (found.standard_errors, found.clusters) == ("cluster", rows // 10)
    assert "'patient_id'" in found.why
    assert errors_of(found) == approx(expected.bse, rel=1e-8)
    assert [term.p for term in found.terms] == approx(expected.pvalues, rel=1e-6)


@pytest.mark.parametrize("rows", [400, 12_000])
def test_correlated_residuals_get_newey_west_errors_in_any_order_of_rows(rows):
    data = time_ordered(np.random.default_rng(0), rows)[0]
    order = np.random.default_rng(1).permutation(rows)
    shuffled = {name: column[order] for name, column in data.items()}
    options = {"exclude": ["day"], "validation": {"time": "day"}, "piece_rows": rows // 3}
    found = summary(fitted(shuffled, **options))
    expected = peer(data, cov_type="HAC", cov_kwds={"maxlags": found.lags, "use_correction": True})
    assert found.standard_errors == "hac"
    assert errors_of(found) == approx(expected.bse, rel=1e-8)


def test_with_no_time_newey_west_goes_by_the_order_of_the_rows():
    data = columns(*problem(0))
    found = summary(fitted(data, standard_errors="hac"))
    expected = peer(data, cov_type="HAC", cov_kwds={"maxlags": found.lags, "use_correction": True})
    assert errors_of(found) == approx(expected.bse, rel=1e-8)


def test_rows_that_share_a_days_luck_count_as_one():
    random, day = np.random.default_rng(0), np.arange(3000) // 30
    x, shock = random.normal(size=(100, 1))[day], random.normal(size=100)[day]
    data = columns(x, shock + random.normal(size=3000)) | {"day": np.datetime64("2024-01-01") + day}
    found = summary(fitted(data, exclude=["day"]))
    assert found.standard_errors == "hac"
    assert found.terms[1].std_error == approx(0.1, rel=0.4)


def test_independent_rows_in_time_order_keep_classical_errors():
    days = np.datetime64("2024-01-01") + np.arange(240) // 3
    tables = (columns(*problem(seed, 240)) | {"day": days} for seed in range(60))
    assert sum(summary(fitted(data)).standard_errors == "classical" for data in tables) >= 56


def test_an_uneven_spread_gets_hc3():
    data = uneven(np.random.default_rng(0), 500)[0]
    found = summary(fitted(data))
    assert (found.standard_errors, "spread" in found.why) == ("hc3", True)
    assert errors_of(found) == approx(peer(data, cov_type="HC3").bse, rel=1e-8)


@pytest.mark.parametrize(("slope", "kind"), [(0.08, "classical"), (0.4, "hc3")])
def test_a_spread_must_vary_enough_to_change_the_errors(slope, kind):
    random = np.random.default_rng(0)
    x = random.normal(size=(5000, 4))
    data = columns(x, x[:, 1] + np.exp(slope * x[:, 0]) * random.normal(size=5000))
    found, ratios = summary(fitted(data)), peer(data, cov_type="HC3").bse / peer(data).bse
    assert (found.standard_errors, "spread" in found.why) == (kind, True)
    assert (abs(ratios - 1).max() < 0.1) == (kind == "classical")


@pytest.mark.parametrize(
    "more", [{}, {"shop_id": np.arange(60) % 10}, {"day": np.arange(60).astype("datetime64[D]")}]
)
def test_an_exact_fit_says_so_unless_an_option_chose_its_errors(more):
    data = {"x": np.arange(60) ** 2 / 7, "y": np.arange(60) ** 2 * 0.3 + 1, **more}
    found = summary(fitted(data))
    assert (found.standard_errors, "exact" in found.why) == ("classical", True)
    assert summary(fitted(data, standard_errors="hc3")).why == "the options say so"


@pytest.mark.parametrize("options", [{}, {"penalty": {"strength": 1}}])
def test_a_summary_with_no_errors_names_neither_their_kind_nor_limits(options):
    found = summary(fitted({"x": range(12), "y": [0] * 6 + [1] * 6}, **options))
    assert found.why is None
    assert "Standard errors: none.\n" in as_text(found)


def test_a_group_of_wild_rows_leaves_a_quantiles_errors_finite():
    data = grouped(np.random.default_rng(0), 200)[0]
    data["y"][:10] += 1e9
    assert np.isfinite(errors_of(summary(fitted(data, family="quantile")))).all()


def test_a_level_that_occurs_once_leaves_the_other_errors_as_they_were():
    data = {"x": [*B["x"], 9], "y": [*B["y"], 0], "kind": list("aaaaab")}
    intercept, slope, lone = errors_of(summary(fitted(data, standard_errors="hc3")))
    assert (intercept, slope) == approx((1.689237, 0.429760), abs=1e-6)
    assert lone > 0.8**0.5
