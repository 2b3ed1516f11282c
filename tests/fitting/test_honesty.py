"""What a model says of itself with default options, against rows that it has not seen."""

import numpy as np
import pytest
from pytest import approx

from tests.harness.fits import codes, fitted, scored, summary
from tests.harness.sources import shops
from tests.harness.tables import columns
from tests.harness.worlds import WORLDS, grouped, honesty, independent, time_ordered, uneven


@pytest.mark.parametrize("name", WORLDS)
def test_errors_tests_and_intervals_hold(name):
    """The limits allow for so few seeds. `make bench ARGS=honesty` runs many."""
    found = honesty(WORLDS[name], seeds=30)
    walks = name == "random walks"
    assert (0.6 if walks else 0.9) < found.ratio < (1.5 if walks else 1.12)
    assert found.false_positives < 0.14
    assert found.coverage == approx(0.9, abs=0.13 if walks else 0.07)


@pytest.mark.parametrize("rows", [30, 300])
def test_well_behaved_rows_keep_the_classical_errors(rows):
    tables = (independent(np.random.default_rng(seed), rows)[0] for seed in range(100))
    models = [fitted(table).model for table in tables]
    assert sum(model.statistics.covariance.kind == "classical" for model in models) >= 95
    assert sum(model.calibration is None for model in models) >= 93


def test_copies_of_noise_teach_nothing():
    noise = np.random.default_rng(0).normal(size=(120, 61)).repeat(4, axis=0)
    data = columns(noise[:, 1:], noise[:, 0])
    done = fitted(data)
    assert done.result.metrics.cv_r2 < 0
    assert "no_better_than_mean" in codes(done)
    assert sum(term.p < 0.05 for term in summary(done).terms) <= 9
    assert fitted(data, validation="rows").result.metrics.cv_r2 > 0.1


def test_patients_features_of_noise_teach_nothing():
    random, patient = np.random.default_rng(0), np.arange(1200) // 30
    y = random.normal(size=40)[patient] + 0.3 * random.normal(size=1200)
    done = fitted(columns(random.normal(size=(40, 25))[patient], y, patient_id=patient))
    assert (done.result.validation.by, done.result.validation.column) == ("group", "patient_id")
    assert done.result.metrics.cv_r2 < 0
    assert sum(term.p < 0.05 for term in summary(done).terms) <= 4


@pytest.mark.parametrize("count", [3, 5])
def test_a_few_shops_give_a_true_error_and_true_tests(count):
    """Five can be held out. Of three, the model says that it speaks of them alone."""
    random, ratios, inside, p_values = np.random.default_rng(0), [], [], []
    for traits in random.normal(size=(40, count, 3)):
        done = fitted(shops(random, 500, traits).to_dict())
        assert ("few_groups" in codes(done)) == (count == 3)
        later = shops(random, 1000, traits if count == 3 else random.normal(size=(100, 3)))
        scores, y = scored(done, later.to_dict(), interval=0.9), later["y"].to_numpy()
        ratios.append(np.sqrt(np.mean((y - scores.predictions) ** 2)) / done.result.validation.rmse)
        inside.append(np.mean((scores.bounds[0] <= y) & (y <= scores.bounds[1])))
        p_values += [term.p for term in summary(done).terms if term.term == "size"]
    assert np.median(ratios) == approx(1, abs=0.15)
    assert 0.87 < np.mean(inside) < 0.97
    assert np.mean(np.less(p_values, 0.05)) <= 0.1


def untested(table, **options):
    return {term.term for term in summary(fitted(table, **options)).terms if term.p is None}


@pytest.mark.parametrize("rows", [200, 20_000])
def test_what_only_tells_two_shops_apart_is_not_tested(rows):
    random = np.random.default_rng(0)
    for traits in random.normal(size=(5, 2, 3)):
        table = shops(random, rows, traits).to_dict()
        assert untested(table) == {"(intercept)", "size"}
        labels = np.where(table["y"] > table["y"].median(), "yes", "no")
        assert untested(table | {"y": labels}) == {"(intercept)", "size"}
    assert [(note.code, note.columns) for note in summary(fitted(table)).notes] == [
        ("confounded", ["size"])
    ]
    assert not untested(table, standard_errors="classical")
    assert not untested(table, exclude=["size"])


