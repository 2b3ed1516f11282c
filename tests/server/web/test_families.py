"""Labels, counts and optimizers on the page."""

import re

import numpy as np
import statsmodels.formula.api as smf
from pandas import DataFrame
from playwright.sync_api import expect

from tests.server.web.browsing import as_csv, button, labelled, open_table, train, use_of, visit

RANDOM = np.random.default_rng(1)
X, NOISE = RANDOM.normal(size=120).round(2), RANDOM.logistic(size=120)


def test_a_label_is_predicted_with_its_probability(api, page):
    left = 2 * X + NOISE > 0
    open_table(page, api, as_csv({"x": X, "left": np.where(left, "Yes", "No")}))
    expect(page.get_by_text("A logistic regression for the chance of “Yes”")).to_be_visible()
    train(page, api)
    peer = smf.logit("y ~ x", DataFrame({"x": X, "y": left * 1})).fit(disp=0)
    expect(page.locator(".equation")).to_contain_text(
        re.compile(rf"^log odds\(left=Yes\) = .* {peer.params['x']:.5g} × x")
    )
    expect(page.get_by_role("region", name="Coefficients")).to_contain_text(
        f"{np.exp(peer.params['x']):.4g}"
    )
    page.get_by_label(re.compile("^x")).fill("0.5")
    button(page, "Predict").click()
    chance = peer.predict(DataFrame({"x": [0.5]})).item()
    expect(page.locator(".chances")).to_contain_text(f"Yes{100 * chance:.3g}%")
    expect(page.locator(".scores")).to_contain_text("AUC, held out")
    expect(page.get_by_role("img", name="On the line, a label comes true")).to_be_visible()


def test_a_family_and_an_exposure_are_chosen_in_the_form(api, page):
    days = RANDOM.integers(1, 9, 120)
    table = {"x": X, "days": days, "claims": RANDOM.poisson(days * np.exp(X / 2))}
    open_table(page, api, as_csv(table))
    page.get_by_text("Advanced options").click()
    labelled(page, "Family").select_option("Poisson: counts")
    use_of(page, "days").select_option("As the exposure")
    train(page, api)
    peer = smf.poisson("claims ~ x", DataFrame(table), exposure=days).fit(disp=0)
    expect(page.locator(".equation")).to_contain_text(f"{peer.params['x']:.5g} × x + log(days)")
    expect(page.locator("output")).to_contain_text(re.compile(r"\d"))


def test_optimizers_are_drawn_side_by_side(api, page):
    visit(page, api, api.train({"x": X.tolist(), "y": (X + NOISE).tolist()}))
    labelled(page, "Passes over the rows").fill("3")
    with page.expect_response(re.compile(r"cost\.svg\?compare=(m_\w+(%2C)?){3}")) as chart:
        button(page, "Compare optimizers").click()
    assert "passes over the rows" in api.http.get(chart.value.url).text
    runs = page.get_by_role("region", name="Compared runs").get_by_role("link")
    expect(runs).to_contain_text(["Batch", "Stochastic", "Adam"])
    expect(page.locator(".gallery img")).to_have_count(3)
