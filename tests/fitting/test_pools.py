import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit

from gradserve.errors import Invalid
from tests.harness.fits import codes, estimates_of, fitted, scored, summary
from tests.harness.shapes import bent, stores


@pytest.fixture(params=["in the summary", "kept out of it"])
def either_way(request, monkeypatch):
    if request.param == "kept out of it":
        monkeypatch.setattr("gradserve.features.blocks.LARGE_POOL", 10)


def rmse(predictions, truth):
    return np.sqrt(np.mean((predictions - truth) ** 2))


def test_pooling_is_statsmodels_random_intercept(either_way):
    data, _ = stores(0, 400, 40)
    table = pd.DataFrame({name: list(values) for name, values in data.items()})
    with warnings.catch_warnings(action="ignore"):
        mixed = sm.MixedLM(table["y"], sm.add_constant(table[["x", "size"]]), table["store"])
        mixed = mixed.fit(reml=True, gtol=1e-9)
    done = fitted(data, piece_rows=150, pooled=["store"], standard_errors="classical")
    terms = {term.term: term for term in summary(done).terms}
    own = [terms[name] for name in ("(intercept)", "x", "size")]
    assert [term.estimate for term in own] == pytest.approx(mixed.fe_params.tolist(), rel=1e-4)
    # Its errors come from a Hessian that has the variance in it too.
    assert [term.std_error for term in own] == pytest.approx(mixed.bse_fe.tolist(), rel=0.01)
    assert done.result.shrunk[0].std_dev == pytest.approx(mixed.cov_re.iloc[0, 0] ** 0.5, rel=1e-3)
    assert done.result.metrics.residual_std_error == pytest.approx(mixed.scale**0.5, rel=1e-3)
    assert scored(done, data).predictions == pytest.approx(mixed.fittedvalues.to_numpy(), abs=1e-3)


def test_a_new_level_is_the_average_with_a_note_and_a_wider_interval(either_way):
    done = fitted(stores(0, 3000, 200, spread=2)[0], pooled=["store"])
    new, _ = stores(1, 3000, 3000, spread=2)
    new["store"] = "new " + new["store"]
    scores = scored(done, new, interval=0.9, explain=True)
    slopes = done.result.coefficients
    average = done.result.intercept + slopes["x"] * new["x"] + slopes["size"] * new["size"]
    assert scores.predictions == pytest.approx(average)
    assert "unseen_averaged" in [note.code for note in scores.findings.notes()]
    assert 0.85 < np.mean((scores.bounds[0] < new["y"]) & (new["y"] < scores.bounds[1])) < 0.95
    assert scores.baseline + sum(scores.contributions.values()) == pytest.approx(average)


def test_too_many_levels_are_pooled_as_well_as_the_true_variances_would():
    (data, _), (new, _) = stores(0, 40_000, 8000), stores(1, 20_000, 8000)
    done = fitted(data, piece_rows=15_000)
    assert codes(done)["pooled"].columns == ["store"]
    assert list(done.result.coefficients) == ["x", "size"]

    def truly(rows):
        return rows["store"].str.slice(1).cast(int).to_numpy(), 3 + 2 * rows["x"] - rows["size"]

    (level, fixed), (new_level, new_fixed) = truly(data), truly(new)
    best = np.bincount(level, data["y"] - fixed, 8000) / (np.bincount(level, None, 8000) + 1 / 0.49)
    scores = scored(done, new, interval=0.9, explain=True)
    error = rmse(scores.predictions, new["y"])
    assert error < 1.002 * rmse(new_fixed + best[new_level], new["y"])
    assert done.result.validation.rmse == pytest.approx(error, rel=0.03)
    assert done.result.validation.r2 == pytest.approx(1 - error**2 / new["y"].var(), abs=0.01)
    assert done.result.metrics.r2 == pytest.approx(
        1 - rmse(scored(done, data).predictions, data["y"]) ** 2 / data["y"].var()
    )
    assert 0.88 < np.mean((scores.bounds[0] < new["y"]) & (new["y"] < scores.bounds[1])) < 0.92
    assert scores.baseline + sum(scores.contributions.values()) == pytest.approx(scores.predictions)


