"""The page in Chromium. Its fixture fails any test that meets a script error or leaves loopback."""

import csv
import re

import numpy as np
import pytest
import statsmodels.formula.api as smf
from pandas import DataFrame, read_csv
from playwright.sync_api import expect

from tests.harness.server import Server, refused
from tests.harness.tables import B
from tests.server.web.browsing import (
    PHONE,
    button,
    drop,
    labelled,
    run_shown_command,
    shown_model,
    spills,
    tab_to,
    visit,
)


def test_the_keyboard_alone_goes_from_the_example_to_a_prediction(api, page, houses):
    page.goto(api.url)
    tab_to(page, button(page, "Take the example"))
    page.keyboard.press("Enter")
    columns = page.get_by_role("region", name="Columns")
    expect(columns.get_by_role("row", name="region")).to_contain_text("category")
    expect(page.get_by_label("Learning rate")).to_be_hidden()
    tab_to(page, button(page, "Train"))
    page.keyboard.press("Enter")

    peer = smf.ols("price ~ area + rooms + region + built + garden", read_csv(houses)).fit()
    expect(page.locator(".equation")).to_contain_text(f"{peer.params['area']:.2f} × area")
    expect(page.locator(".scores")).to_contain_text(f"{peer.rsquared:.4f}")
    coefficients = page.get_by_role("region", name="Coefficients")
    expect(coefficients).to_contain_text(f"{peer.bse['region[T.west]']:,.0f}")
    expect(page.locator("figure img")).to_have_count(5)

    row = {"area": 1650, "rooms": 3, "region": "north", "built": 1999, "garden": "no"}
    for name, value in row.items():
        tab_to(page, page.get_by_label(re.compile(f"^{name}")))
        page.keyboard.type(str(value))
    tab_to(page, button(page, "Predict"))
    page.keyboard.press("Enter")
    expected = peer.predict(DataFrame([row])).item()
    expect(page.locator("output")).to_have_text(f"{expected:,.0f}")
    assert run_shown_command(page)["prediction"] == pytest.approx(expected)

    with page.expect_download() as download, page.expect_file_chooser() as chooser:
        button(page, "Choose a file to score").press("Enter")
        chooser.value.set_files(houses)
    with download.value.path().open() as scored:
        predictions = [float(row["prediction"]) for row in csv.DictReader(scored)]
    assert predictions == pytest.approx(peer.fittedvalues.tolist())

    with page.expect_download() as download:
        button(page, "SQL for SQLite").press("Enter")
    export = f"/models/{shown_model(page, api)['id']}/export?format=sql&dialect=sqlite"
    assert download.value.path().read_text() == api.http.get(export).text


def test_names_and_levels_are_just_text(api, page):
    names = ["<script>", "$x^$", "__proto__", "it's $(echo a) & b#", "<img src=x>"]
    random = np.random.default_rng(0)
    rows = [
        [["<b>a", "b'`c`"][i % 2], *map(str, random.integers(1, 99, size=4))] for i in range(30)
    ]
    page.goto(api.url)
    drop(page, {"<i>.csv": "\n".join(",".join(row) for row in [names, *rows])})
    expect(page.locator("h1")).to_have_text("<i>.csv")
    page.get_by_label("Use of __proto__").select_option("With its square")
    button(page, "Train").click()
    terms = ["<img src=x>", "<script>=b'`c`", "$x^$", "__proto__", "__proto__^2", names[3]]
    expect(page.locator(".equation var")).to_have_text(terms)
    page.get_by_label(re.compile("^<script>")).select_option("b'`c`")
    button(page, "Predict").click()
    expect(page.locator(".command")).to_contain_text("`c`")
    [answer] = run_shown_command(page)["predictions"]
    expect(page.locator("output")).to_have_text(f"{answer:.6g}")
    expect(page.locator("main :is(script, b, i, img[src=x])")).to_have_count(0)


