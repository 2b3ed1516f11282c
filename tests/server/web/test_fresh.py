"""The weekly loop on the page: drift, new rows and retraining."""

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.server.web.browsing import (
    as_csv,
    button,
    choose_file,
    chosen,
    open_table,
    shown_model,
    train,
    use_of,
    visit,
)


def week(seed, shift=0):
    a, b, noise = np.random.default_rng(seed).normal(size=(3, 200))
    return {"a": a + shift, "b": b, "y": 2 * (a + shift) - b + noise}


def test_new_rows_are_checked_for_drift_and_retrained_on(each_api, page):
    old, new = week(0), week(1, shift=2)
    model = each_api.train_file(as_csv(old), name="fresh-weekly")
    visit(page, each_api, model)
    choose_file(page, "Choose a file of new rows", "x.csv", as_csv({"a": old["a"], "b": old["b"]}))
    expect(page.get_by_text("No feature has drifted.")).to_be_visible()
    expect(button(page, "Add these rows and retrain")).to_have_count(0)

    choose_file(page, "Choose a file of new rows", "week.csv", as_csv(new))
    expect(page.get_by_text("Drift in a.")).to_be_visible()
    button(page, "Add these rows and retrain").click()
    expect(page.locator("h1")).to_have_text("fresh-weekly@2")
    assert shown_model(page, each_api)["metrics"]["rows"] == 400
    fit = np.linalg.lstsq(np.c_[np.ones(200), old["a"], old["b"]], old["y"])[0]
    error = np.sqrt(np.mean((np.c_[np.ones(200), new["a"], new["b"]] @ fit - new["y"]) ** 2))
    said = page.get_by_text("On the 200 new rows").inner_text()
    assert float(said.split()[-1].rstrip(".")) == pytest.approx(error, rel=1e-3)


def test_rows_are_added_to_a_dataset_and_the_choices_stay(api, page):
    open_table(page, api, as_csv(week(0)))
    use_of(page, "b").select_option("Leave out")
    choose_file(page, "Choose a file to add", "more.csv", as_csv(week(1)))
    expect(page.locator(".heading").first).to_contain_text("400 rows")
    expect(chosen(use_of(page, "b"))).to_have_text("Leave out")
    assert train(page, api)["features"] == ["a"]