@pytest.mark.parametrize("count", [3, 6])
def test_a_town_for_each_shop_is_not_tested_but_towns_of_several_are(count):
    random = np.random.default_rng(0)
    for each, expected in ((1, count), (4, 0)):
        table = shops(random, 1000, random.normal(size=(count * each, 3))).drop("size").to_dict()
        towns = np.array(list("abcdef"))[table["shop_id"].to_numpy() // each]
        terms = untested(table | {"town": towns})
        assert len(terms) == expected
        assert not terms & {"price", "rain"}


@pytest.mark.parametrize("effects", [True, False])
def test_shops_over_days_get_errors_that_allow_for_both_if_both_matter(effects):
    random, day, found = np.random.default_rng(0), np.arange(1000) // 10, []
    for traits in random.normal(size=(30, 10, 3)) * [1, 1, effects]:
        table = shops(random, 1000, traits).to_dict()
        y = table["y"].to_numpy() + random.normal(size=100)[day]
        found.append(summary(fitted(table | {"day": day.astype("datetime64[D]"), "y": y})))
    assert {(own.standard_errors, own.clusters) for own in found} == {
        ("hac", 10 if effects else None)
    }
    assert sum(own.terms[1].p < 0.05 for own in found) <= 4


def tails(world, level, seeds=12, **options):
    """The shares of later outcomes that fall below their interval, and above it."""
    shares = []
    for seed in range(seeds):
        table, later = world(np.random.default_rng(seed), 1000)
        lower, upper = scored(fitted(table, **options), later, interval=level).bounds
        shares.append([np.mean(later["y"] < lower), np.mean(later["y"] > upper)])
    return np.mean(shares, axis=0)


@pytest.mark.parametrize("world", [time_ordered, grouped])
@pytest.mark.parametrize("quantile", [0.1, 0.9])
def test_a_quantiles_interval_misses_on_both_sides_alike(world, quantile):
    assert tails(world, 0.9, family="quantile", quantile=quantile) == approx([0.05] * 2, abs=0.03)


@pytest.mark.parametrize("world", [independent, grouped])
def test_a_far_quantile_lies_outside_a_narrow_interval(world):
    below, above = tails(world, 0.5, family="quantile", quantile=0.95)
    assert 1 - below - above == approx(0.5, abs=0.04)


def test_skewed_errors_in_groups_get_a_skewed_interval():
    def world(random, rows):
        tables = grouped(random, rows)
        return [own | {"y": np.exp((own["y"] - 2 * own["x1"]) / 2)} for own in tables]

    assert tails(world, 0.8) == approx([0.1, 0.1], abs=0.03)


def test_a_tuned_score_is_not_the_luckiest_of_those_tried():
    gaps = []
    for seed in range(12):
        noise = np.random.default_rng(seed).normal(size=(40, 31))
        result = fitted(columns(noise[:, 1:], noise[:, 0]), penalty={"l1_ratio": 1}).result
        gaps.append(result.metrics.cv_rmse - min(point.cv_rmse for point in result.penalty.path))
    assert min(gaps) >= -1e-12
    assert np.mean(gaps) > 0.005


def test_a_penalised_model_has_intervals_that_cover():
    table, later = independent(np.random.default_rng(0), 600)
    lower, upper = scored(fitted(table, penalty={}), later, interval=0.9).bounds
    assert np.mean((lower <= later["y"]) & (later["y"] <= upper)) == approx(0.9, abs=0.03)


def test_an_interval_widens_with_its_level_and_far_from_the_rows():
    done = fitted(uneven(np.random.default_rng(0), 200)[0])
    rows = {"x1": [1, 1], "x2": [1, 500], "x3": [1, 1], "x4": [1, 1]}
    widths = [
        np.ptp(scored(done, rows, interval=p).bounds, axis=0) for p in (0.5, 0.9, 0.99, 0.9999)
    ]
    assert (np.diff(widths, axis=0) > 0).all()
    assert widths[1][1] > 5 * widths[1][0]


@pytest.mark.parametrize("rows", [3000, 30_000])
def test_a_logged_target_is_validated_in_its_own_units_and_its_means_add_up(rows):
    random = np.random.default_rng(0)
    x = random.normal(size=2 * rows)
    y = np.exp(3 + 0.5 * x + 0.8 * random.normal(size=2 * rows))
    done = fitted({"x": x[:rows], "y": y[:rows]}, log=["y"], piece_rows=7000)
    medians, means = (
        scored(done, {"x": x[rows:]}, estimate=e).predictions for e in ("median", "mean")
    )
    assert means.sum() == approx(y[rows:].sum(), rel=0.06)
    assert means / medians == approx(np.exp(0.32), rel=0.05)
    misses, validation = (
        y[:rows] - scored(done, {"x": x[:rows]}).predictions,
        done.result.validation,
    )
    assert validation.rmse == approx(np.sqrt(np.mean(misses**2)), rel=0.01)
    assert validation.mae == approx(abs(misses).mean(), rel=0.01)
    assert validation.baseline_rmse == approx(y[:rows].std(), rel=0.01)


def test_one_note_covers_all_its_columns_and_warnings_come_first():
    random = np.random.default_rng(0)
    x = np.where(random.random((110, 80)) < 0.05, np.nan, random.normal(size=(110, 80)))
    notes = fitted(columns(x, random.normal(size=110))).result.notes
    assert [note.severity for note in notes] == ["warning", "warning", "info"]
    assert (notes[-1].code, len(notes[-1].columns)) == (
        "blanks_filled",
        np.isnan(x).any(axis=0).sum(),
    )
    assert len(notes[-1].message) < 400


def test_a_negative_prediction_of_what_never_was_negative_is_a_warning():
    done = fitted({"x": [0, 1, 2, 3, 4, 5], "y": [0, 0, 0, 1, 9, 20]})
    assert codes(done)["below_zero"].severity == "warning"
    [note] = scored(done, {"x": [0, 4]}).findings.notes()
    assert (note.code, "row 1" in note.message) == ("below_zero", True)
    assert "below_zero" not in codes(fitted({"x": [0, 1, 2, 3], "y": [0, 0.1, 0.2, 0.3]}))
