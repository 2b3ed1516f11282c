import json
import sys
from dataclasses import asdict
from datetime import datetime

import polars as pl
import pytest

from gradserve import limits
from gradserve.tables import Profile, merge_profiles, profile


def merged(*parts, dtype=pl.Float64):
    profiles = [profile(pl.DataFrame({"x": pl.Series(part, dtype=dtype)})) for part in parts]
    whole = profiles[0]
    for part in profiles[1:]:
        whole = merge_profiles(whole, part)
    return whole[0]


def test_numbers_merge_to_the_figures_of_the_whole():
    x = merged([], [None], [1, None, 2], [9], [None])
    assert (x.rows, x.missing, x.low, x.high, x.mean) == (6, 3, 1, 9, 4)


def test_the_mean_never_overflows():
    largest = sys.float_info.max
    assert merged([largest] * 3, [largest]).mean == largest
    assert merged([largest, largest], [-largest, -largest]).mean == 0


@pytest.mark.parametrize(
    ("parts", "rising"),
    [
        (([0, 1], [], [2, 5]), True),
        (([0, 1], [1, 2]), False),
        (([0, 1.5],), False),
        (([0, None, 2],), False),
        (([0, 2, 1, 3],), False),
    ],
)
def test_a_sequence_rises_by_whole_numbers_across_pieces(parts, rising):
    assert merged(*parts).is_sequence is rising


def test_dates_are_measured_in_days_and_described_in_iso():
    x = merged([datetime(1970, 1, 2)], [datetime(1970, 1, 3, 12)], dtype=pl.Datetime("us"))
    assert (x.type, x.low, x.high, x.mean) == ("date", 1, 2.5, 1.75)
    assert (x.describe().min, x.describe().max) == ("1970-01-02", "1970-01-03T12:00:00")


def test_levels_are_counted_and_the_commonest_come_first():
    x = merged(["b", "c", None], ["c", "a"], dtype=pl.String)
    assert (x.levels, x.distinct, x.missing) == ({"a": 1, "b": 1, "c": 2}, 3, 1)
    assert [level.value for level in x.describe().levels] == ["c", "a", "b"]


def test_many_levels_are_estimated_in_bounded_space():
    names = [f"id {number}" for number in range(40_000)]
    x = merged(names[:3000], names[2000:6000], names, names[:10], dtype=pl.String)
    assert x.levels is None and x.distinct == pytest.approx(40_000, rel=0.1)
    stored = json.dumps(asdict(x))
    assert len(stored) < 20_000 and Profile(**json.loads(stored)) == x
    assert merged(names[: limits.TERMS], dtype=pl.String).distinct == limits.TERMS


@pytest.mark.parametrize(
    ("later", "binary"), [([1.0, None], True), ([0.0], True), ([0, 0.5, 1], False), ([2.0], False)]
)
def test_a_column_is_binary_only_if_every_piece_is(later, binary):
    pieces = (
        pl.DataFrame({"^y$": pl.Series(own, dtype=float, strict=False)}) for own in ([0, 1], later)
    )
    assert merge_profiles(*map(profile, pieces))[0].is_binary == binary
