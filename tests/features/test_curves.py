import numpy as np
import pytest
from scipy.interpolate import BSpline

from gradserve.errors import Invalid
from gradserve.features.plain import request_cells
from gradserve.features.terms import Curve, Quantity
from gradserve.model.plots.effect import effect_of
from gradserve.model.prediction import Predictor
from tests.harness.fits import codes, fitted, scored, summary
from tests.harness.shapes import bent, hourly_demand


def curve_through(values, knots):
    quantity = Quantity(column="x", mean=values.mean(), low=values.min(), high=values.max())
    return Curve.of(quantity, values, knots)


def basis_at(curve, at):
    places, values = curve.values(at, 1)
    np.put_along_axis(basis := np.zeros((len(at), len(curve.knots) + 1)), places, values, 1)
    return basis


def rmse(predictions, truth):
    return np.sqrt(np.mean((predictions - truth) ** 2))


@pytest.mark.parametrize("knots", [2, 3, 7, 20])
def test_the_basis_is_scipys_quadratic_b_splines(knots):
    values = np.random.default_rng(knots).lognormal(size=300)
    curve = curve_through(values, knots)
    padded = np.pad(curve.knots, 2, mode="edge")
    expected = BSpline.design_matrix(values, padded, 2).toarray()
    assert len(curve.knots) == knots
    assert basis_at(curve, values) == pytest.approx(expected, abs=1e-12)


def test_a_straight_line_has_no_bends_however_the_knots_lie():
    values = np.random.default_rng(0).lognormal(size=300)
    curve = curve_through(values, 9)
    line = np.linalg.lstsq(basis_at(curve, values), 3 - 2 * values)[0]
    assert curve.roughness()[0] @ line == pytest.approx(0, abs=1e-8)


def test_a_value_that_most_rows_share_does_not_use_up_the_knots():
    values = np.append(np.zeros(900), np.arange(100.0))
    assert len(curve_through(values, 10).knots) >= 5


def test_a_curve_finds_its_shape_and_is_flat_outside_the_training_range():
    rng = np.random.default_rng(0)
    x, grid = rng.uniform(-3, 3, 2000), np.linspace(-2.9, 2.9, 200)
    done = fitted({"x": x, "y": np.sin(2 * x) + rng.normal(0, 0.3, 2000)}, splines=["x"])
    assert done.result.training.converged
    assert rmse(scored(done, {"x": grid}).predictions, np.sin(2 * grid)) < 0.04
    ends = scored(done, {"x": [x.min(), -1e9, x.max(), 1e9]}).predictions
    assert ends[[1, 3]] == pytest.approx(ends[[0, 2]])


def test_the_penalty_takes_back_the_knots_that_a_line_does_not_need():
    terms = []
    for seed in range(10):
        x, noise = np.random.default_rng(seed).normal(size=(2, 500))
        done = fitted({"x": x, "y": 2 * x + noise}, splines=["x"], knots={"x": 30})
        terms.append(done.result.shrunk[0].effective_terms)
    assert done.result.shrunk[0].terms == 30
    assert np.median(terms) < 2


def test_curves_interact_with_each_other_and_with_a_category():
    def table(seed):
        rng = np.random.default_rng(seed)
        (a, b), kind = rng.uniform(-2, 2, (2, 3000)), rng.choice(["p", "q"], 3000)
        truth = np.sin(a) * np.cos(b) + np.where(kind == "p", a**2, -a)
        return {"a": a, "b": b, "kind": kind, "y": truth + rng.normal(0, 0.3, 3000)}, truth

    done = fitted(table(0)[0], splines=["a", "b"], interactions=[["a", "b"], ["kind", "a"]])
    new, truth = table(1)
    scores = scored(done, new, explain=True)
    assert rmse(scores.predictions, truth) < 0.05
    assert list(scores.contributions) == ["a", "b", "kind", "a:b", "kind:a"]
    assert scores.baseline + sum(scores.contributions.values()) == pytest.approx(scores.predictions)


def test_pieces_and_runs_of_rows_do_not_change_the_model(monkeypatch):
    options = {"splines": ["x0", "x1"], "interactions": [["x0", "x1"]]}
    whole = fitted(bent(0, 6000), **options)
    monkeypatch.setattr("gradserve.fitting.passes.summarising.RUN_NUMBERS", 2000)
    cut = fitted(bent(0, 6000), piece_rows=1700, **options)
    assert cut.model.slopes == pytest.approx(whole.model.slopes, abs=1e-5)


@pytest.mark.parametrize("errors", ["classical", "hc3"])
def test_beside_a_curve_a_plain_term_keeps_honest_errors_and_intervals_cover(errors):
    def table(seed):
        x, own, noise = np.random.default_rng(seed).normal(size=(3, 300))
        z = np.sin(2 * x) + own
        return {"x": x, "z": z, "y": 2 * np.sin(2 * x) + z + noise}

    misses, covered = [], []
    for seed in range(40):
        done, new = fitted(table(seed), splines=["x"], standard_errors=errors), table(100 + seed)
        *_, spline, plain = summary(done).terms
        misses.append((plain.estimate - 1) / plain.std_error)
        lower, upper = scored(done, new, interval=0.9).bounds
        covered.append((lower < new["y"]) & (new["y"] < upper))
    assert spline.p is None
    assert 0.7 < np.sqrt(np.mean(np.square(misses))) < 1.3
    assert 0.87 < np.mean(covered) < 0.93