def test_a_refusal_is_shown_where_it_was_caused(api, page):
    page.goto(api.url)
    drop(page, {"header.csv": "x,y\n"})
    expect(page.locator(".dropzone [role=alert]")).to_contain_text("rows")
    drop(page, {"good.csv": "x,y\n1,2\n2,3\n3,5\n"})
    page.get_by_text("Advanced options").click()
    page.get_by_label("Learning rate").fill("fast")
    button(page, "Train").click()
    expect(page.get_by_role("alert")).to_contain_text("“Learning rate”")
    page.goto(f"{api.url}/#/models/nobody")
    expect(page.get_by_role("alert")).to_contain_text("There is no model 'nobody'")


def test_the_cost_falls_live_until_the_job_is_cancelled(api, page, endless):
    model = api.post("/train", endless)
    try:
        visit(page, api, model)
        state, chart = page.locator(".figures"), page.locator("figure img")
        expect(state).to_contain_text("Iteration")
        before, picture = state.inner_text(), chart.get_attribute("src")
        expect(state).not_to_have_text(before)
        expect(chart).not_to_have_attribute("src", picture)
        costs = [float(text.split()[-1]) for text in (before, state.inner_text())]
        assert costs[1] < costs[0]
        page.get_by_role("button", name="Cancel").click()
        expect(page.locator(".title .badge")).to_have_text("cancelled")
    finally:
        api.http.post(f"/models/{model['id']}/cancel")


def test_a_model_appears_by_itself_when_its_job_ends(api, page, endless):
    ahead = api.post("/train", endless)
    try:
        visit(page, api, api.post("/train", {"data": B, "target": "y"}))
        expect(page.get_by_text("Waiting for a worker")).to_be_visible()
    finally:
        api.post(f"/models/{ahead['id']}/cancel")
    expect(page.locator(".equation")).to_have_text("y = 2.2 + 0.6 × x")


def test_a_diverged_run_leads_to_three_rates_on_one_chart(api, page):
    visit(page, api, api.train(B, learning_rate=5, name="page-rates"))
    expect(page.get_by_role("alert")).to_contain_text("largest stable rate is 2")
    with page.expect_response(re.compile(r"cost\.svg\?compare=(m_\w+(%2C)?){3}")) as chart:
        button(page, "Compare rates").click()
    assert chart.value.ok
    outcomes = page.get_by_role("region", name="Compared runs").locator(".badge")
    expect(outcomes).to_have_text(["not converged", "ready", "diverged"])
    page.reload()
    expect(outcomes).to_have_count(3)
    assert len(api.get("/models", name="page-rates")["items"]) == 1


def test_changing_one_option_keeps_all_the_others(api, page, houses):
    options = {
        "name": "page-again",
        "exclude": ["garden"],
        "log": ["area", "price"],
        "polynomial": {"built": 4},
        "interactions": [["rooms", "region"]],
        "penalty": {"strength": 0.01, "l1_ratio": 0},
        "init": {"intercept": 3},
        "fit_intercept": False,
        "cv_folds": 0,
    }
    first = api.train_file(houses, "price", name="page-first")
    first = api.train(target="price", dataset_id=first["dataset_id"], **options)
    visit(page, api, first)
    page.get_by_role("link", name="Change options").click()
    labelled(page, "Seed").fill("7")
    button(page, "Train").click()
    assert shown_model(page, api)["options"] == first["options"] | {"seed": 7}


