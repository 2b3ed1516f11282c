"""Which rows are held out together, and the scores that follow, against refitting with NumPy."""

import numpy as np
import pytest
from pytest import approx

from gradserve.errors import Invalid
from gradserve.fitting import Progress, Rows, check
from gradserve.fitting.passes.summarising import summarise
from gradserve.schemas.training import TrainOptions
from tests.harness.fits import codes, fitted, frame
from tests.harness.tables import columns, problem, with_ones

ROWS = 200
DAYS = np.datetime64("2024-01-01") + np.arange(ROWS)
SHUFFLED = np.random.default_rng(0).permutation(DAYS)
X, Y = problem(0, ROWS, 2)


def sample_of(data, **options):
    return summarise(Rows.of(frame(data), 64), TrainOptions(target="y", **options), Progress())


@pytest.mark.parametrize(
    ("more", "options", "expected"),
    [
        ({}, {}, ("rows", None)),
        ({"day": SHUFFLED}, {}, ("time", "day")),
        ({"day": DAYS[::-1]}, {"exclude": ["day"]}, ("time", "day")),
        ({"born": SHUFFLED, "day": DAYS}, {}, ("time", "day")),
        ({"day": SHUFFLED}, {"exclude": ["day"]}, ("rows", None)),
        ({"day": DAYS[np.arange(ROWS) // 100]}, {}, ("rows", None)),
        ({"day": DAYS}, {"validation": "rows"}, ("rows", None)),
        ({}, {"validation": {"time": "x1"}}, ("time", "x1")),
        ({"user_id": np.arange(ROWS) % 20}, {}, ("group", "user_id")),
        (
            {"UserID": np.arange(ROWS) % 50, "shop_id": np.arange(ROWS) % 10},
            {},
            ("group", "shop_id"),
        ),
        ({"user_id": np.arange(ROWS) % 199}, {}, ("rows", None)),
        ({"user_id": np.arange(ROWS) % 3}, {}, ("rows", None)),
        ({"shop_id": np.arange(ROWS) % 4}, {}, ("group", "shop_id")),
        (
            {"status_id": np.arange(ROWS) % 7, "user_id": np.arange(ROWS) % 50},
            {},
            ("group", "user_id"),
        ),
        ({"user_id": np.arange(ROWS) % 20}, {"categorical": ["user_id"]}, ("rows", None)),
        ({"ward": list("abcd") * 50}, {"validation": {"group": "ward"}}, ("group", "ward")),
    ],
)
def test_the_split_suits_the_table(more, options, expected):
    data = columns(X, Y) | more
    result = fitted(data, **options).result
    assert (result.validation.by, result.validation.column) == expected
    assert "ward" not in result.features


def test_by_time_each_fold_knows_only_earlier_rows():
    order = np.argsort(SHUFFLED)
    x, y = with_ones(X[order]), Y[order]
    misses, guesses = [], []
    for start in range(100, 200, 20):
        later = slice(start, start + 20)
        misses += list(y[later] - x[later] @ np.linalg.lstsq(x[:start], y[:start])[0])
        guesses += list(y[later] - y[:start].mean())
    data = columns(X, Y) | {"day": SHUFFLED}
    found = fitted(
        data, exclude=["day"], validation={"time": "day"}, piece_rows=33
    ).result.validation
    assert found.rows == 100
    assert found.rmse == approx(np.sqrt(np.mean(np.square(misses))))
    assert found.mae == approx(np.abs(misses).mean())
    assert found.baseline_rmse == approx(np.sqrt(np.mean(np.square(guesses))))
    assert found.r2 == approx(1 - found.rmse**2 / y[100:].var())


def test_a_group_stays_in_one_fold_and_the_folds_are_even():
    users = np.arange(ROWS) % 20
    cells = sample_of(columns(X, Y, user_id=users)).sample.cells
    assert all(len(set(cells[users == user])) == 1 for user in range(20))
    assert np.bincount(cells).tolist() == [40] * 5


def test_copies_are_found_however_far_apart_in_a_large_table():
    x, y = problem(1, 20_000, 3)
    data = frame(columns(np.vstack([x, x]), np.append(y, y)))
    table = summarise(Rows.of(data, 9000), TrainOptions(target="y"), Progress())
    cells = table.reader.encode(data, np.arange(40_000)).cells
    assert (cells[:20_000] == cells[20_000:]).all()
    assert table.reader.split.copies == approx(2, rel=0.2)


@pytest.mark.parametrize("noise", [0, 1])
@pytest.mark.parametrize("kinds", [1, 3])
def test_a_few_categories_repeat_by_nature(kinds, noise):
    random = np.random.default_rng(0)
    levels = random.integers(0, 3, (kinds, 600))
    data = {f"c{n}": np.array(list("abc"))[own] for n, own in enumerate(levels)}
    data["y"] = 3 * levels.sum(axis=0) + noise * random.integers(0, 2, 600)
    done = fitted(data)
    assert done.result.validation.rmse == approx(0.5 * noise, abs=0.02)
    assert done.model.statistics.covariance.kind != "cluster"


@pytest.mark.parametrize("penalty", [None, {"strength": 1e-9}])
def test_one_far_row_is_scored_by_a_fit_to_the_others(penalty):
    data = {"x": [999_999_999, *range(1, 10)], "y": [5, *range(2, 20, 2)]}
    rmse = fitted(data, cv_folds=10, penalty=penalty).result.metrics.cv_rmse
    assert rmse == approx((2 * 999_999_999 - 5) / 10**0.5, rel=1e-6)


def test_a_single_time_cannot_be_validated_by_time():
    done = fitted(columns(X, Y, t=[1] * ROWS), validation={"time": "t"})
    assert done.result.validation is None
    assert "times" in codes(done)["too_few_rows"].message


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"validation": {"time": "kind"}}, "wrong_column_type"),
        ({"validation": {"group": "knid"}}, "unknown_column"),
        ({"standard_errors": "cluster"}, "no_groups"),
    ],
)
def test_an_impossible_split_is_refused_at_once(options, code):
    rows = Rows.of(frame(columns(X, Y, kind=list("ab") * 100)))
    with pytest.raises(Invalid) as refusal:
        check(rows, TrainOptions(target="y", **options))
    assert refusal.value.code == code


@pytest.mark.parametrize(
    ("last", "options"),
    [(0, {"log": ["x"]}), (1e200, {}), (None, {"missing": "error"}), (-1, {"weights": "x"})],
)
def test_a_row_that_is_dropped_causes_no_refusal(last, options):
    data, asked = (
        {"x": [1, 2, 4, 7, last], "y": [1, 3, 4, 9, None]},
        TrainOptions(target="y", **options),
    )
    check(Rows.of(frame(data)), asked)
    assert fitted(data, **options).result.metrics.rows == 4
    with pytest.raises(Invalid):
        check(Rows.of(frame(data | {"y": [None, 3, 4, 9, 1]})), asked)
