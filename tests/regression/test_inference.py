"""Standard errors, tests and intervals, against statsmodels and answers worked by hand."""

import numpy as np
import pytest
import statsmodels.api as sm
from pytest import approx
from statsmodels.stats.outliers_influence import variance_inflation_factor

from tests.harness.server import notes, ok
from tests.harness.tables import B, columns, estimates, problem, with_ones


def summary(api, model, **params):
    return api.get(f"/models/{model['id']}/summary", **params)


def column(table, name):
    return [term[name] for term in table["terms"]]


def test_errors_are_those_worked_by_hand(each_api):
    classical = summary(each_api, each_api.train(B))
    robust = summary(each_api, each_api.train(B, standard_errors="hc3"))
    tiny = summary(each_api, each_api.train({**B, "x": [x * 1e-9 for x in B["x"]]}))
    assert column(classical, "term") == ["(intercept)", "x"]
    assert column(classical, "std_error") == approx([0.938083, 0.282843], abs=1e-6)
    assert column(robust, "std_error") == approx([1.689237, 0.429760], abs=1e-6)
    assert [column(classical, "p")[1], column(tiny, "p")[1]] == approx([0.124027] * 2, abs=1e-6)


@pytest.mark.parametrize(
    ("of", "bounds"), [("observation", [1.675078, 9.924922]), ("mean", [2.814601, 8.785399])]
)
def test_intervals_are_those_worked_by_hand(api, of, bounds):
    answer = api.predict(api.train(B), x=6, _interval=0.95, _interval_of=of)
    assert [answer["prediction"], answer["lower"], answer["upper"]] == approx([5.8, *bounds])


def test_a_weight_of_zero_drops_its_row(api):
    model = api.train({"x": [1, 2, 3, 4], "y": [1, 3, 2, 100], "w": [1, 2, 1, 0]}, weights="w")
    assert estimates(model) == approx([1.25, 0.5])
    assert (model["metrics"]["rows"], model["features"]) == (3, ["x"])