def test_versions_are_rolled_back_and_deleted(api, page):
    old, new = (api.train(B, name="page-versions") for _ in range(2))
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(f"{api.url}/#/models")
    page.get_by_role("link", name="Versions", exact=True).first.click()
    page.get_by_role("button", name="Roll back").click()
    expect(page.get_by_role("row", name="page-versions@1")).to_contain_text("live, pinned")
    assert api.get("/names/page-versions")["model_id"] == old["id"]
    button(page, "Delete page-versions@1").click()
    expect(page.get_by_role("alert")).to_contain_text("pinned")
    button(page, "Delete page-versions@2").click()
    expect(page.locator("tbody tr")).to_have_count(1)
    assert refused(api.http.get(f"/models/{new['id']}"), 404)
    button(page, "Unpin").click()
    expect(page.locator(".badge.live")).to_have_text("live")

    page.get_by_role("link", name="Datasets").click()
    dataset = page.locator("tr", has=page.locator(f"[href$={old['dataset_id']}]"))
    dataset.get_by_role("button", name="Delete").click()
    expect(dataset).to_have_count(0)
    assert refused(api.http.get(f"/datasets/{old['dataset_id']}"), 404)


@pytest.mark.parametrize("kind", ["mean only", "date", "lasso", "one row", "huge", "300 terms"])
def test_an_unusual_model_can_be_read_on_a_phone(api, page, kinds, kind):
    model = api.train(**kinds[kind])
    page.set_viewport_size(PHONE)
    visit(page, api, model)
    expect(page.locator("output")).to_contain_text(re.compile(r"\d"))
    expect(page.get_by_text("Drawing…")).to_have_count(0)
    expect(page.get_by_role("alert")).to_have_count(0)
    assert not spills(page)


def test_no_page_is_wider_than_a_phone(api, page):
    model = api.train({"w" * 200: B["x"], "y": B["y"]}, name="n" * 100)
    page.set_viewport_size(PHONE)
    dataset = f"datasets/{model['dataset_id']}?from={model['id']}"
    for place in (
        "",
        "models",
        "datasets",
        dataset,
        f"names/{model['name']}",
        "models/" + "n" * 100,
    ):
        page.goto("about:blank")
        page.goto(f"{api.url}/#/{place}")
        expect(page.locator("table").first).to_be_visible()
        assert not spills(page), place


@pytest.mark.parametrize(("scheme", "paper"), [("light", 255), ("dark", 23)])
def test_a_plot_has_the_background_of_the_page_around_it(api, page, scheme, paper):
    page.emulate_media(color_scheme=scheme)
    page.goto(f"{api.url}/models/{(model := api.train(B))['id']}/plots/cost.svg")
    plot = page.locator("#patch_1 path").evaluate("path => getComputedStyle(path).fill")
    ink = page.get_by_text("iteration", exact=True).evaluate("text => getComputedStyle(text).fill")
    visit(page, api, model)
    expect(page.locator(".card").first).to_have_css("background-color", plot)
    expect(page.locator("body")).to_have_css("color", ink)
    assert plot.startswith(f"rgb({paper},")


def test_a_key_is_asked_for_and_never_shown(tmp_path, page):
    key, lesser = "k" * 32, "p" * 32

    def sign_in(text):
        page.get_by_label("API key").fill(text)
        page.keyboard.press("Enter")

    with Server(tmp_path, api_key=key, predict_key=lesser) as server:
        page.goto(f"{server.url}/#/models")
        sign_in("wrong")
        expect(page.get_by_role("alert")).to_contain_text("not accepted")
        sign_in(lesser)
        expect(page.get_by_role("alert")).to_contain_text("only predict")
        sign_in(key)
        expect(page.get_by_text("There are no models yet")).to_be_visible()
        visit(page, server, server.train(B))
        expect(page.locator("figure img")).to_have_count(5)
        assert key not in page.content() + page.url + server.log
        assert run_shown_command(page, api_key=key)["prediction"] == pytest.approx(4)
        button(page, "Sign out").click()
        expect(page.get_by_label("API key")).to_be_focused()


def test_only_the_pages_own_files_are_served(api, houses):
    assert "script-src 'self';" in api.http.get("/").headers["content-security-policy"]
    assert api.http.get("/static/houses.csv").content == houses.read_bytes()
    for name in ("page.py", "..%2Fpage.py", "%00"):
        assert refused(api.http.get(f"/static/{name}"), 404) == "not_found"
