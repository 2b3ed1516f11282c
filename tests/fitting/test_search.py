import numpy as np
import pytest
from scipy.special import expit

from gradserve.fitting import Progress, Rows, Spec, Stopped, fit
from gradserve.schemas.training import TrainOptions
from tests.harness.fits import fitted, frame, scored
from tests.harness.shapes import bent, hourly_demand


def rmse(done, new):
    return np.sqrt(np.mean((scored(done, new).predictions - new["y"]) ** 2))


def chosen(done):
    return {(choice.kind, choice.name) for choice in done.result.search.choices}


def linear(seed, rows, width=6):
    rng = np.random.default_rng(seed)
    x, kind = rng.normal(size=(width, rows)), rng.integers(3, size=rows)
    y = np.linspace(0, 1, width) @ x + kind + rng.normal(size=rows)
    return {f"x{n}": own for n, own in enumerate(x)} | {"kind": np.array([*"abc"])[kind], "y": y}


def test_it_finds_the_curves_and_the_pair_and_its_options_give_the_same_model():
    done = fitted(bent(0, 3000), auto_terms=True)
    assert chosen(done) >= {("curve", "x0"), ("curve", "x2"), ("pair", "x0:x1")}
    assert all(choice.gain > 0 for choice in done.result.search.choices)
    assert rmse(done, bent(1, 5000)) < 1.04  # the noise is 1
    again = fitted(bent(0, 3000), **done.options.model_dump())
    assert again.result.search is None
    assert again.result.coefficients == done.result.coefficients


@pytest.mark.parametrize("rows", [100, 1000])
def test_on_linear_data_it_loses_little_to_the_plain_model(rows):
    new = linear(99, 5000)
    ratios = [
        rmse(fitted(linear(seed, rows), auto_terms=True), new)
        / rmse(fitted(linear(seed, rows)), new)
        for seed in range(8)
    ]
    assert np.mean(ratios) < 1.02


def test_searching_among_noise_does_not_flatter_the_score():
    def noise(seed, rows):
        *columns, y = np.random.default_rng(seed).normal(size=(13, rows))
        return {f"x{place}": column for place, column in enumerate(columns)} | {"y": y}

    fits = [fitted(noise(seed, 150), auto_terms=True) for seed in range(10)]
    ratios = [rmse(done, noise(99, 5000)) / done.result.validation.rmse for done in fits]
    assert np.mean(ratios) < 1.03
    assert max(done.result.validation.r2 for done in fits) < 0.05


def test_hourly_demand_is_forecast_by_its_parts_and_never_below_zero():
    data, cut = hourly_demand(0, 3400), 3000
    past, future = (
        {name: v[rows] for name, v in data.items()} for rows in (slice(cut), slice(cut, None))
    )
    done = fitted(past, auto_terms=True)
    assert done.result.validation.by == "time"
    assert ("pair", "hour(when):weekday(when)") in chosen(done)
    assert rmse(done, future) < 0.45 * rmse(fitted(past), future)
    future |= {"weather": np.full(400, "snow"), "warmth": np.full(400, -60.0)}
    scores = scored(done, future, interval=0.95)
    assert scores.predictions.min() >= 0
    assert scores.bounds[0].min() >= 0


def test_a_target_that_was_never_negative_stops_at_zero():
    x = np.random.default_rng(0).uniform(0, 10, 200)
    done = fitted({"x": x, "y": 3 * x + np.sin(100 * x) ** 2}, auto_terms=True, polynomial={"x": 1})
    assert scored(done, {"x": [-100, 5]}).predictions == pytest.approx([0, 15.5], abs=0.2)


def test_it_marks_the_blanks_that_carry_meaning_and_no_others():
    data, rng = linear(0, 1500), np.random.default_rng(1)
    telling, idle = rng.random((2, 1500)) < 0.2
    data["y"] += 3 * telling
    data["x0"][telling] = data["x1"][idle] = np.nan
    assert fitted(data, auto_terms=True).options.blank_marks == ["x0"]


def test_effects_that_multiply_get_a_scale_on_which_they_add():
    data = linear(0, 1500)
    data["y"] = np.exp(0.1 * data["y"] + 0.3 * (data["x0"] + data["x1"] + data["x2"] + data["x3"]))
    assert "scale" in dict(chosen(fitted(data, auto_terms=True)))
    assert "scale" not in dict(chosen(fitted(data, auto_terms=True, family="gaussian", log=["y"])))


def test_it_leaves_alone_what_the_user_set():
    asked = {"polynomial": {"x2": 2}, "exclude": ["x3"], "splines": ["x0"], "knots": {"x0": 6}}
    options = fitted(bent(0, 1500), auto_terms=True, bounds={"x1": [0, None]}, **asked).options
    assert (options.polynomial, options.exclude, options.knots["x0"]) == ({"x2": 2}, ["x3"], 6)
    assert options.splines == ["x0"]


def test_it_finds_the_shape_of_a_probability():
    def table(seed):
        a, b, c = (rng := np.random.default_rng(seed)).normal(size=(3, 4000))
        chances = expit(2 * np.cos(2 * a) + 1.5 * b * c)
        return {
            "a": a,
            "b": b,
            "c": c,
            "y": np.where(rng.random(4000) < chances, "yes", "no"),
        }, chances

    done, (new, chances) = fitted(table(0)[0], auto_terms=True), table(1)
    assert done.result.family == "binomial"
    assert chosen(done) >= {("curve", "a"), ("pair", "b:c")}
    assert abs(scored(done, new).predictions - chances).mean() < 0.04


def test_it_finds_what_parts_classes():
    x, other = (rng := np.random.default_rng(0)).uniform(-3, 3, (2, 900))
    y = np.array(["near", "middle", "far"])[abs(x + rng.normal(0, 0.2, 900)).astype(int).clip(0, 2)]
    done = fitted({"x": x, "other": other, "y": y}, auto_terms=True)
    assert ("curve", "x") in chosen(done)
    assert done.result.metrics.cv_accuracy > 0.85


@pytest.mark.parametrize(
    "data",
    [
        {"x": [1, 2, 3], "y": [1, 3, 2]},
        {"x": range(60), "y": [7] * 60},
        {"x": range(60), "y": [0] * 60},
        {"x": range(60), "z": range(0, 120, 2), "y": range(60)},
        {"y": range(60)},
        {"x": [None, 1, 1] * 20, "kind": ["a", None, "b", "c"] * 15, "y": [None, *range(59)]},
        {"x": np.geomspace(1e-50, 1e50, 60), "y": np.geomspace(1e-9, 1e60, 60)},
    ],
    ids=["tiny", "constant", "zero", "exact", "no features", "blanks", "vast"],
)
def test_odd_tables_give_a_model_that_predicts_every_row(data):
    done = fitted({name: list(values) for name, values in data.items()}, auto_terms=True)
    assert np.isfinite(scored(done, {n: list(v) for n, v in data.items()}).predictions).all()


def test_it_shows_progress_and_can_be_stopped():
    class Watched(Progress):
        def __setattr__(self, name, value):
            super().__setattr__(name, value)
            if name == "share" and value > 0.1:
                self.stopped = True

    with pytest.raises(Stopped):
        fit(
            Rows.of(frame(bent(0, 500))),
            Spec(TrainOptions(target="y", auto_terms=True)),
            seen := Watched(),
        )
    assert 0.1 < seen.share < 0.25