@pytest.mark.parametrize("errors", ["classical", "hc3"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("rows", "levels"), [(60, 3), (700, 70)])
def test_every_figure_equals_statsmodels(api, rows, levels, intercept, weighted, errors):
    x, y = problem(rows + intercept + 2 * weighted, rows, 3)
    weights = np.random.default_rng(0).uniform(0.2, 5, rows) if weighted else np.ones(rows)
    group = np.arange(rows) % levels
    design = np.column_stack([x, np.eye(levels)[group][:, int(intercept) :]])
    design = with_ones(design) if intercept else design
    fit = sm.WLS(y, design, weights, hasconst=intercept).fit(
        cov_type="HC3" if errors == "hc3" else "nonrobust", use_t=True
    )
    data = columns(x, y, g=[f"g{g:02}" for g in group], w=weights)
    options = {"weights": "w"} if weighted else {"exclude": ["w"]}

    model = api.train(data, fit_intercept=intercept, standard_errors=errors, **options)

    table, first = summary(api, model, level=0.9), int(not intercept)
    lower, upper = fit.conf_int(0.1).T
    expected = {"estimate": fit.params, "std_error": fit.bse, "t": fit.tvalues, "p": fit.pvalues}
    for name, values in {**expected, "lower": lower, "upper": upper}.items():
        assert column(table, name)[first:] == approx(values, rel=1e-6), name
    wald = fit.f_test(np.eye(design.shape[1])[int(intercept) :])
    assert (table["f_statistic"], table["f_p_value"]) == approx((wald.fvalue, wald.pvalue))
    assert table["df_residual"] == fit.df_resid
    metrics = {
        "sse": fit.ssr,
        "r2": fit.rsquared,
        "adjusted_r2": fit.rsquared_adj,
        "residual_std_error": fit.scale**0.5,
        "log_likelihood": fit.llf,
        "aic": fit.aic + 2,  # R counts the variance as a parameter; statsmodels does not
        "bic": fit.bic + np.log(rows),
    }
    assert {name: model["metrics"][name] for name in metrics} == approx(metrics)
    frame = fit.get_prediction(design, weights=1).summary_frame(0.2)
    kinds = [("mean", "mean"), *[("observation", "obs")] * (errors == "classical")]
    for of, prefix in kinds:
        path = f"/models/{model['id']}/predict"
        answer = api.post(path, {"data": data}, _interval=0.8, _interval_of=of)
        assert answer["lower"] == approx(frame[f"{prefix}_ci_lower"].to_numpy())
        assert answer["upper"] == approx(frame[f"{prefix}_ci_upper"].to_numpy())


def test_inflation_and_standardised_slopes_equal_their_definitions(api):
    x, y = problem(7)
    table = summary(api, api.train(columns(x, y)))
    inflation = [variance_inflation_factor(with_ones(x), i) for i in range(1, 5)]
    standardised = np.linalg.lstsq((x - x.mean(0)) / x.std(0), (y - y.mean()) / y.std())[0]
    assert column(table, "vif")[1:] == approx(inflation)
    assert column(table, "standardized")[1:] == approx(standardised)


@pytest.mark.parametrize(
    ("data", "options", "reason"),
    [
        (B, {"penalty": {"strength": 1}}, "penalty"),
        (B, {"max_iterations": 1}, "converge"),
        ({"x": [1, 2], "y": [3, 5]}, {}, "degrees of freedom"),
    ],
)
def test_figures_that_do_not_hold_are_null_with_the_reason(api, data, options, reason):
    model = api.train(data, **options)
    table, answer = (
        summary(api, model),
        api.predict(model, x=2, _interval=0.95, _interval_of="mean"),
    )
    for name in ("std_error", "t", "p", "lower", "upper"):
        assert set(column(table, name)) == {None}
    assert (table["f_statistic"], answer["lower"], answer["upper"]) == (None, None, None)
    assert reason in notes(table)["no_inference"]["message"]
    assert reason in notes(answer)["no_inference"]["message"]


def test_the_text_table_keeps_a_name_on_its_line(api):
    model = api.train({"a\n\x1b[2Jb": B["x"], "y": B["y"]})
    response = api.http.get(f"/models/{model['id']}/summary", headers={"Accept": "text/plain"})
    assert response.text.splitlines()[2].split()[:3] == ["a\\n\\x1b[2Jb", "0.6", "0.282843"]


def test_intervals_cover_their_share_of_new_outcomes(api):
    # With 12 rows the t distribution matters: normal limits would cover about 91%.
    shares = []
    for seed in range(100):
        x, y = problem(seed, 112, 3)
        model = api.train(columns(x[:12], y[:12]), cv_folds=0)
        rest = {"data": columns(x[12:], y[12:])}
        shares.append(api.post(f"/models/{model['id']}/evaluate", rest)["interval_coverage"])
    assert np.mean(shares) == approx(0.95, abs=0.02)


def test_evaluation_is_the_same_however_the_rows_come(each_api):
    path = f"/models/{each_api.train(B)['id']}/evaluate"
    data = {"x": [1, 2, 3, 4], "y": [3.8, 2.4, 14, None]}  # errors of 1, -1 and 10
    expected = {"rows": 3, "rmse": 34**0.5, "mae": 4, "interval_coverage": 2 / 3}
    expected["r2"] = 1 - 102 / (3 * np.var([3.8, 2.4, 14]))
    for answer in (
        each_api.post(path, {"data": data}),
        each_api.post(path, {"X": [[x] for x in data["x"]], "y": data["y"]}),
        each_api.post(path, {"dataset_id": each_api.post("/datasets", {"data": data})["id"]}),
        ok(each_api.http.post(path, content=b"x,y\n1,3.8\n2,2.4\n3,14\n4,\n")),
    ):
        assert {name: answer[name] for name in expected} == approx(expected)
        assert "rows_dropped" in notes(answer)
