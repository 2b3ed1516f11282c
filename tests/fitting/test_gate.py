"""The gate beside a few groups, whose held-out error swings with each one that is added."""

import numpy as np
import polars as pl
import pytest

from gradserve.fitting import Rows
from gradserve.fitting.gate import Version, objection
from tests.harness.fits import fitted, frame
from tests.harness.sources import shops


def verdict(old, new, **options):
    live, done = fitted(old.to_dict()), fitted(new.to_dict(), **options)
    versions = (Version(each.result, each.model) for each in (done, live))
    return objection(*versions, done.held_out, Rows.of(frame(new.to_dict())))


@pytest.mark.parametrize("count", [4, 6, 9])
def test_a_new_shop_holds_no_version_back(count):
    random = np.random.default_rng(0)
    for traits in random.normal(size=(15, count, 3)):
        old = shops(random, 900, traits[1:])
        assert verdict(old, pl.concat([old, shops(random, 300, traits)])) is None


def test_a_few_shops_excuse_neither_a_lost_feature_nor_a_shuffled_target():
    random = np.random.default_rng(0)
    for traits in random.normal(size=(5, 5, 3)):
        rows = shops(random, 900, traits)
        assert verdict(rows, rows, exclude=["rain"])
        assert verdict(rows, rows.with_columns(pl.col("y").shuffle(0)))