def test_many_curves_of_noise_do_not_seem_to_predict():
    scores = []
    for seed in range(6):
        *columns, y = np.random.default_rng(seed).normal(size=(16, 100))
        data = {f"x{place}": column for place, column in enumerate(columns)}
        scores.append(fitted(data | {"y": y}, splines=list(data)).result.validation.r2)
    assert np.mean(scores) < 0


@pytest.mark.parametrize(
    "options",
    [{"penalty": {}}, {"penalty": {"l1_ratio": 1}}, {"fit_intercept": False}, {"cv_folds": 0}],
    ids=str,
)
def test_curves_go_with_other_options(options):
    done, new = fitted(bent(0, 1000), splines=["x0", "x2"], **options), bent(1, 1000)
    assert done.result.training.converged
    assert rmse(scored(done, new).predictions, new["y"]) < 1.4  # lines leave 2.1


def test_parts_of_a_date_interact_and_need_no_trend():
    data = hourly_demand(0, 24 * 7 * 3)
    data = {"when": data["when"], "y": data["y"]}
    done = fitted(data, interactions=[["hour(when)", "weekday(when)"]], no_trend=["when"])
    assert "when" not in done.result.coefficients
    assert len(done.result.coefficients) == 24 * 7 - 1
    next_year = {"when": data["when"][:168] + np.timedelta64(52 * 7, "D")}
    assert scored(done, next_year).predictions == pytest.approx(data["y"].reshape(3, -1).mean(0))


def test_a_month_that_training_never_saw_is_the_average_month():
    days = np.arange("2024-01-01", "2024-04-01", dtype="datetime64[D]").astype("datetime64[us]")
    y = np.random.default_rng(0).normal(size=91) + np.repeat([10, 20, 60], [31, 29, 31])
    done = fitted({"day": days, "y": y}, date_parts={"day": ["month"]}, no_trend=["day"])
    scores = scored(done, {"day": days[-1:] + np.timedelta64(40, "D")})
    assert scores.predictions == pytest.approx([y.mean()])
    assert [note.code for note in scores.findings.notes()] == ["unseen_averaged"]


def test_a_mark_gives_blanks_a_prediction_of_their_own():
    done = fitted({"x": [1, 2, 3, 4, None, None], "y": [2, 4, 6, 8, 50, 52]}, blank_marks=["x"])
    assert done.result.coefficients == pytest.approx({"x": 2, "x=(blank)": 46})
    assert scored(done, {"x": [None, 2.5]}).predictions == pytest.approx([51, 5])
    assert "dependent" not in codes(done)
    for column in ([None, 2.5], ["", "2.5"], np.array([np.nan, 2.5])):
        cells = request_cells(done.model.encoding, {"x": column})
        assert Predictor(done.model).score(cells).predictions == pytest.approx([51, 5])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"splines": ["weather"]}, "splines must be a date or a number"),
        ({"splines": ["dampp"]}, "Did you mean 'damp'"),
        ({"splines": ["damp"], "polynomial": {"damp": 2}}, "both splines and polynomial"),
        ({"splines": ["damp"], "pooled": ["damp"]}, "is a category"),
        ({"knots": {"damp": 5}}, "is in knots"),
        ({"no_trend": ["when"]}, "has no date_parts"),
        ({"no_trend": ["when"], "splines": ["when"]}, "only its parts"),
        ({"pooled": ["when"]}, "pooled must be a category or a number"),
        ({"pooled": ["hour(damp)"]}, "must be a date"),
        ({"blank_marks": ["damp"], "missing": "drop"}, "needs missing"),
        ({"target": "warmth", "non_negative": True}, "holds -"),
    ],
)
def test_options_that_cannot_be_met_are_refused_with_the_cause(options, words):
    with pytest.raises(Invalid, match=words):
        fitted(hourly_demand(0, 200), **options)


def test_an_effects_limits_are_those_of_the_known_levels_and_not_of_a_new_one():
    random, rows = np.random.default_rng(0), 1200
    x, store = random.uniform(size=rows), np.arange(rows) % 6
    y = 3 * x + 10 * store + random.normal(size=rows)
    data = {"x": x.tolist(), "store": [f"s{n}" for n in store], "y": y.tolist()}
    done = fitted(data, pooled=["store"], standard_errors="classical")
    effect = effect_of(done.model, "x", None, 0.95)
    assert effect.lines[""] == pytest.approx(25 + 3 * effect.values, abs=0.2)
    # At an end of a uniform x, the mean's standard error is 2σ/√n.
    width = effect.bounds[1][0] - effect.bounds[0][0]
    assert width == pytest.approx(2 * 1.96 * 2 / rows**0.5, rel=0.1)
