"""What the training form shows is what training does."""

import json
import re

import numpy as np
from playwright.sync_api import expect

from tests.server.web.browsing import (
    as_csv,
    button,
    chosen,
    labelled,
    open_table,
    shown_model,
    train,
    use_of,
    visit,
)

RANDOM = np.random.default_rng(0)
SALES = {
    "order_id": RANDOM.permutation(30) + 1000,
    "town": [f"town {n % 16}" for n in range(30)],
    "age": RANDOM.integers(20, 70, 30),
    "noise": RANDOM.integers(1, 99, 30),
    "size": RANDOM.integers(1, 99, 30),
    "price": RANDOM.integers(100, 999, 30),
}


def test_columns_start_as_training_will_treat_them_and_a_use_keeps_them(api, page):
    open_table(page, api, as_csv(SALES))
    for column, reason in {"town": "16 different values in 30 rows", "order_id": "an ID"}.items():
        expect(chosen(use_of(page, column))).to_have_text("Leave out")
        expect(page.get_by_role("row", name=re.compile(f"^{column}")).first).to_contain_text(reason)
    assert train(page, api)["features"] == ["age", "noise", "size"]

    button(page, "Keep 'town'").click()
    expect(chosen(use_of(page, "town"))).to_have_text("A term per level")
    use_of(page, "order_id").select_option("As it is")
    assert train(page, api)["features"] == ["order_id", "town", "age", "noise", "size"]

    page.go_back()
    expect(chosen(use_of(page, "order_id"))).to_have_text("As it is")
    labelled(page, "Model name").fill("form-kept")
    page.reload()
    expect(labelled(page, "Model name")).to_have_value("form-kept")


def test_controls_and_json_are_one_set_of_options(api, page):
    first = api.train_file(as_csv(SALES), "price", exclude="noise,age")
    visit(page, api, first)
    page.get_by_role("link", name="Change options").click()
    use_of(page, "size").select_option("Leave out")
    text = labelled(page, "All options, as JSON")
    assert json.loads(text.input_value())["exclude"] == ["noise", "age", "size"]

    text.fill('{"target": "price", "features": ["age", "size"], "interactions": [["age", "size"]]}')
    expect(chosen(use_of(page, "age"))).to_have_text("As it is")
    expect(chosen(use_of(page, "noise"))).to_have_text("Leave out")
    use_of(page, "noise").select_option("With its square")
    use_of(page, "size").select_option("Its logarithm")
    labelled(page, "Column to predict").select_option("size")
    expect(chosen(use_of(page, "size"))).to_have_text("Target, its logarithm")
    labelled(page, "Penalty strength").fill("0.5")
    expect(chosen(labelled(page, "Penalty"))).to_have_text("Ridge")
    model = train(page, api)
    assert list(model["coefficients"]) == ["age", "noise", "noise^2"]
    assert (model["options"]["log"], model["penalty"]["strength"]) == (["size"], 0.5)


def test_json_that_is_cut_short_trains_nothing(api, page):
    open_table(page, api, as_csv(SALES))
    page.get_by_text("Advanced options").click()
    (text := labelled(page, "All options, as JSON")).fill('{"target": ')
    button(page, "Train").click()
    expect(text).to_be_focused()


def test_a_suggested_rate_means_the_same_under_change_options(api, page):
    x = RANDOM.normal(size=(40, 1)) + 0.1 * RANDOM.normal(size=(40, 4))
    model = api.train({**dict(zip("abcd", x.T.tolist(), strict=True)), "y": x.sum(1).tolist()})
    assert model["training"]["scaling"] == "whiten"
    visit(page, api, model)
    about_right = labelled(page, "Learning rates").input_value().split(", ")[1]
    page.get_by_role("link", name="Change options").click()
    labelled(page, "Learning rate").fill(about_right)
    expect(chosen(labelled(page, "Scaling"))).to_have_text("Whiten")
    assert train(page, api)["training"]["converged"]


def test_a_column_that_cannot_be_predicted_says_why_and_is_not_chosen(api, page):
    table = SALES | {"cost": [*range(29), "12 approx"], "empty": [""] * 30}
    open_table(page, api, as_csv(table))
    target = labelled(page, "Column to predict")
    expect(chosen(target)).to_have_text("price")
    expect(page.get_by_role("alert")).to_contain_text("list it in “Also blank”")
    button(page, "Leave out 'cost'").click()
    expect(page.get_by_role("alert")).to_have_count(0)
    target.select_option("cost (not usable)")
    expect(page.get_by_role("alert")).to_contain_text("'12 approx' in line 31")


def test_a_failure_offers_its_remedy(api, page):
    visit(page, api, api.train_file(as_csv(SALES), "price", learning_rate=5, seed=3))
    button(page, "Let descent set itself").click()
    expect(labelled(page, "Learning rate")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator(".equation")).to_be_visible()
    assert shown_model(page, api)["options"]["seed"] == 3