def test_levels_of_noise_do_not_seem_to_predict():
    rng = np.random.default_rng(0)
    data = {"store": rng.integers(3000, size=9000), "y": rng.normal(size=9000)}
    done = fitted(data, pooled=["store"])
    assert done.result.shrunk[0].std_dev < 0.15
    assert done.result.validation.r2 < 0.003


@pytest.mark.parametrize(
    "options",
    [{}, {"weights": "w"}, {"splines": ["x"]}, {"fit_intercept": False}, {"log": ["y"]}],
    ids=str,
)
def test_two_large_pools_predict_as_they_do_in_the_summary(monkeypatch, options):
    rng = np.random.default_rng(0)
    (a, b), (x, noise) = rng.integers(60, size=(2, 1500)), rng.normal(size=(2, 1500))
    y = np.sin(x) + rng.normal(size=60)[a] + rng.normal(0, 0.5, 60)[b] + noise
    data = {"a": a, "b": b, "x": x, "y": y + 20 * ("log" in options)}
    data |= {"w": rng.uniform(1, 3, 1500)} if "weights" in options else {}
    inside = fitted(data, pooled=["a", "b"], **options)
    monkeypatch.setattr("gradserve.features.blocks.LARGE_POOL", 10)
    outside = fitted(data, pooled=["a", "b"], **options)
    assert len(estimates_of(outside)) == len(estimates_of(inside)) - 120
    assert rmse(scored(outside, data).predictions, scored(inside, data).predictions) < 0.05
    assert outside.result.validation.rmse == pytest.approx(inside.result.validation.rmse, rel=0.02)


@pytest.mark.parametrize("family", ["binomial", "poisson", "gamma"])
def test_pooling_and_curves_hold_for_other_families(either_way, family):
    rng = np.random.default_rng(0)
    level, x = rng.integers(150, size=9000), rng.uniform(-2, 2, 9000)
    eta = np.sin(2 * x) + rng.normal(0, 0.6, 150)[level]
    y = {
        "binomial": rng.binomial(1, expit(eta)),
        "poisson": rng.poisson(np.exp(eta)),
        "gamma": rng.gamma(2, np.exp(eta) / 2),
    }[family]
    data = {"level": level, "x": x, "y": y}
    done = fitted(data, family=family, pooled=["level"], splines=["x"])
    assert done.result.training.converged
    assert rmse(scored(done, data).linear, eta) < (0.3 if family == "binomial" else 0.15)
    spreads = {block.name: block.std_dev for block in done.result.shrunk}
    assert spreads["level"] == pytest.approx(0.6, abs=0.1)
    assert done.result.validation.rmse < done.result.validation.baseline_rmse


@pytest.mark.parametrize("family", ["huber", "quantile"])
def test_a_robust_curve_ignores_wild_rows(family):
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 1000)
    y = np.sin(2 * x) + rng.normal(0, 0.2, 1000) + 1000 * (rng.random(1000) < 0.02)
    done = fitted({"x": x, "y": y}, family=family, splines=["x"])
    assert rmse(scored(done, {"x": x}).predictions, np.sin(2 * x)) < 0.06


@pytest.mark.parametrize("seed", range(4))
def test_a_stiff_penalty_does_not_hide_the_last_steps_in_rounding(seed):
    options = {"splines": ["x0", "x1", "x2"], "interactions": [["x0", "x1"]]}
    done = fitted(bent(seed, 400), family="huber", **options)
    assert done.result.training.distance_to_optimum < 1e-8


def test_levels_of_few_rows_are_not_called_overfitting():
    assert "overfit" not in codes(fitted(stores(0, 4000, 1500, spread=2)[0], pooled=["store"]))


def test_classes_get_curves_and_pooled_levels():
    rng = np.random.default_rng(0)
    x, shop = rng.uniform(-3, 3, 1500), rng.choice(list("pqrs"), 1500)
    y = np.array(["near", "middle", "far"])[
        abs(x + rng.normal(0, 0.2, 1500)).astype(int).clip(0, 2)
    ]
    done = fitted({"x": x, "shop": shop, "y": y}, splines=["x"], pooled=["shop"])
    assert done.result.metrics.cv_accuracy > 0.85


def test_a_large_pool_is_refused_for_a_family_that_cannot_have_one():
    with pytest.raises(Invalid, match=r"'store' has .* levels.*quantile"):
        fitted(stores(0, 9000, 2000)[0], pooled=["store"], family="quantile")
