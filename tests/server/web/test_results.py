"""What a model's page prints can be relied on."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.harness.tables import B
from tests.server.web.browsing import PHONE, button, labelled, run_shown_command, visit


def test_the_printed_equation_gives_the_models_answer(api, page):
    year = np.arange(1990, 2025)
    y = 300 + 0.02 * (year - 2005) ** 3 + np.random.default_rng(0).normal(size=len(year))
    visit(page, api, api.train({"year": year.tolist(), "y": y.tolist()}, polynomial={"year": 3}))
    printed = page.locator(".equation").inner_text().replace(",", "").replace("−", "-")
    parts = re.findall(r"(-?) ?([\d.]+)(?: × year\^?(\d?))?", printed.partition("=")[2])
    value = sum(float(sign + size) * 2020**power for power, (sign, size, _) in enumerate(parts))
    assert value == pytest.approx(np.polynomial.Polynomial.fit(year, y, 3)(2020), abs=0.02)


def test_a_date_has_its_unit_and_validation_its_method(api, page, kinds):
    visit(page, api, api.train(**kinds["date"]))
    expect(page.get_by_text("A date (day) counts in days since 1970-01-01.")).to_be_visible()
    expect(page.get_by_text("predicted from earlier ones, in the order of day")).to_be_visible()


def test_the_line_of_a_live_model_follows_a_rollback(api, page):
    old = api.train(B, name="results-curl")
    visit(page, api, api.train(B, name="results-curl"))
    expect(page.locator("output")).to_be_visible()
    api.http.put("/names/results-curl", json={"version": 1})
    assert run_shown_command(page)["model_id"] == old["id"]

    page.reload()
    expect(page.locator("li.warning").first).to_have_text(
        "This version is not live: version 1 is pinned.Make it live"
    )
    button(page, "Make it live").click()
    expect(page.locator(".title .live")).to_be_visible()


def test_a_narrow_interval_has_two_ends_and_an_edit_marks_the_answer(api, page):
    visit(page, api, api.train({"x": B["x"], "y": [10_000 + y / 1000 for y in B["y"]]}))
    expect(page.locator(".answer")).to_contain_text("10,000.0009 to 10,000.0071")
    page.get_by_label(re.compile("^x")).fill("4")
    expect(page.locator(".stale output")).to_be_visible()
    button(page, "Predict").click()
    expect(page.locator("output")).to_have_text("10,000.0046")
    expect(page.locator(".stale")).to_have_count(0)


def test_a_comparison_trains_all_or_nothing_and_counts_the_penalty(api, page):
    model = api.train(B, penalty={"strength": 1})
    visit(page, api, model)
    labelled(page, "Learning rates").fill("0.1, abc")
    button(page, "Compare rates").click()
    expect(page.get_by_role("alert")).to_contain_text("“Learning rate”")
    assert api.get("/models", limit=1)["items"][0]["id"] == model["id"]

    labelled(page, "Learning rates").fill("0.5")
    button(page, "Compare rates").click()
    # Half the mean squared error is 0.33. The penalty on a standardised slope of 0.3·√2 is 0.09.
    expect(page.get_by_role("region", name="Compared runs")).to_contain_text("0.42")


def test_a_large_score_stays_whole_on_a_phone(api, page):
    page.set_viewport_size(PHONE)
    visit(page, api, api.train({"x": B["x"], "y": [y * 1.2345e13 for y in B["y"]]}))
    expect(page.locator(".scores")).to_be_visible()
    for value in page.locator(".scores .value").all():
        assert value.evaluate("v => v.scrollWidth <= v.clientWidth && v.clientHeight < 40")
