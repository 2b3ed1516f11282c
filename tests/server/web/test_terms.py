"""The search for terms, and features' effects, on the page."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.server.web.browsing import as_csv, button, chosen, open_table, train, use_of


def test_one_switch_finds_a_curve_and_draws_each_effect(api, page):
    random = np.random.default_rng(0)
    x, z = random.uniform(-3, 3, size=(2, 300)).round(3)
    y = np.sin(2 * x) + z + random.normal(0, 0.1, 300)
    open_table(page, api, as_csv({"x": x, "z": z, "y": y}))
    page.get_by_label("Find curves and interactions").check()
    train(page, api)
    expect(page.locator(".equation")).to_contain_text("effect(x)")
    expect(page.get_by_role("region", name="Choices")).to_contain_text("xA smooth curve")
    expect(page.locator(".gallery img")).to_have_count(2)
    page.get_by_role("textbox", name=re.compile("^x")).fill("0.785")
    page.get_by_role("textbox", name=re.compile("^z")).fill("1")
    button(page, "Predict").click()
    expect(page.locator(".stale")).to_have_count(0)
    assert float(page.locator("output").inner_text()) == pytest.approx(2, abs=0.1)

    page.get_by_role("link", name="Change options").click()
    expect(chosen(use_of(page, "x"))).to_contain_text("curve")
    use_of(page, "x").select_option("Leave out")
    assert train(page, api)["features"] == ["z"]
