import json

import pytest
from playwright.sync_api import expect

from tests.harness.server import Server
from tests.server.web.browsing import as_csv


def try_out(page, operation):
    block = page.locator(f".opblock[id$='-{operation}']")
    block.locator(".opblock-summary-control").click()
    block.get_by_role("button", name="Try it out").click()
    return block


def execute(block):
    block.get_by_role("button", name="Execute").click()
    answer = block.locator(".live-responses-table tbody")
    expect(answer.locator(".response-col_status")).to_have_text("200")
    return answer.locator(".highlight-code code")


def test_the_examples_work_as_filled_in_on_an_empty_database(tmp_path, page):
    with Server(tmp_path) as server:
        page.goto(f"{server.url}/docs")
        model = json.loads(execute(try_out(page, "train")).inner_text())
        assert (model["name"], model["status"]) == ("example", "ready")

        def expected(row):
            slopes = model["coefficients"]
            return model["intercept"] + sum(slopes[name] * value for name, value in row.items())

        predict = try_out(page, "predict_one")
        features = predict.locator("tr[data-param-name=features] textarea")
        answer = json.loads(execute(predict).inner_text())
        assert answer["prediction"] == pytest.approx(expected(json.loads(features.input_value())))

        predict.get_by_role("button", name="Clear").click()
        features.fill('{"area": 55, "rooms": 4}')
        page.wait_for_timeout(400)  # Swagger UI takes in an edit after a pause of 350 ms
        answer = json.loads(execute(predict).inner_text())
        assert answer["prediction"] == pytest.approx(expected({"area": 55, "rooms": 4}))


@pytest.mark.parametrize("form", ["multipart/form-data", "text/csv"])
def test_a_file_trains_once_its_target_is_named(api, page, form):
    page.goto(f"{api.url}/docs")
    block = try_out(page, "train")
    block.get_by_label("Request content type").select_option(form)
    if form != "text/csv":
        table = as_csv({"area": [1, 2, 3], "rent": [2, 4, 7]}).encode()
        file = {"name": "rents.csv", "mimeType": "text/csv", "buffer": table}
        block.locator("input[type=file]").set_input_files(file)
    block.locator("tr[data-param-name=target] input").fill("rent")
    block.locator("tr[data-param-name=types] input").fill("area: number, rent: number")
    page.wait_for_timeout(400)
    model = json.loads(execute(block).inner_text())
    assert (model["target"], model["status"], model["name"]) == ("rent", "ready", None)
