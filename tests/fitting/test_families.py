"""Every family in memory, against statsmodels, scikit-learn and SciPy."""

import numpy as np
import pytest
import statsmodels.api as sm
from pytest import approx
from scipy import optimize
from sklearn import datasets, linear_model, metrics
from statsmodels.robust.scale import HuberScale

from gradserve.errors import Invalid
from gradserve.fitting import Rows, check
from gradserve.regression.optima.folds import fold_of
from gradserve.schemas.training import TrainOptions
from tests.harness.fits import codes, estimates_of, fitted, frame, scored, summary
from tests.harness.tables import columns, outcomes, with_ones

LOG = sm.families.links.Log()
PEERS = {
    "binomial": sm.families.Binomial(),
    "poisson": sm.families.Poisson(),
    "gamma": sm.families.Gamma(LOG),
    "tweedie": sm.families.Tweedie(LOG, var_power=1.5),
}
FAMILIES = [*PEERS, "multinomial", "huber", "quantile"]


def bundled(name):
    data = getattr(sm.datasets, name).load_pandas()
    return data.exog.to_numpy(), data.endog.to_numpy()


def errors_of(done):
    return [term.std_error for term in summary(done).terms]


@pytest.mark.parametrize(
    ("name", "family"),
    [
        ("spector", "binomial"),
        ("randhie", "poisson"),
        ("scotland", "gamma"),
        ("randhie", "tweedie"),
    ],
)
def test_bundled_sets_agree_with_statsmodels(name, family):
    x, y = bundled(name)
    done = fitted(columns(x, y), family=family, standard_errors="classical", piece_rows=6000)
    peer = sm.GLM(y, with_ones(x), PEERS[family]).fit(tol=1e-13)
    assert done.result.training.converged
    assert estimates_of(done) == approx(peer.params, rel=1e-6)
    assert errors_of(done) == approx(peer.bse, rel=1e-6)
    assert done.result.metrics.deviance == approx(peer.deviance)
    if family in ("binomial", "poisson"):
        assert [term.p for term in summary(done).terms] == approx(peer.pvalues, rel=1e-4)
        assert done.result.metrics.aic == approx(peer.aic)
    ratios = [term.odds_ratio or term.rate_ratio for term in summary(done).terms]
    assert ratios == approx(np.exp(peer.params), rel=1e-5)
    limits = peer.get_prediction(with_ones(x)).conf_int(alpha=0.1)
    found = scored(done, columns(x, y), interval=0.9, interval_of="mean").bounds
    assert np.transpose(found) == approx(limits, rel=0.01 if name == "scotland" else 1e-4)


def test_classes_agree_with_statsmodels():
    x, y = bundled("anes96")
    done = fitted(columns(x, y), family="multinomial", standard_errors="classical")
    peer = sm.MNLogit(y, with_ones(x)).fit(disp=False, tol=1e-13)
    _, *others = done.result.classes
    assert np.transpose([[c.intercept, *c.coefficients.values()] for c in others]) == approx(
        peer.params, rel=1e-6
    )
    assert errors_of(done) == approx(peer.bse.T.ravel(), rel=1e-6)
    assert scored(done, columns(x, y)).probabilities == approx(peer.predict())
    assert done.result.metrics.log_likelihood == approx(peer.llf)


@pytest.mark.parametrize("level", [0.1, 0.5, 0.9])
def test_a_quantile_reaches_the_linear_programmes_loss(level):
    engel = sm.datasets.engel.load_pandas().data
    x, y = engel[["income"]].to_numpy(), engel["foodexp"].to_numpy()
    done = fitted(columns(x, y), family="quantile", quantile=level)
    peer = linear_model.QuantileRegressor(quantile=level, alpha=0).fit(x, y)
    least = metrics.mean_pinball_loss(y, peer.predict(x), alpha=level)
    reached = metrics.mean_pinball_loss(y, with_ones(x) @ estimates_of(done), alpha=level)
    assert done.result.training.converged
    assert (reached, done.result.metrics.pinball_loss) == approx((least, least), rel=1e-6)


@pytest.mark.parametrize("wild", [50, 1e9])
def test_huber_agrees_with_statsmodels(wild):
    x, y = outcomes("gaussian", 0)
    y[:15] += wild
    done = fitted(columns(x, y), family="huber")
    how = {
        "scale_est": HuberScale(1.345, 1e-13, 1000),
        "tol": 1e-13,
        "maxiter": 500,
        "conv": "coefs",
    }
    peer = sm.RLM(y, with_ones(x)).fit(**how)
    assert done.result.training.converged
    assert estimates_of(done) == approx(peer.params, rel=1e-5)
    assert done.result.metrics.scale == approx(peer.scale, rel=1e-5)
    assert errors_of(done) == approx(peer.bse, rel=0.25)


@pytest.mark.parametrize("rows", [300, 12_000])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_true_cost_never_rises_and_pieces_change_nothing(family, rows):
    data = columns(*outcomes(family, 1, rows))
    whole, cut = (fitted(data, family=family, piece_rows=size) for size in (rows, rows // 3))
    costs = whole.trajectory.figures[:, 1]
    assert whole.result.training.converged
    assert (np.diff(costs) <= 0).all()
    assert costs[-1] == approx(whole.result.metrics.cost)
    assert cut.model.slopes == approx(whole.model.slopes, rel=1e-5)
    assert whole.result.metrics.errors().against_baseline < 0.99


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("family", PEERS)
def test_weights_offsets_and_levels_agree_with_statsmodels(family, intercept):
    (x, y), random = outcomes(family, 2), np.random.default_rng(0)
    weights, days, kind = random.uniform(0.5, 3, 300), random.uniform(1, 4, 300), np.arange(300) % 3
    data = columns(x, y, w=weights, days=days, kind=np.array(list("abc"))[kind])
    how = {"offset" if family == "binomial" else "exposure": "days", "fit_intercept": intercept}
    done = fitted(data, family=family, weights="w", standard_errors="classical", **how)
    design = np.column_stack([x, np.eye(3)[kind][:, int(intercept) :]])
    offset = days if family == "binomial" else np.log(days)
    design = with_ones(design) if intercept else design
    peer = sm.GLM(y, design, PEERS[family], offset=offset, var_weights=weights).fit(tol=1e-13)
    assert estimates_of(done)[not intercept :] == approx(peer.params, rel=1e-6)
    assert errors_of(done)[not intercept :] == approx(peer.bse, rel=1e-6)
    scores = scored(done, data, explain=True)
    assert scores.predictions == approx(peer.fittedvalues)
    assert scores.baseline + sum(scores.contributions.values()) == approx(
        design @ peer.params + offset
    )


@pytest.mark.parametrize("ratio", [0, 0.5, 1])
@pytest.mark.parametrize("family", ["binomial", "multinomial"])
def test_penalised_labels_agree_with_scikit_learn(family, ratio):
    x, y = outcomes(family, 3)
    z = (x - x.mean(axis=0)) / x.std(axis=0)
    how = {"l1_ratio": ratio, "solver": "saga", "tol": 1e-12, "max_iter": 100_000}
    peer = linear_model.LogisticRegression(C=1 / (0.03 * len(y)), **how).fit(z, y)
    done = fitted(columns(x, y), family=family, penalty={"strength": 0.03, "l1_ratio": ratio})
    assert done.result.training.converged
    assert done.model.slopes.T * x.std(axis=0) == approx(peer.coef_.squeeze(), abs=1e-6)


@pytest.mark.parametrize(("family", "power"), [("poisson", 1), ("tweedie", 1.5), ("gamma", 2)])
def test_a_ridge_on_amounts_agrees_with_scikit_learn(family, power):
    x, y = outcomes(family, 3)
    how = {"power": power, "alpha": 0.2, "link": "log", "solver": "newton-cholesky", "tol": 1e-12}
    peer = linear_model.TweedieRegressor(**how).fit((x - x.mean(axis=0)) / x.std(axis=0), y)
    done = fitted(columns(x, y), family=family, penalty={"strength": 0.2})
    assert done.model.slopes * x.std(axis=0) == approx(peer.coef_, abs=1e-7)


@pytest.mark.parametrize("ratio", [0, 1])
@pytest.mark.parametrize("family", FAMILIES)
def test_an_automatic_penalty_helps_where_most_features_are_noise(family, ratio):
    x, y = outcomes(family, 4, 100)
    data = columns(np.hstack([x, np.random.default_rng(9).normal(size=(100, 25))]), y)
    plain, tuned = (
        fitted(data, family=family, penalty=p).result for p in (None, {"l1_ratio": ratio})
    )
    assert tuned.training.converged
    assert tuned.metrics.errors().held_out < plain.metrics.errors().held_out


@pytest.mark.parametrize("rows", [300, 80_000])
def test_scores_of_labels_equal_refitting_with_scikit_learn(rows):
    x, y = outcomes("binomial", 5, rows)
    found = fitted(columns(x, y), piece_rows=30_000).result.metrics
    fold, chances = fold_of(np.arange(rows), 5, 0), np.empty(rows)
    learner = linear_model.LogisticRegression(C=1e12, solver="newton-cholesky", tol=1e-10)
    for held in (fold == number for number in range(5)):
        chances[held] = learner.fit(x[~held], y[~held]).predict_proba(x[held])[:, 1]
    own = learner.fit(x, y).predict_proba(x)[:, 1]
    for prefix, p, close in (("", own, 1e-6), ("cv_", chances, 3e-4)):
        assert getattr(found, f"{prefix}log_loss") == approx(metrics.log_loss(y, p), rel=close)
        assert getattr(found, f"{prefix}auc") == approx(metrics.roc_auc_score(y, p), rel=close)
        assert getattr(found, f"{prefix}brier") == approx(metrics.brier_score_loss(y, p), rel=close)
        assert getattr(found, f"{prefix}accuracy") == approx(
            np.mean((p > 0.5) == y), abs=12 * close
        )
    assert found.baseline_log_loss == approx(metrics.log_loss(y, 0 * y + y.mean()), rel=0.01)


@pytest.mark.parametrize("family", ["binomial", "poisson", "multinomial"])
def test_groups_get_clustered_errors_in_any_family(family):
    (x, y), groups = outcomes(family, 6, 1500), np.arange(1500) // 5
    done = fitted(columns(x, y, user_id=groups), family=family)
    model = (
        sm.MNLogit(y, with_ones(x))
        if family == "multinomial"
        else sm.GLM(y, with_ones(x), PEERS[family])
    )
    peer = model.fit(cov_type="cluster", cov_kwds={"groups": groups}, disp=False)
    assert errors_of(done) == approx(peer.bse.T.ravel(), rel=0.003)


def test_errors_allow_for_overdispersed_counts_and_only_for_those():
    kinds, false = [], []
    for seed in range(60):
        x, counts = outcomes("poisson", seed)
        kinds.append(
            summary(fitted(columns(x, counts), family="poisson", cv_folds=0)).standard_errors
        )
        bursts = np.random.default_rng(seed + 99).negative_binomial(1, 0.1, len(x))
        false += [
            t.p < 0.05
            for t in summary(fitted(columns(x, bursts), family="poisson", cv_folds=0)).terms[1:]
        ]
    assert kinds.count("classical") >= 56
    assert np.mean(false) < 0.1


@pytest.mark.parametrize("family", ["poisson", "gamma", "tweedie", "huber", "quantile"])
def test_intervals_cover_and_stay_possible(family):
    x, y = outcomes(family, 7, 8000)
    done = fitted(columns(x[:3000], y[:3000]), family=family)
    lower, upper = scored(done, columns(x[3000:], y[3000:]), interval=0.9).bounds
    assert 0.88 < np.mean((lower <= y[3000:]) & (y[3000:] <= upper)) < 0.96
    assert family in ("huber", "quantile") or lower.min() >= 0


def test_wholly_separated_classes_give_a_finite_model_with_no_p_value():
    x, y = datasets.load_breast_cancer(return_X_y=True)
    done = fitted(columns(x, y))
    assert done.result.training.converged
    assert codes(done)["separation"].severity == "warning"
    assert {term.p for term in summary(done).terms} == {None}
    assert done.result.metrics.cv_auc > 0.99
    assert done.result.metrics.cv_log_loss < 0.12


@pytest.mark.parametrize("rows", [300, 12_000])
@pytest.mark.parametrize("family", ["binomial", "poisson", "multinomial"])
def test_a_rare_level_that_separates_leaves_the_other_terms_their_tests(family, rows):
    x, y = outcomes(family, 8, rows)
    kind = np.array(["a", "b"] * (rows // 2), dtype=object)
    kind[:3], y[:3] = "rare", 0
    done = fitted(columns(x, y, kind=kind), family=family, standard_errors="classical")
    without = fitted(
        columns(x[3:], y[3:], kind=kind[3:]), family=family, standard_errors="classical"
    )
    assert done.result.training.converged
    assert "'kind=rare':" in codes(done)["separation"].message
    assert abs(done.model.slopes[-1]).max() < 6
    tests, expected = ({t.term: t.std_error for t in summary(d).terms} for d in (done, without))
    assert (tests["kind=rare"], tests["x1"]) == (None, approx(expected["x1"], rel=0.02))


def test_rare_outcomes_and_far_rows_are_not_separation():
    x, y = outcomes("binomial", 9, 4000)
    x[0, 0], y[0] = 1e4, 1
    rare = (np.arange(4000) % 997 == 0) * 1.0
    for data in (columns(x, y), columns(x[1:], rare[1:])):
        assert "separation" not in codes(fitted(data))
    assert "separation" not in codes(fitted(columns(x[1:], y[1:] * 1e-9), family="tweedie"))


@pytest.mark.parametrize("penalty", [None, {"strength": 0.05, "l1_ratio": 0.5}])
@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
@pytest.mark.parametrize("seed", range(3))
def test_bounds_agree_with_scipy(seed, family, penalty):
    x, y = outcomes(family, seed)
    z, (l1, l2) = (
        with_ones((x - x.mean(axis=0)) / x.std(axis=0)),
        (0.025, 0.025) if penalty else (0, 0),
    )
    losses = {
        "gaussian": lambda e: (y - e) ** 2 / 2,
        "binomial": lambda e: np.logaddexp(0, e) - y * e,
        "poisson": lambda e: np.exp(e) - y * e,
    }

    def cost(w):  # smooth, since each slope keeps one sign
        return losses[family](z @ w).mean() + l1 * w[1:] @ [1, -1, 1] + l2 * w[1:] @ w[1:] / 2

    bounds = {"x1": [0, 0.1], "x2": [None, 0], "x3": [0.02, None]}
    scaled = [
        (None, None),
        *(
            [end and end * s for end in ends]
            for ends, s in zip(bounds.values(), x.std(axis=0), strict=True)
        ),
    ]
    peer = optimize.minimize(cost, np.zeros(4), bounds=scaled, method="SLSQP", tol=1e-15)
    done = fitted(columns(x, y), family=family, bounds=bounds, penalty=penalty)
    assert done.result.training.converged
    assert done.model.slopes * x.std(axis=0) == approx(peer.x[1:], abs=2e-6)
    assert done.result.coefficients["x1"] <= 0.1
    assert summary(done).terms[1].p is None


def test_bounded_folds_equal_refitting():
    x, y = outcomes("gaussian", 0)
    fold, misses = fold_of(np.arange(300), 5, 0), np.empty(300)
    for held in (fold == number for number in range(5)):
        peer = linear_model.LinearRegression(positive=True).fit(x[~held], y[~held])
        misses[held] = y[held] - peer.predict(x[held])
    done = fitted(columns(x, y), bounds={f"x{n}": [0, None] for n in (1, 2, 3)})
    assert done.result.metrics.cv_rmse == approx(np.sqrt(np.mean(misses**2)))


X = [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(
    ("y", "options", "family", "classes"),
    [
        ([0, 1, 0, 1, 1, None], {}, "binomial", ["0", "1"]),
        (["Yes", "No"] * 3, {}, "binomial", ["No", "Yes"]),
        (["yes", "zilch"] * 3, {}, "binomial", ["zilch", "yes"]),
        (["cat", "dog"] * 3, {}, "binomial", ["cat", "dog"]),
        (["cat", "dog"] * 3, {"positive": "Cat"}, "binomial", ["dog", "cat"]),
        ([2, 10] * 3, {"family": "binomial", "positive": 2.0}, "binomial", ["10", "2"]),
        (["a", "b", "c"] * 2, {}, "multinomial", ["a", "b", "c"]),
        ([0, 1, 0.5, 1, 1, 0], {}, "gaussian", []),
        ([1, 2] * 3, {}, "gaussian", []),
        ([0, 1] * 3, {"family": "gaussian"}, "gaussian", []),
    ],
)
def test_the_family_suits_the_target(y, options, family, classes):
    outcome = check(Rows.of(frame({"x": X, "y": y})), TrainOptions(target="y", **options)).outcome
    assert (outcome.name, outcome.classes) == (family, classes)


@pytest.mark.parametrize(
    ("y", "options", "shown"),
    [
        ([0, 1, 2, 1, 1, 0], {"family": "binomial"}, "'2'"),
        (["no"] * 6, {}, "only 'no'"),
        ([1, 2, -3, 4, 5, 6], {"family": "poisson"}, "-3"),
        ([0] * 6, {"family": "poisson"}, "0 throughout"),
        ([1, 2, 0, 4, 5, 6], {"family": "gamma"}, "holds 0"),
        (["a", "b"] * 3, {"family": "huber"}, "'a'"),
        (["10", "20", "007", "10", "20", "10"], {}, "'007'"),
        (list("abcdef"), {}, "does not look like classes"),
        (["a", "b"] * 3, {"positive": "c"}, "'c'"),
        (X, {"exposure": "x"}, "exposure needs family"),
        (X, {"bounds": {"z": [0, None]}}, "'z'"),
    ],
)
def test_a_target_that_does_not_suit_is_refused_with_the_value(y, options, shown):
    with pytest.raises(Invalid, match=shown):
        check(Rows.of(frame({"x": X, "y": y})), TrainOptions(target="y", **options))


@pytest.mark.parametrize(
    ("y", "family"),
    [
        ([0, 0, 0, 1, 9, 20], "poisson"),
        ([0.1, 0.2, 0.2, 1, 9, 20], "gamma"),
        ([0, 0, 0.2, 1, 9, 20], "tweedie"),
    ],
)
def test_impossible_predictions_name_the_family_to_try(y, family):
    assert f"family {family}" in codes(fitted({"x": X, "y": y}))["below_zero"].message
